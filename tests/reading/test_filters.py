"""The values of a repeated filter add up, and different filters narrow each other."""

from datetime import UTC, datetime

import pytest

from archiver import open_archive
from tests.support.archives import Page, add_segment
from tests.support.cli import ls, run, run_json

URLS = ["http://a.test/0", "http://b.test/1", "http://www.c.test/2", "http://c.test/3"]


@pytest.fixture
def four(archive):
    for n, mime in enumerate(["text/html", "image/png", "text/css", "font/woff"]):
        page = Page(URLS[n], b"%d" % n, datetime(2020 + n, 6, 1, tzinfo=UTC), mime)
        add_segment(archive, [page], f"set{n}", f"run{n}")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--domain a.test --domain www.c.test", "02"),
        ("--collection set0 --collection set3 --crawl run3 --crawl-id run0 --crawl run1", "03"),
        ("--mime text/* --mime IMAGE/PNG --match /1 --match (?i)WWW --match 3$", "12"),
        ("--from 2020 --to 2020 --from 2022 --to 2022", "02"),
        ("--from 2021 --from 2023", "123"),
        ("--from 2021 --to 2022 --to 2021", "12"),
    ],
)
def test_repeats_add_up(four, words, expected):
    assert "".join(sorted(row["url"][-1] for row in ls(*words.split()))) == expected


def test_export_report_and_python_add_them_up_too(four):
    both = ["--domain", "a.test", "--domain", "b.test"]
    assert run_json("export", *both, "-o", "x.warc.gz")["captures"] == 2
    assert run_json("report", *both)["captures"] == 2
    many = [f"www.site{n}.test" for n in range(300)]
    assert [row.url for row in open_archive().captures(domain=[*many, "b.test"])] == [URLS[1]]


def test_periods_that_do_not_pair_up_are_refused(four):
    words = ["--from", 2020] * 3 + ["--to", 2021] * 2
    assert "one of each" in run("ls", *words, code=2).stderr


def test_an_option_with_one_value_says_that_it_keeps_the_last(four):
    done = run("ls", "--archive", "nowhere", "--archive=archive")
    assert "--archive takes one value" in done.stderr and URLS[0] in done.stdout


def test_a_crawl_adds_up_seed_files_and_media_types(site, tmp_path):
    for name in "ab":
        site[f"/{name}"] = name
        (tmp_path / name).write_text(site.url(f"/{name}"))
    seeds = ["--seeds", tmp_path / "a", "--seeds", tmp_path / "b"]
    run("crawl", *seeds, "--delay", 0, "--media-types", "text/html,a/b", "--media-types", "c/d")
    assert {row["url"] for row in ls()} >= {site.url("/a"), site.url("/b")}
