"""The checks of `benchmarks.render` and `benchmarks.replay` can fail."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.render.coverage import missing
from benchmarks.render.watching import watch
from benchmarks.replay import differences
from benchmarks.sites.origin import Asked
from benchmarks.sites.reader import View
from tests.support.crawls import crawl

VIEW = View("Oak\nElm", ("oak.png 300x200",))


@pytest.mark.parametrize(
    "change", [{"text": "Oak"}, {"images": ("oak.png 0x0",)}, {"problem": "never came to rest"}]
)
def test_a_view_that_differs_is_reported(change):
    assert differences(VIEW, VIEW) == []
    assert differences(VIEW, replace(VIEW, **change))


def test_a_step_that_fails_live_too_is_no_match():
    assert differences(View(problem="never showed"), View(problem="never showed"))


def test_a_request_is_missed_unless_it_was_both_made_and_stored(site):
    site["/"] = "Oak"
    crawl(site.url())
    page, lost, unasked = (Asked(site.url(path)) for path in ("/", "/lost", "/unasked"))
    crawled = {page: 200, lost: 200}
    assert missing({page, lost, unasked}, crawled, Path("archive")) == [lost, unasked]


def test_a_child_that_is_killed_counts_for_cpu_and_memory(tmp_path):
    child = (
        "import time\nheld = b'x' * 100_000_000\nwhile time.process_time() < 0.5: pass\n"
        "print(flush=True)\ntime.sleep(60)"
    )
    parent = (
        "import subprocess, sys, time\n"
        "child = subprocess.Popen([sys.executable, '-c', sys.argv[1]], stdout=subprocess.PIPE)\n"
        "child.stdout.readline()\ntime.sleep(3)\nchild.kill()"
    )
    watched = watch([sys.executable, "-c", parent, child], tmp_path, memory=True)
    assert watched.browser_cpu > 0.4
    assert max(others for _, others in watched.memory) > 100e6
