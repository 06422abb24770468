"""What is typed or uploaded never becomes an option, a path, or a setting that no form offers."""

import json
import tomllib
from pathlib import Path

import pytest

from archiver.cli import serve
from archiver.cli.options import Context
from archiver.config.file import read_config
from archiver.config.load import load
from archiver.config.settings import DECLARED
from archiver.server.admin.collection_form import KEYS
from archiver.upkeep.jobs import Jobs
from tests.support.archives import Page, add_segment
from tests.support.cli import run, wait_for
from tests.support.crawls import captures
from tests.support.in_process import call_json
from tests.support.librarian import Client, at_work
from tests.support.serving import Served

FILE = Path("archiver.toml")
FORBIDDEN = {
    **dict.fromkeys(DECLARED.keys() - KEYS - {"collection"}, "/tmp/evil"),
    "seeds_file": "/etc/passwd",
    "password_env": "HOME",
    "private_seeds": "true",
    "credentials": "x",
    "overrides": "x",
    "retention": "1d",
}
NO_PRIVATE = ("-s", "admin_private_seeds=false")


def in_batches(fields, size=60):
    items = [*fields.items()]
    return [dict(items[at : at + size]) for at in range(0, len(items), size)]


def ended_jobs():
    jobs = Jobs(Path("archive/.work/admin/jobs"))
    wait_for(lambda: not any(job.is_running for job in jobs.listed()))
    return jobs.listed()


def paused_crawl(client, site, more=""):
    """The fields that name it."""
    site["/"] = "".join(f'<a href="/{n}">a</a>' for n in range(500))
    FILE.write_text(f'[collections.town]\nseeds = ["{site.url()}"]\n{more}')
    client.post("/admin/crawl/start", {"collection": "town"})
    wait_for(lambda: site.hits)
    crawl = {"collection": "town", "id": call_json("status")["crawls"][0]["crawl"]}
    assert client.post("/admin/crawl/pause", crawl).status == 303
    return crawl


def test_a_form_writes_no_setting_but_its_own(client):
    text = 'x"\nbrowser = "/tmp/evil"\n[collections.evil]\n"""'
    for batch in in_batches(FORBIDDEN):
        assert (
            client.save(seeds="town.example", title=text, description=text, **batch).status == 303
        )
    tables = tomllib.loads(FILE.read_text())
    assert [*tables] == ["collections"] and len(tables["collections"]) == len(in_batches(FORBIDDEN))
    for table in tables["collections"].values():
        assert table.keys() == {"title", "description", "seeds"} and table["description"] == text


def test_a_lists_columns_and_its_name_choose_no_program_or_file(client, site):
    site["/"] = "home"
    columns = ("browser", "scope_rules", "cookies_file", "allow_private", "proxy", "password_env")
    data = f"URL,{','.join(columns)}\n{site.url()}{',/tmp/evil' * len(columns)}\n"
    assert client.save(upload=("../../evil.py", data.encode()), delay="0").status == 303
    (kept,) = Path("seeds").iterdir()
    assert kept.name.startswith("town-") and kept.suffix == ".csv"
    client.post("/admin/crawl/start", {"collection": "town"})
    assert ended_jobs()[0].result["outcome"] == "finished"
    assert read_config(FILE).collections["town"].values == {"delay": 0}


def test_a_name_is_never_a_path_or_an_option(client):
    for name in ("../town", "--help", "a b", ".latest", "town/../x", "x" * 65):
        assert client.save(name=name, version="", seeds="town.example").status == 404
        for path in ("crawl/start", "crawl/stop", "crawl/patch", "export/delete", "export/again"):
            fields = dict.fromkeys(("collection", "id", "job"), name)
            assert client.post(f"/admin/{path}", fields).status == 404
        assert client.get("/admin/export/file", job=name).status == 404
    assert not FILE.exists() and ended_jobs() == []


def test_an_exports_fields_are_only_values(client, archive):
    add_segment(archive, [Page("https://town.example/", b"<p>The tide")])
    stolen = Path("stolen.wacz").absolute()
    fields = ("words", "collection", "crawl", "type", "from", "to", "url")
    text = f"--output={stolen} $(touch {stolen})"
    for sent in (dict.fromkeys(fields, text), {"url": "--help"}, {"format": text}, {"tier": text}):
        client.post("/admin/export/start", sent | {"price": "0"})
    assert client.post("/admin/export/start", {"site": text, "price": "0"}).status == 400
    jobs = ended_jobs()
    assert [job.exit_code for job in jobs] == [2, 2] and not stolen.exists()
    assert "'--help' is not a URL" in jobs[0].problem


