"""Seeds with settings and descriptions of their own, as a curator keeps them."""

import json
import zipfile
from pathlib import Path

import pytest
from openpyxl import Workbook

from archiver.archive.core import Archive
from archiver.archive.setups import read_setup
from tests.support.cli import run
from tests.support.crawls import (
    ANY_HOST,
    crawl,
    gaps,
    image,
    links,
    reasons,
    redirect,
    text,
    urls,
)


def save(name, rows):
    if name.endswith(".csv"):
        Path(name).write_text("\n".join(";".join(map(str, row)) for row in rows))
        return
    book = Workbook()
    for row in rows:
        book.active.append([cell if cell != "" else None for cell in row])
    book.save(name)


def paths(site, host):
    start = site.url("", host)
    return {url[len(start) :] for url in urls() if url.startswith(start)} - {"/robots.txt"}


@pytest.mark.parametrize("name", ["seeds.csv", "seeds.xlsx"])
def test_columns_are_settings_or_a_description_and_the_command_says_which(site, name):
    site.default = lambda hit: links("/", "/a/", "/a/1", "/a/2", "/b/", "/b/1", "/b/2")
    rows = [
        ("Title", "URL", " SCOPE ", "Max pages", "exclude", "Rights"),
        ("Whole", site.url("/a/", "host.test"), "Host", "", "/b/2", "Open"),
        ("One", site.url("/a/", "page.test"), "page", "", "", ""),
        ("Few", site.url("/a/", "two.test"), "", 2, "", ""),
        ("Beside it", site.url("/b/", "two.test"), "", "", "", "Asked"),
    ]
    save(name, rows)
    done = crawl("--seeds", name, *ANY_HOST, "--json", "--workers", 2)
    assert paths(site, "host.test") == {"/", "/a/", "/a/1", "/a/2", "/b/", "/b/1"}
    assert paths(site, "page.test") == {"/a/"}
    assert paths(site, "two.test") == {"/a/", "/a/1", "/b/", "/b/1", "/b/2"}
    assert reasons()[site.url("/a/2", "two.test")] == "seed-max-pages"
    assert (
        done.stderr.count("Settings of each seed: SCOPE (scope), exclude (exclude), Max pages") == 1
    )
    assert "Description of each seed: Title, Rights" in done.stderr
    setup = read_setup(Archive.open("archive").store, "default", json.loads(done.stdout)["crawl"])
    assert setup.descriptions[rows[1][1]] == {"Title": "Whole", "Rights": "Open"}


def test_a_seed_keeps_its_settings_where_it_redirects_to(site):
    site.default = lambda hit: links("/", "/new/", "/new/1", "/docs/1", "/docs/2", "/other")
    site["/old/"], site["/docs"] = redirect("/new/"), redirect("/docs/")
    rows = [("url", "scope", "max pages"), (site.url("/old/", "a.test"), "page", "")]
    rows += [(site.url("/docs", "b.test"), "", 2), (site.url("/other", "b.test"), "page", "")]
    save("seeds.csv", rows)
    crawl("--seeds", "seeds.csv", *ANY_HOST)
    assert paths(site, "a.test") == {"/old/", "/new/"}
    assert paths(site, "b.test") == {"/docs", "/docs/", "/docs/1", "/other"}


def test_overrides_for_robots_the_agent_embeds_types_and_sizes(site):
    def at(host, path="/"):
        return site.url(path, host + ".test")

    site["/robots.txt"] = text("User-agent: *\nDisallow: /closed\nUser-agent: Guest\nDisallow: /b")
    site.default = lambda hit: text("0123456789" * 100)
    site["/i.png"] = image()
    for host in ("free", "guest", "inside", "usual"):
        embeds = f'<img src="/i.png"><img src="{at("cdn", f"/closed-{host}")}">'
        site[host + ".test", "/"] = links("/b", "/closed") + embeds
    Path("archiver.toml").write_text(f"""
        [collections.c]
        title = "Ports & <harbours>"
        description = '''Two
        lines'''
        seeds = {json.dumps([at(host) for host in ("free", "guest", "inside", "usual")])}
        overrides = [
          {{ seed = "{at("free")}", obey_robots = false, max_size = 500, delay = 0.3 }},
          {{ domain = "guest.test", user_agent = "Guest/1", exclude_media_types = ["image/*"] }},
          {{ match = "inside", offsite_embeds = false, include = ["/b$"] }},
        ]
    """)
    crawl("--collection", "c", *ANY_HOST)
    assert paths(site, "free.test") == {"/", "/b", "/closed", "/i.png"}
    assert paths(site, "guest.test") == {"/", "/closed"}
    assert paths(site, "inside.test") == paths(site, "usual.test") == {"/", "/b", "/i.png"}
    assert paths(site, "cdn.test") == {"/closed-guest"}
    left = reasons()
    assert left[at("free", "/b")] == "truncated-length"
    assert left[at("cdn", "/closed-inside")] == "offsite-embed"
    assert left[at("inside", "/closed")] == "not-included"
    assert min(gaps(site)["free.test"]) > 0.29
    guests = {hit.host for hit in site.hits if hit.headers["user-agent"] == "Guest/1"}
    others = {hit.host for hit in site.hits if hit.headers["user-agent"] != "Guest/1"}
    assert guests == {"guest.test", "cdn.test"}
    assert "guest.test" not in others

    Path("archiver.toml").unlink()
    run("export", "-o", "c.wacz")
    package = json.loads(zipfile.ZipFile("c.wacz").read("datapackage.json"))
    assert (package["title"], package["description"].split()) == (
        "Ports & <harbours>",
        ["Two", "lines"],
    )
