"""Nobody without the token gets in, and nothing but the controls' own forms changes anything."""

import json
import re
from pathlib import Path

import trustme

from archiver.server.admin.routes import ACTIONS, PAGES
from benchmarks.harness import nginx
from tests.support.cli import ROOT, run, wait_for
from tests.support.crawls import captures
from tests.support.librarian import Client, Librarian, at_work
from tests.support.ports import free_port
from tests.support.serving import Served

TOKEN = "a token that the operator chose"
FIELDS = {"url": "http://127.0.0.1:9/", "address": "town.example", "title": "Town"}


def logged():
    lines = Path("archive/.work/admin/actions.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def is_untouched():
    changed = ("archiver.toml", "archive/blocks.json", "archive/.work/admin/jobs")
    return not any(Path(name).exists() for name in changed)


def test_without_the_flag_there_are_no_controls(archive):
    with Served(env={"ARCHIVER_ADMIN_TOKEN": TOKEN}) as server:
        assert server.admin_url is None
        assert {server.get(path).status for path in PAGES} == {404}
        assert {server.get(path, method="POST").status for path in ACTIONS} == {404}
        page = server.get("/").text
        assert "read-only" in page and "/admin" not in page
    assert not Path("archive/.work/admin").exists()
    assert "no archive" in run("serve", "--archive", "other", "--port", 0, code=2).stderr


def test_a_stranger_can_only_read_the_archive(client):
    server = client.server
    for cookie in ({}, {"Cookie": client.cookie[:-4] + "AAAA"}):
        assert {server.get(path, cookie).status for path in PAGES} == {403}
    overview = server.get("/")
    assert overview.status == 200 and "csrf" not in overview.text
    for token in ("", "é" * 32, server.admin_url[-31:]):
        answer = server.get("/admin", token=token)
        assert answer.status == 403 and "set-cookie" not in answer.headers


def test_every_change_needs_the_cookie_the_origin_and_the_forms_token(client):
    for fields, headers in [
        ({}, {"Cookie": None}),
        ({"csrf": ""}, {}),
        ({"csrf": Client(client.server).csrf}, {}),  # another session's
        ({}, {"Origin": None}),
        ({}, {"Origin": "null"}),
        ({}, {"Origin": "http://127.0.0.1:1"}),
        ({}, {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}),
    ]:
        statuses = {client.post(path, FIELDS | fields, headers).status for path in ACTIONS}
        assert statuses == {403} and is_untouched(), (fields, headers)
    assert logged()[-1]["outcome"] == "refused"
    assert client.post("/admin/removal/hide", FIELDS).status == 303 and not is_untouched()


def test_no_change_is_made_by_get(client):
    statuses = {client.get(path, csrf=client.csrf, **FIELDS).status for path in ACTIONS}
    assert statuses == {405} and is_untouched()


def test_the_cookie_is_no_token_and_ends_with_signing_out(client):
    attributes = {part.strip().lower() for part in client.set_cookie.split(";")[1:]}
    assert attributes == {"httponly", "samesite=strict", "path=/", "max-age=604800"}
    assert client.server.admin_url.partition("=")[2] not in client.cookie
    assert client.post("/admin/sign-out").status == 303
    assert client.get("/admin").status == 403


def test_the_replay_domain_has_no_controls(client):
    host = {"Host": f"replay.localhost:{client.server.port}", "Cookie": client.cookie}
    token = client.server.admin_url.partition("=")[2]
    answer = client.server.get("/admin", host, token=token)
    assert answer.status == 403 and "set-cookie" not in answer.headers
    assert "csrf" not in client.server.get("/", host).text


def test_a_token_from_the_environment_is_typed_and_never_shown(tab, site):
    site["/"] = "home"
    with at_work(tab, env={"ARCHIVER_ADMIN_TOKEN": TOKEN}) as librarian:
        assert librarian.server.admin_url.endswith("/admin")
        librarian.fill("Token", "a guess")
        librarian.press("Sign in")
        librarian.sees("That is not the token")
        librarian.checks_page()
        librarian.fill("Token", TOKEN)
        librarian.press("Sign in")
        librarian.fill("Address to archive", site.url())
        librarian.press("Archive it")
        librarian.sees_phase("finished")
        librarian.press("Log")
        librarian.sees("Started a crawl of 127-0-0-1.")
        librarian.checks_page()
        librarian.press("Sign out")
        librarian.sees("Sign in to manage")
        assert TOKEN not in librarian.server.log()
    assert [(entry["action"], entry["outcome"], entry["client"]) for entry in logged()] == [
        ("sign-in", "refused", "127.0.0.1"),
        *((action, "done", "127.0.0.1") for action in ("sign-in", "archive-now", "sign-out")),
    ]
    files = (path for path in Path().rglob("*") if path.is_file())
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_a_short_token_is_refused():
    done = run("serve", "--admin", env={"ARCHIVER_ADMIN_TOKEN": "hunter2"}, code=2)
    assert "20 characters" in done.stderr and "hunter2" not in done.stderr


def test_nothing_is_done_that_cannot_be_logged(client):
    log = Path("archive/.work/admin/actions.jsonl")
    log.unlink()
    log.mkdir()
    assert client.post("/admin/removal/hide", FIELDS).status == 500 and is_untouched()


def test_a_body_past_its_limit_is_refused_before_it_is_sent(client):
    limits = {"sign-in": 4096, "removal/hide": 1_000_000, "collection/save": 21_000_000}
    for path, most in limits.items():
        answer = client.post(f"/admin/{path}", headers={"Content-Length": most + 1}, body="")
        assert answer.status == 413 and "at most" in answer.text
    assert client.post("/admin/removal/hide", body=iter([b"a=b"])).status == 411
    assert client.save(upload=("a.txt", b"a.example\n" * 2_000_001)).status == 413
    assert client.save(seeds="a.example\n" * 100_001).status in (400, 413)
    assert "At most 2,000" in client.save(seeds="\n".join(map("a.org/{}".format, range(2001)))).text
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/admin/collection/save", headers=broken, body="nonsense").status == 400
    assert is_untouched()


def test_a_large_file_is_refused_in_the_page_that_states_the_limit(librarian):
    librarian.open("/admin/collection/edit")
    librarian.sees("up to 20 MB")
    Path("large.csv").write_bytes(b"a" * 20_000_001)
    upload = librarian.tab.get_by_label("Or upload a list")
    upload.set_input_files("large.csv")
    assert upload.evaluate("input => input.validationMessage") == "A list may have at most 20 MB."


def test_the_manuals_proxy_with_tls(tab, site):
    """The server's own configuration is the manual's, but for its ports, names and files."""
    manual = (ROOT / "docs/admin.md").read_text()
    block = re.search(r"```nginx\n(.*?)```", manual, re.S)[1].replace(".example.org", ".org.test")
    words = re.search(r"\$ archiver serve --admin (--name .*)", manual)[1]
    words = words.replace(".example.org", ".org.test").replace(".example.net", ".net.test").split()
    certificate = trustme.CA().issue_cert("archive.org.test", "*.replay.net.test")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := Path("tls.pem").absolute())
    site["/"] = "<h1>Harbour</h1><script>document.body.append('ran')</script>"
    Path("archiver.toml").write_text('allow_private = ["127.0.0.1"]\n')
    with Served("archive", "--admin", *words, env={"ARCHIVER_ADMIN_TOKEN": TOKEN}) as server:
        port = free_port()  # only now, so that it is still free for nginx
        block = block.replace(".example.net", ".net.test").replace(":8080", f":{server.port}")
        block = re.sub(r"/etc/ssl/\S+pem", str(pem), block).replace(" 443", f" 127.0.0.1:{port}")
        server.url = f"https://archive.org.test:{port}"
        with nginx(block, port):
            use_through_the_proxy(Librarian(tab, server), site)


def use_through_the_proxy(librarian, site):
    librarian.open("/admin")
    librarian.fill("Token", TOKEN)
    librarian.press("Sign in")
    (cookie,) = librarian.tab.context.cookies()
    assert cookie["name"].startswith("__Host-") and cookie["secure"] and cookie["httpOnly"]
    librarian.press("make a collection")
    librarian.fill("Title", "Town")
    Path("seeds.txt").write_text(site.url() + f"\n# {'x' * 1000}" * 2000)  # over nginx's usual 1 MB
    librarian.tab.get_by_label("Or upload a list").set_input_files("seeds.txt")
    librarian.press("Save the collection")
    librarian.press("Start a crawl")
    librarian.press("Read the capture")
    librarian.tab.frame_locator("iframe").get_by_text("ran").wait_for()
    assert wait_for(captures)
