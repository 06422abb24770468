"""Who gets scripts: browsers unless someone says no, and programs never."""

from pathlib import Path

import pytest

from tests.support.cli import wait_for
from tests.support.firefox import FirefoxError, firefox
from tests.support.framed import STAMP, file, picture, publish
from tests.support.serving import Served

SAYS = "<p id=p>static</p><script>p.textContent = 'scripted'</script>"
TAB = {"Sec-Fetch-Dest": "document"}


def test_the_banner_turns_scripts_off_and_on_again(reader):
    reader.add(file("https://switch.example/", SAYS))
    reader.open("https://switch.example/")
    reader.shows("scripted")
    reader.tab.get_by_role("link", name="Turn scripts off").click()
    reader.is_at("https://switch.example/", f"{STAMP}ns_")
    assert reader.tab.inner_text("#p") == "static"
    reader.tab.get_by_role("link", name="Turn scripts on").click()
    reader.shows("scripted")


def test_a_browser_with_scripts_disabled_gets_the_page(browser, served):
    publish(served.archive, served.server, [file("https://disabled.example/", SAYS)])
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto(f"{served.server.url}/web/{STAMP}/https://disabled.example/", wait_until="commit")
        assert tab.inner_text("#p") == "static"


@pytest.mark.parametrize("how", ["flag", "file"])
def test_without_scripts_there_are_no_origins_and_programs_notice_nothing(served, how):
    url, usual = f"https://programs-{how}.example/", served.server
    publish(served.archive, usual, [picture(f"{url}i.svg"), file(url, f"<img src=i.svg>{SAYS}")])
    Path("archiver.toml").write_text("replay_scripts = false" * (how == "file"))
    with Served(served.archive.store.location, *["--no-scripts"] * (how == "flag")) as plain:
        label = f"{STAMP}-s-programs--{how}-example"
        for server, status in ((usual, 200), (plain, 421)):
            assert server.get("/", {"Host": f"{label}.replay.localhost"}).status == status
            in_tab = server.get(f"/web/{STAMP}/{url}", TAB)
            assert ("<iframe" in in_tab.text) == (server is usual)
        assert "script-src 'none'" in in_tab.headers["Content-Security-Policy"]
        routed = plain.get(f"/web/{STAMP}pg_Lw/{url}items/7", TAB)
        assert routed.headers["Location"] == f"/web/{STAMP}/{url}"

        paths = [f"/web/{stamp}/{url}" for stamp in (STAMP, "2026", "2026id_", "2026if_", "*")]
        paths += [f"/web/{url}", f"/web/2026/{url}i.svg", f"/web/2026/{url}missing"]
        paths += [f"/timegate/{url}", f"/timemap/link/{url}", f"/cdx?url={url}*"]
        for path in paths:
            answers = [server.get(path, {"Host": "localhost"}) for server in (usual, plain)]
            for answer in answers:
                del answer.headers["Date"]
            assert len({(a.status, str(a.headers), a.body) for a in answers}) == 1, path


KEEPS = """<body><script type=module>
    import word from "https://modules.example/m.js";
    localStorage.visits = +(localStorage.visits ?? 0) + 1;
    document.cookie = "c=kept";
    await new Promise((done) => (indexedDB.open("d").onsuccess = done));
    const year = await new Promise((done) => (new Worker("w.js").onmessage = (e) => done(e.data)));
    history.pushState(null, "", "/route");
    document.body.append(`${word} ${year} ${document.cookie} visit ${localStorage.visits}`)
    </script>"""


def site_that_keeps(served, site):
    pages = [
        file("https://modules.example/m.js", "export default 'module'"),
        file(f"{site}/w.js", "postMessage(new Date().toISOString().slice(0, 7))"),
        file(f"{site}/", KEEPS),
    ]
    publish(served.archive, served.server, pages)
    return f"{served.server.url}/web/{STAMP}/{site}/"


def test_firefox_runs_a_page_and_follows_its_route(served):
    start = site_that_keeps(served, "https://firefox.example")
    with firefox() as browser:

        def holds(expression, *path):
            try:
                browser.enter(*path)
                return browser.evaluate(expression)
            except FirefoxError:  # between two documents
                return False

        for visit in (1, 2):
            browser.goto(start)
            text = f"module 2026-01 c=kept visit {visit}"
            wait_for(lambda text=text: holds(f"document.body.innerText == '{text}'", 0))
            start = f"{served.server.url}/web/{STAMP}pg_Lw/https://firefox.example/route"
            wait_for(lambda start=start: holds(f"location.href == '{start}'"))
