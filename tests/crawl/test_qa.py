"""The quality report, through the command."""

import csv
import io
from pathlib import Path

from tests.support.apps import shell
from tests.support.cli import run, run_json
from tests.support.crawls import ANY_HOST, IMPATIENT, crawl, links, redirect, setting, text
from tests.support.site import Reply


def found(report, kind):
    return {each["url"]: (each["detail"], sorted(each["pages"])) for each in report[kind]}


def test_two_crawls(site):
    def at(path, host="a"):
        return site.url(path, host + ".test")

    embeds = '<img src="/gone.png"><img src="/private/i.png">'
    site["/robots.txt"] = text("User-agent: *\nDisallow: /private/")
    site["a.test", "/"] = redirect("/home")
    site["/home"] = links("/same", "/news", "/old", "/dead", "/error", "/app") + embeds
    site["/same"], site["/news"], site["/old"] = links("/dead", text="Same") + embeds, "Mon", "old"
    site["/error"], site["/app"] = Reply(status=500), shell("fetch('/da' + 'ta.json')")
    site["b.test", "/"] = links(*(f"/day?n={n}" for n in range(300)))
    site["/day?n=0"] = "a day"
    site["moved.test", "/"], site["/landing"] = redirect(at("/landing", "new")), "landed"
    Path("seeds.csv").write_text(
        f"url,max pages,=Title\n{at('/')},,a;=1+1\n{at('/', 'b')},2,\n{at('/lost', 'c')},,\n"
        f"{at('/', 'moved')},,"
    )
    arguments = "--seeds", "seeds.csv", *ANY_HOST, *IMPATIENT, *setting(retries=0)
    crawl(*arguments, "--crawl-id", "first")
    site["/news"], site["/old"], site["/fresh"] = links("/fresh"), Reply(status=410), "fresh"
    crawl(*arguments)
    run("extract")

    report = run_json("qa", "--replay")
    lost, home, limited, moved = report["seeds"]
    assert (lost["reached"], lost["problem"]) == (False, "http-404")
    assert (home["redirected_to"], home["pages"], home["pages_before"]) == (at("/home"), 5, 5)
    assert (limited["pages"], limited["limit"], home["limit"]) == (2, "seed-max-pages", None)
    assert (moved["reached"], moved["redirected_to"]) == (True, at("/landing", "new"))
    both = [at("/home"), at("/same")]
    missing = found(report, "missing_embeds")
    assert missing[at("/gone.png")] == ("http-404", both)
    assert missing[at("/private/i.png")] == ("robots", both)
    assert found(report, "broken_links") == {
        at("/dead"): ("http-404", both),
        at("/error"): ("http-500", [at("/home")]),
        at("/old"): ("http-410", [at("/home")]),
    }
    assert [*found(report, "traps")] == [f"b.test:{site.port}/day?n=*"]
    assert [*found(report, "script_built")] == [at("/app")]
    assert [*found(report, "appeared")] == [at("/fresh")]
    assert [*found(report, "changed")] == [at("/news")]
    assert found(report, "vanished") == {at("/old"): ("http-410", [])}
    assert found(report, "replay_misses")[at("/data.json")][1] == [at("/app")]

    first = run_json("qa", "--crawl-id", "first", "--limit", 1)
    assert (first["previous"], first["changed"]) == (None, None)
    assert (first["counts"]["broken_links"], len(first["broken_links"])) == (2, 1)
    table = run("qa").stdout
    assert "Seeds: 3 of 4 reached" in table
    assert f"Broken links: 3\n  {at('/dead')}  http-404\n    on " in table

    rows = [*csv.DictReader(io.StringIO(run("qa", "--csv").stdout))]
    assert sum(row["finding"] == "broken_links" for row in rows) == 3
    (seed,) = [row for row in rows if row["url"] == at("/")]
    assert (seed["pages"], seed["description"]) == ("5", "'=Title: a;'=1+1")

    run("block", at("/same"), "--hide")
    assert at("/same") not in run("qa", "--csv").stdout
    assert "has no crawl ../x" in run("qa", "--crawl-id", "../x", code=2).stderr
