"""A browser that crashes, hangs or grows is replaced, and none outlives its owner."""

import asyncio
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from archiver.render import browser, loading, tab
from archiver.render.renderer import RenderError
from tests.support.cli import has_ended
from tests.support.rendering import FakeNetwork, Rig, kill_all

OWNER = """
import sys, time
from tests.support.rendering import FakeNetwork, Rig

def stuck(_):
    print(flush=True)
    return "for (;;);"

rig = Rig(folder=sys.argv[1])
rig.begin(FakeNetwork({"/": "<script src=a.js></script>", "/a.js": stuck}))
time.sleep(600)
"""


def begin_stuck(rig, *arguments, **options):
    """Starts a page that waits for a script, and returns once it has asked for it."""
    asked = threading.Event()
    network = FakeNetwork({"/": "<script src=stuck.js></script>"})
    network.stuck = rig.loop.create_future()
    network.files["/stuck.js"] = lambda _: asked.set() or network.stuck
    page = rig.begin(network, *arguments, **options)
    assert asked.wait(120)
    return page, network


def assert_renders(rig):
    assert rig.render("Well")[0].rendering.text == "Well"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_until_gone(processes):
    assert processes
    wait_until(lambda: all(map(has_ended, processes)))


def test_a_page_that_crashes_is_blamed(rig):
    page, network = begin_stuck(rig)
    kill_all(rig.processes("renderer"))
    with pytest.raises(RenderError, match="crashed") as caught:
        page.result()
    assert not caught.value.innocent
    assert network.stuck.cancelled()
    assert_renders(rig)


def test_a_tab_that_crashes_between_pages_costs_no_page(rig):
    assert_renders(rig)
    kill_all(rig.processes("renderer"))
    wait_until(lambda: all(idle.has_crashed for idle in rig.renderer._idle))
    assert_renders(rig)


def test_a_page_is_blamed_for_the_browsers_end_only_the_second_time(rig):
    verdicts = []
    for _ in range(2):
        page, _ = begin_stuck(rig, "https://site.test/?suspect")
        processes = rig.processes()
        processes[0].kill()
        verdicts.append(page.exception().innocent)
        wait_until_gone(processes)
    assert verdicts == [True, False]
    assert_renders(rig)


def test_a_page_that_hangs_is_ended_while_another_goes_on(rig, monkeypatch):
    monkeypatch.setattr(loading, "HANG_SECONDS", 1)
    other, network = begin_stuck(rig, site="other.test")
    begin = "const call = new XMLHttpRequest(); call.open('GET', 'begun', false); call.send()"
    with pytest.raises(RenderError, match="hung") as caught:
        rig.render(f"<script>{begin}; for (;;);</script>", seconds=1, clock_starts_at="/begun")
    assert not caught.value.innocent
    wait_until(lambda: len(rig.processes("renderer")) == 1)
    monkeypatch.undo()
    rig.loop.call_soon_threadsafe(network.stuck.set_result, "document.write('Other')")
    assert other.result().rendering.text == "Other"


def test_a_browser_that_stops_answering_is_replaced(rig, monkeypatch):
    page, _ = begin_stuck(rig)
    processes = rig.processes()
    monkeypatch.setattr(browser, "ANSWER_SECONDS", 1)
    processes[0].suspend()
    assert page.exception().innocent
    wait_until_gone(processes)
    monkeypatch.undo()
    assert_renders(rig)


def test_a_page_that_takes_too_much_memory_is_ended(rig, monkeypatch):
    monkeypatch.setattr(browser, "MAX_MEMORY", 300 << 20)
    script = "const kept = new Uint8Array(400 << 20).fill(1)"
    files = {
        "/": f"<script>{script}</script><script src=a></script>",
        "/a": lambda _: asyncio.Future(),
    }
    with pytest.raises(RenderError, match="memory") as caught:
        rig.render(files)
    assert not caught.value.innocent
    assert_renders(rig)


def test_a_browser_that_has_grown_is_replaced_between_pages(rig, monkeypatch):
    assert_renders(rig)
    processes = rig.processes()
    with monkeypatch.context() as patch:
        patch.setattr(browser, "FULL_MEMORY", -1)
        assert_renders(rig)
    wait_until_gone(processes)


def test_a_tab_serves_many_pages_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(tab, "MAX_PAGES", 3)
    script = "<script>document.title = sessionStorage.n = +(sessionStorage.n ?? 0) + 1</script>"
    with Rig() as rig:
        assert [rig.render(script)[0].rendering.title for _ in range(4)] == ["1", "2", "3", "1"]


def test_a_page_can_be_cancelled(rig):
    page, network = begin_stuck(rig)
    page.cancel()
    wait_until(network.stuck.cancelled)
    assert_renders(rig)


@pytest.mark.parametrize("seconds", [0.001, 0.03, 0.1, 0.3])
def test_a_page_that_is_cancelled_as_the_browser_starts_leaves_nothing(seconds):
    with Rig() as rig:
        page = rig.begin(FakeNetwork({"/": "Text"}))
        time.sleep(seconds)
        page.cancel()
        assert_renders(rig)
    assert rig.processes() == []


def test_closing_ends_the_pages_that_load_and_those_that_wait():
    with Rig(tabs=1) as rig:
        page, _ = begin_stuck(rig)
        waiting = rig.begin(FakeNetwork({}))
        processes = rig.processes()
        rig.submit(rig.renderer.close()).result()
        assert page.exception().innocent
        assert waiting.exception().innocent
        wait_until_gone(processes)
        assert list(rig.folder.iterdir()) == []


def test_no_browser_outlives_an_owner_that_is_killed():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        command = [sys.executable, "-c", OWNER, folder]
        root = Path(__file__).parents[2]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as owner:
            try:
                assert owner.stdout.readline()
                processes = psutil.Process(owner.pid).children(recursive=True)
                assert list(Path(folder).iterdir())
                for process in processes:  # a stopped browser would not notice by itself
                    with suppress(psutil.NoSuchProcess):
                        if "--remote-debugging-pipe" in " ".join(process.cmdline()):
                            process.suspend()
            finally:
                owner.kill()
        wait_until_gone(processes)
        assert list(Path(folder).iterdir()) == []


def test_the_folder_that_a_power_cut_left_is_removed():
    with Rig() as rig:
        left = rig.folder / "archiver-browser-left"
        left.mkdir()
        (left / "lock").touch()
        assert_renders(rig)
        assert not left.exists()
