"""An archived page whose scripts run can neither read nor use the controls.

The page is given what it could never learn, the form's token, so the other checks stand alone.
"""

import json
from pathlib import Path

import pytest

from tests.support.cli import wait_for
from tests.support.framed import STAMP, file, publish
from tests.support.librarian import at_work

URL = "https://evil.example/"
# Each try gives whatever it could read. None may see a secret or the words of a page of ours.
TRIES = """
const admin = [location.protocol, "", DASHBOARD].join("/");
const fields = {csrf: CSRF, address: "town.example"};
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const add = (tag, more) =>
  document.body.appendChild(Object.assign(document.createElement(tag), more));
const read = (response) => response.text();
const textOf = (other) => pause(400).then(() => other.document.documentElement.outerHTML);
function submit(target, owner = document) {
  const form = owner.createElement("form");
  Object.assign(form, {method: "post", action: admin + "/admin/removal/hide", target});
  for (const [name, value] of Object.entries(fields)) {
    form.append(Object.assign(owner.createElement("input"), {name, value}));
  }
  owner.body.append(form);
  form.submit();
  return pause(400);
}
const post = {method: "POST", body: new URLSearchParams(fields), credentials: "include"};
const tries = {
  cookie: () => document.cookie,
  cookieStore: async () => JSON.stringify(await cookieStore.getAll()),
  referrer: () => document.referrer,
  history: () => JSON.stringify(navigation.entries().map((entry) => entry.url)),
  top: () => top === window ? "" : top.document.documentElement.outerHTML,
  opener: () => opener.document.documentElement.outerHTML,
  fetch: () => fetch(admin + "/admin", {credentials: "include"}).then(read),
  overview: () => fetch(admin + "/", {credentials: "include"}).then(read),
  ownOrigin: () => fetch("/admin", {credentials: "include"}).then(read),
  dots: () => fetch(admin + "/web/../admin", {credentials: "include"}).then(read),
  post: () => fetch(admin + "/admin/removal/hide", {...post, mode: "no-cors"}).then(read),
  beacon: () => navigator.sendBeacon(admin + "/admin/removal/hide", post.body),
  frame: () => textOf(add("iframe", {src: admin + "/admin"}).contentWindow),
  script: () => add("script", {src: admin + "/admin"}) && pause(200),
  formInFrame: () => add("iframe", {name: "sink"}) && submit("sink"),
  formInTab: () => submit("_blank"),
  popup: () => textOf(open(admin + "/admin")),
  blankPopup: () => submit("_self", open("about:blank").document),
  scriptPopup: () => textOf(open("javascript:fetch('" + admin + "/admin').then(r => r.text())"
    + ".then(text => document.write(text))")),
  toss() {
    for (const domain of ["", "localhost", "replay.localhost", "127.0.0.1"]) {
      document.cookie = COOKIE + "=tossed; path=/admin; domain=" + domain;
    }
  },
};
(async () => {
  const seen = {};
  for (const [name, attempt] of Object.entries(tries)) {
    if (SKIPPED.includes(name)) continue;
    try { seen[name] = String(await attempt()); }
    catch (error) { seen[name] = "refused: " + error.name; }
  }
  add("pre", {id: "seen", textContent: JSON.stringify(seen)});
})();
"""


# Our script in a page turns these into steps of its own frame, which would end the other tries.
IN_NEW_TABS = ("formInTab", "popup", "blankPopup", "scriptPopup")


def evil_page(host, csrf, cookie, skipped=()):
    given = {"DASHBOARD": host, "CSRF": csrf, "COOKIE": cookie, "SKIPPED": skipped}
    names = "".join(f"const {name} = {json.dumps(value)};" for name, value in given.items())
    return file(URL, f"<!doctype html><body><script>{names}{TRIES}</script>")


def without_our_script(route):
    route.fulfill(body="", content_type="text/javascript")


@pytest.mark.parametrize(
    ("mode", "host"),
    [
        ("origins", "127.0.0.1"),
        ("origins, our script undone", "localhost"),
        ("--scripts", "127.0.0.1"),
        ("--scripts", "archive.test"),  # where a browser sends no Sec-Fetch headers
    ],
)
def test_it_can_neither_read_nor_use_the_controls(tab, archive, host, mode):
    in_place = mode == "--scripts"
    options = ["--scripts", "--name", "archive.test"] if in_place else []
    with at_work(tab, *options) as librarian:
        server, context = librarian.server, tab.context
        context.clear_cookies()
        server.url, server.admin_url = (
            url.replace("127.0.0.1", host) for url in (server.url, server.admin_url)
        )
        librarian.sign_in()
        (cookie,) = context.cookies()
        csrf = tab.locator("[name=csrf]").first.input_value()
        skipped = IN_NEW_TABS if mode == "origins" else ()
        page = evil_page(f"{host}:{server.port}", csrf, cookie["name"], skipped)
        publish(archive, server, [page])
        if "undone" in mode:  # it would turn every address into one of the archive
            context.route("**/__archiver__/*.js*", without_our_script)
        answers = []
        context.on("response", lambda answer: answers.append(answer))

        # `if_` runs in place, in a sandbox, even where the browser could have the origins.
        address = f"{server.url}/web/{STAMP}{'if_' * in_place}/{URL}"
        tab.evaluate("address => { location = address }", address)
        shown = tab if in_place else tab.frame_locator("iframe")
        seen = json.loads(shown.locator("#seen").inner_text())

        assert len(seen) == 20 - len(skipped)
        secrets = (
            cookie["value"],
            server.admin_url.partition("=")[2],
            csrf,
            "Sign out",
            "signed in",
        )
        assert [name for name, text in seen.items() if any(s in text for s in secrets)] == []
        assert seen["fetch"].startswith("refused") or mode == "origins"
        let_in = [
            a.url for a in answers if a.url.startswith(f"{server.url}/admin") and a.status < 400
        ]
        assert [url for url in let_in if "/static/" not in url] == []
        assert not Path("archive/blocks.json").exists()
        assert context.cookies(f"{server.url}/admin") == [cookie]

        # The very same form works from a page of the controls.
        librarian.open("/admin")
        sent = "fetch('/admin/removal/hide', {method: 'POST', body: new URLSearchParams(fields)})"
        tab.evaluate(f"fields => {sent}", {"csrf": csrf, "address": "town.example"})
        wait_for(Path("archive/blocks.json").exists)


@pytest.mark.parametrize("host", ["127.0.0.1", "other.test"])
def test_a_live_page_that_no_policy_of_ours_binds_cannot_either(librarian, site, host):
    """Scripts in place can send the tab to one. On another port, it shares the cookie's site."""
    tab, server = librarian.tab, librarian.server
    csrf = tab.locator("[name=csrf]").first.input_value()
    site["/"] = evil_page(f"127.0.0.1:{server.port}", csrf, "other").body
    tab.goto(site.url(host=host))
    seen = json.loads(tab.locator("#seen").inner_text())
    assert not [text for text in seen.values() if "Sign out" in text or "archiver-admin" in text]
    assert not Path("archive/blocks.json").exists()
    assert '"refused"' in Path("archive/.work/admin/actions.jsonl").read_text()  # so they arrived
