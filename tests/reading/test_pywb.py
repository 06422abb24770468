"""pywb replays what two real crawls stored: from the files alone, and through the server."""

import re
import shutil
import time
from email.utils import format_datetime
from pathlib import Path

import pytest

from archiver.times import from_iso, timestamp
from tests.support.cli import ROOT, ls, run
from tests.support.serving import Served, ask
from tests.support.site import Reply
from tests.support.tools import pywb, run_tool

FILLER = "".join(f"<p>Paragraph {number**5}.</p>" for number in range(400))


@pytest.fixture
def crawled(site):
    """Each capture's row, with the body that the site had for it."""
    bodies = {name: f"<title>{name}</title>{FILLER}" for name in ("/same", "/etag", "/changed")}

    def validated(hit):
        unchanged = hit.headers.get("if-none-match") == '"1"'
        return Reply(bodies["/etag"], 304 if unchanged else 200, {"ETag": '"1"'})

    found = []
    for crawl in ("one", "two"):
        site["/"] = "".join(f'<a href="{path}">link</a>' for path in bodies)
        site.pages |= bodies | {"/etag": validated}
        run("crawl", site.url(), "--delay", 0, "--crawl-id", crawl)
        rows = {row["url"]: row for row in ls("--crawl", crawl)}
        found += [(rows[site.url(path)], body) for path, body in bodies.items()]
        bodies |= {"/changed": f"<title>Second</title>{FILLER}", "/copy": bodies["/same"]}
        time.sleep(1)  # an address tells captures apart by the second
    assert [(row["type"], row["status"], row["refers_to_url"]) for row, _ in found[3:]] == [
        ("revisit", 200, site.url("/same")),
        ("revisit", 304, site.url("/etag")),
        ("response", 200, None),
        ("revisit", 200, site.url("/same")),
    ]
    return found


def check(port, captures):
    for row, body in captures:
        when = from_iso(row["time"])
        answer = ask(port, f"/archive/{timestamp(when)}id_/{row['url']}")
        assert (answer.status, answer.text) == (200, body), row["url"]
        assert answer.headers["Memento-Datetime"] == format_datetime(when, usegmt=True)


def documented_configuration(server):
    [text] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/replay.md").read_text(), re.S)
    folder = Path("through")
    folder.mkdir()
    (folder / "config.yaml").write_text(text.replace("http://127.0.0.1:8080", server.url))
    return folder


def test_pywb_replays_the_files_and_then_the_packs_through_the_server(crawled, site):
    Path("alone").mkdir()
    run_tool("pywb", "wb-manager", "init", "archive", cwd="alone")
    files = Path("archive/raw").absolute().rglob("*.warc.gz")
    run_tool("pywb", "wb-manager", "add", "archive", *files, cwd="alone")
    hits = len(site.hits)
    with pywb("alone") as port:
        check(port, crawled)

    shutil.copytree("archive", "before")
    with Served() as server, pywb(documented_configuration(server)) as port:
        check(port, crawled)
        assert "wombat" in ask(port, f"/archive/2999mp_/{site.url('/copy')}").text
        run("rearrange", "--all", "-s", "grace=0")
        assert not [*Path("archive/raw").rglob("*.warc.gz")]
        check(port, crawled)

        run("block", site.url("/same"), "--hide")
        assert ask(port, f"/archive/2999id_/{site.url('/same')}").status == 404
        # /copy is a revisit of /same, and so is hidden with it.
        assert ask(port, f"/archive/2999id_/{site.url('/copy')}").status == 404
        hidden = (site.url("/same"), site.url("/copy"))
        check(port, [pair for pair in crawled if pair[0]["url"] not in hidden])

    shutil.rmtree("through")
    run("rearrange", "--all", "--dense", "--archive", "before")
    with Served("before") as server, pywb(documented_configuration(server)) as port:
        assert server.cdx(site.url())[0]["filename"].endswith(".zst")
        check(port, crawled)
    assert len(site.hits) == hits
