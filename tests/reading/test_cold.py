import html
import json
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from tests.support.archives import Page, add_segment
from tests.support.cli import run, run_json, wait_for
from tests.support.serving import Served

URL = "https://example.org/it's?a&b"


def test_cold_captures_are_priced_and_never_restored_by_a_reader(s3):
    archive = Archive.open(s3.location, create=True)
    first, second, third = (datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 3))
    old = add_segment(archive, [Page(URL, b"<p>In May", first), Page(URL, b"<p>In June", second)])
    run("extract")
    add_segment(archive, [Page("https://example.org/late", b"<p>Late", second)])
    s3.freeze("web/raw/")
    add_segment(archive, [Page(URL, b"<p>In June", third, original=old[1])])

    assert run_json("extract").items() >= {"extracted": 0, "cold": 1, "damaged": 0}.items()
    run("export", URL, "-o", "text.jsonl")
    lines = Path("text.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["text"] for line in lines) == ["In June", "In June", "In May"]
    assert "cold storage" in run("export", "-o", "all.jsonl", code=1).stderr
    assert not Path("all.jsonl").exists()
    reader = archiver.open_archive(s3.location)
    with pytest.raises(archiver.ColdError):
        reader.read(reader.capture(URL))

    with Served(s3.location) as server:
        wait_for(lambda: '"label">Deep Archive<' in server.get("/").text)
        compared = server.get("/diff", url=URL, a=old[0].record_id, b=old[1].record_id)
        assert "<del>May</del>" in compared.text
        page = server.get(f"/web/2026/{URL}")
        assert page.status == 503 and "48 h" in page.text
        command = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page.text)[1]))[1:]
        price = float(re.search(r"<dd>\$([\d.]+)</dd>", page.text)[1])
        assert price == pytest.approx(run_json(*command, "--dry-run")["cost_usd"], rel=0.05)
        assert not s3.restores()

        run(*command, code=4)
        assert "under way" in server.get(f"/web/2026/{URL}").text
        s3.finish_restores()
        assert "In June" in server.get(f"/web/2026/{URL}").text
