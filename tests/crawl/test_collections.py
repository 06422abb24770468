"""archiver.toml, and the tick that runs it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from archiver.archive.crawls import CrawlRecord
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.control.schedule import next_run
from archiver.errors import UsageError
from tests.support.cli import finish, run, run_json, start, wait_for
from tests.support.crawls import (
    ANY_HOST,
    YEARLY,
    gaps,
    journalled,
    links,
    pages_hit,
    reasons,
    tree,
    urls,
)
from tests.support.site import Raw

GOOD = """delay = 2
contact = "Bücherei"

[collections.news]
seeds = ["https://news.example/"]
max_bytes = "2GB"
schedule = "@daily"

[[collections.news.overrides]]
domain = "news.example"
delay = "500ms"
"""


def write(text):
    Path("archiver.toml").write_text(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_file_reads_the_same_however_it_was_saved(encoding, newline):
    Path("archiver.toml").write_bytes(GOOD.replace("\n", newline).encode(encoding))
    configuration = load({})
    news = configuration.settings_of("news")
    assert (news.delay, news.contact, news.max_bytes) == (2, "Bücherei", 2_000_000_000)
    assert configuration.collections["news"].overrides[0].delay == 0.5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_bytes", "max_byte", "line 6: unknown key 'max_byte'; did you mean max_bytes"),
        ('"2GB"', '"2 gigs"', r"line 6\): expected a size"),
        ('"@daily"', '"@dialy"', "did you mean @daily"),
        ('max_bytes = "2GB"', 'scope = "domian"', "did you mean domain"),
        ('domain = "news', 'domian = "news', "line 10: unknown key 'domian'; did you mean domain"),
        ('domain = "news.example"', 'match = "x"', "`delay` needs `domain`"),
        ('"2GB"', "“2GB”", "line 6.*curly quotes"),
        ('max_bytes = "2GB"', 'seeds_file = "C:\\data\\s.txt"', "line 6.*single quotes"),
        ("delay = 2", 'seeds = ["x.example"]', "line 1.*belongs under"),
        ('max_bytes = "2GB"', 'archive = "x"', "belongs at the top"),
        ("[collections.news]", "[colections.news]", "did you mean collections"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_its_line(old, new, message):
    write(GOOD.replace(old, new))
    with pytest.raises(UsageError, match=message):
        load({})


def test_flags_beat_the_collection_which_beats_the_environment(monkeypatch):
    write("retries = 1\ndelay = 1\nmax_depth = 1\n[collections.c]\ndelay = 3\nmax_depth = 3")
    for name in ("RETRIES", "DELAY", "MAX_DEPTH"):
        monkeypatch.setenv(f"ARCHIVER_{name}", "2")
    settings = load({"max_depth": 4}).settings_of("c")
    assert (settings.retries, settings.delay, settings.max_depth) == (2, 3, 4)


def test_overrides_by_domain_and_pattern(site):
    tree(site, 13)
    Path("conf").mkdir()
    hosts = (site.url("/0", host) for host in ("slow.test", "fast.test"))
    Path("conf/seeds.csv").write_text("My sites\nname;url\n" + "".join(f"x;{u}\n" for u in hosts))
    Path("conf/my.toml").write_text("""
        [collections.mix]
        seeds_file = "seeds.csv"
        delay = 0
        overrides = [
            { domain = "slow.test", delay = 0.3, max_pages = 3 },
            { match = "/3$", priority = 9 },
        ]
    """)
    assert (
        "did you mean mix"
        in run("crawl", "--config", "conf/my.toml", "--collection", "mx", code=2).stderr
    )
    run("crawl", "--config", "conf/my.toml", "--collection", "mix", *ANY_HOST)
    assert [h.target for h in site.hits if h.host == "slow.test"] == [
        "/robots.txt",
        "/0",
        "/3",
        "/1",
    ]
    assert min(gaps(site)["slow.test"]) >= 0.28
    assert len(gaps(site)["fast.test"]) == 13
    assert {*reasons().values()} == {"domain-max-pages"}


def test_the_next_run_follows_the_time_zone():
    settings = Settings(schedule="0 3 * * *", timezone="Europe/Vienna")
    last = CrawlRecord("c", "1", "2026-03-28T02:00:05Z", False, None, "", 0)
    assert next_run(settings, last, datetime.now(UTC)) == datetime(2026, 3, 29, 1, tzinfo=UTC)


def scheduled(**seeds):
    tables = (
        f'[collections.{n}]\nseeds = ["{u}"]\nschedule = "{YEARLY}"' for n, u in seeds.items()
    )
    write("delay = 0\nretry_delay = 0\n" + "\n".join(tables))


def test_tick_runs_what_is_due_once_and_is_then_silent(site):
    site["/"] = "home"
    scheduled(broken=site.url("/missing", "localhost"), good=site.url())
    both = [finish(process, code=None) for process in [start("tick"), start("tick")]]
    assert pages_hit(site).count("/") == pages_hit(site).count("/missing") == 1
    assert "404" in "".join(done.stderr for done in both)
    assert "good: Crawl" in "".join(done.stdout for done in both)
    assert max(done.returncode for done in both) == 1
    run("tick")  # upkeep may be left, if both gave way to the other
    quiet = run("tick")
    assert (quiet.stdout, quiet.stderr) == ("", "")
    assert run_json("status")["collections"][1]["next_run"] > datetime.now(UTC).isoformat()


def test_tick_reports_a_crawl_whose_plugin_prints(site):
    site["/"], site["/next"] = links("/next"), "next"
    scheduled(good=site.url())
    Path("loud.py").write_text("def rule(url, kind):\n    print('looking at', url)\n")
    done = run("tick", env={"PYTHONPATH": ".", "ARCHIVER_SCOPE_RULES": "loud.rule"})
    assert "finished: 3 responses" in done.stdout


def test_tick_makes_up_for_missed_runs_once(site):
    site["/"] = "home"
    scheduled(good=site.url())
    run("tick")
    for path in (*Path("archive/crawls/good").glob("*.json"), Path("archive/crawls/good/.latest")):
        long_ago = (datetime.now(UTC) - timedelta(days=1500)).isoformat()
        path.write_text(json.dumps(json.loads(path.read_text()) | {"started": long_ago}))
    run("tick")
    run("tick")
    assert pages_hit(site) == ["/", "/"]


def test_tick_resumes_a_killed_crawl_and_leaves_a_running_one(site):
    site["/"], site["/stuck"] = links("/stuck"), [Raw(600.0), "free"]
    scheduled(good=site.url())
    process = start("crawl", "--collection", "good")
    wait_for(lambda: "/stuck" in site.targets() and journalled() == 2)
    assert "good" not in run("tick").stdout
    process.kill()
    process.communicate()
    assert "finished" in run("tick").stdout
    assert site.url("/stuck") in urls()
    assert pages_hit(site) == ["/", "/stuck", "/stuck"]


def test_tick_names_the_bad_lines_and_cells_of_a_seed_list(site):
    site["/"] = site["/b/"] = "text"
    Path("seeds.csv").write_text(
        f"URL,Scope\n{site.url('/')},host\n{site.url('/b/')},hots\nno,page"
    )
    write('[collections.c]\nseeds_file = "seeds.csv"\nschedule = "0 3 * * *"\ndelay = 0\n')
    said = run("tick").stderr
    assert "line 3: 'hots' is no value for Scope" in said
    assert "line 4: 'no' is not a URL" in said