def test_steering_takes_only_its_own_fields(client, site):
    crawl = paused_crawl(client, site)
    for batch in in_batches(FORBIDDEN):
        client.post("/admin/crawl/steer", batch | crawl | {"delay": "3"})
    assert client.post("/admin/crawl/steer", crawl | {"seeds": "--browser=evil"}).status == 400
    steps = call_json("status")["crawls"][0]["steering"]
    assert [step.get("settings") for step in steps] == [None, {"delay": 3}]


def test_behind_a_proxy_a_private_seed_is_refused(tab, site):
    with at_work(tab, "--name", "archive.example.org") as librarian:
        librarian.fill("Address to archive", site.url())
        librarian.press("Archive it")
        librarian.sees("is at a private address")
    assert not FILE.exists() and site.hits == []


@pytest.mark.parametrize(
    ("on_loopback", "given", "is_taken"),
    [
        (True, {}, True),
        (True, {"serve_names": ("archive.localhost",)}, True),
        (False, {}, False),
        (True, {"replay_domain": "replay.example.net"}, False),
        (True, {"admin_private_seeds": False}, False),
        (False, {"admin_private_seeds": True}, True),
    ],
)
def test_private_seeds_are_permitted_by_default_only_on_loopback(on_loopback, given, is_taken):
    admin = serve._controls(Context(load(given), {}), on_loopback=on_loopback)
    assert admin.takes_private_seeds == is_taken


def test_no_form_takes_a_private_seed_however_it_is_spelt(site):
    hosts = ("127.0.0.1", "localhost", "a.localhost.", "[::1]", "2130706433", "[::ffff:7f00:1]")
    with Served("archive", "--admin", *NO_PRIVATE) as server:
        client = Client(server)
        for url in (site.url(host=host) for host in hosts):
            assert "private address" in client.save(seeds=url).text
            assert "private address" in client.save(upload=("a.txt", url.encode())).text
        assert not FILE.exists() and not Path("seeds").exists()

        crawl = paused_crawl(client, site)  # the operator's own seed is crawled
        other = site.url(host="localhost")
        assert "private address" in client.post("/admin/crawl/steer", crawl | {"seeds": other}).text
        client.post("/admin/crawl/stop", crawl)
        ended_jobs()
        assert "private address" in client.post("/admin/crawl/patch", crawl | {"urls": other}).text


def test_a_name_that_leads_to_a_private_address_is_refused_by_the_crawl(site):
    """Also later, by `tick`. `localhost` stands for any name that has come to lead there."""
    with Served("archive", "--admin", *NO_PRIVATE) as server:
        Client(server).save(seeds="town.example", repeat="daily", at="03:00")
    FILE.write_text(FILE.read_text().replace("https://town.example/", site.url(host="localhost")))
    assert "private-address" in run("tick", code=1).stderr and site.hits == []
    run(
        "crawl",
        "--collection",
        "town",
        "--delay",
        0,
        "-s",
        "allow_private=127.0.0.1,::1",
        code=None,
    )
    assert site.hits and captures()


def test_steering_in_a_new_site_turns_that_guard_on(site):
    with Served("archive", "--admin", *NO_PRIVATE) as server:
        client = Client(server)
        more = 'allow_private = ["127.0.0.1"]\nresolve = { "*" = "127.0.0.1" }'
        crawl = paused_crawl(client, site, more)
        client.post("/admin/crawl/steer", crawl | {"seeds": site.url(host="town.test")})
    steps = call_json("status")["crawls"][0]["steering"]
    assert steps[1]["settings"] == {"private_seeds": False} and steps[2]["seeds"]


def test_the_operators_login_cannot_be_sent_to_another_site(client, site):
    crawl = paused_crawl(client, site, 'headers = { Authorization = "Bearer secret" }')
    other = site.url(host="localhost")
    assert "sends a login" in client.save(name="town", seeds=other).text
    assert "sends a login" in client.post("/admin/crawl/steer", crawl | {"seeds": other}).text
    assert client.save(name="town", seeds=site.url("/more/")).status == 303
    pages = (client.get(f"/admin/collection{end}", name="town").text for end in ("", "/edit"))
    assert "Bearer" not in json.dumps([*pages, client.get("/admin/crawl", **crawl).text])
