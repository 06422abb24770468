"""Somebody who works the controls of `serve --admin`: in a browser, or with plain requests."""

import re
import signal
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from archiver.upkeep.jobs import Jobs
from tests.support.accessibility import assert_accessible
from tests.support.cli import wait_for
from tests.support.serving import Served, ask

PATIENCE = 90_000  # ms


def end_jobs():
    """Jobs outlive their server, so a test that fails would leave them running."""
    for folder in Path().rglob("admin/jobs"):
        for job in Jobs(folder).listed():
            job.cancel(signal.SIGKILL)


class Librarian:
    def __init__(self, tab, server):
        self.tab, self.server = tab, server

    def sign_in(self):
        self.tab.goto(self.server.admin_url)

    def open(self, path, **query):
        opened = self.tab.goto(self.server.url + path + (f"?{urlencode(query)}" if query else ""))
        self._wait_for_answer()
        return opened

    def _wait_for_answer(self):
        self.tab.wait_for_url(lambda url: "/admin/wait?" not in url)

    def fill(self, label, text):
        self.tab.get_by_label(label, exact=True).fill(text)

    def choose(self, start):
        self.tab.get_by_label(re.compile(f"^{re.escape(start)}")).check()

    def press(self, name):
        """A button or a link that leads to a page."""
        main = self.tab.locator("main")
        named = {"name": name, "exact": isinstance(name, str)}
        with self.tab.expect_navigation():
            main.get_by_role("button", **named).or_(main.get_by_role("link", **named)).first.click()
        self._wait_for_answer()

    def unfold(self, summary):
        self.tab.locator("summary", has_text=summary).click()

    def sees(self, text, within="main"):
        expect(self.tab.locator(within)).to_contain_text(text, timeout=PATIENCE)

    def sees_phase(self, phase):
        expect(self.tab.locator("#phase")).to_have_text(phase, timeout=PATIENCE)

    def checks_page(self):
        assert_accessible(self.tab)

    def start(self, collection):
        self.open("/admin/collection", name=collection)
        self.press("Start a crawl")

    def download(self):
        with self.tab.expect_download() as started:
            self.tab.get_by_role("link", name="Download").first.click()
        started.value.save_as(started.value.suggested_filename)
        return Path(started.value.suggested_filename)


@contextmanager
def at_work(tab, *arguments, archive="archive", **options):
    """A server with controls, at which the tab is signed in."""
    with Served(archive, "--admin", *arguments, **options) as server:
        librarian = Librarian(tab, server)
        librarian.sign_in()
        yield librarian


class Client:
    """Signed in, it sends what a browser would, but also fields that no form has."""

    def __init__(self, server):
        self.server = server
        signed_in = server.get(server.admin_url.removeprefix(server.url))
        self.set_cookie = signed_in.headers["set-cookie"]
        self.cookie = self.set_cookie.partition(";")[0]
        self.csrf = self.field("/admin", "csrf")

    def get(self, path, **query):
        return self._final(self.get_once(path, **query))

    def get_once(self, path, **query):
        return self.server.get(path, {"Cookie": self.cookie}, **query)

    def _final(self, answer):
        """A slow answer is waited for, as the waiting page does."""
        place = answer.headers.get("location", "")
        if not place.startswith("/admin/wait?"):
            return answer
        return self.get_once(wait_for(lambda: self.get_once(place).headers.get("location")))

    def field(self, path, field, **query):
        return re.search(f'name="{field}" value="([^"]*)"', self.get(path, **query).text)[1]

    def post(self, path, fields=(), headers=(), body=None):
        own = {"Cookie": self.cookie, "Origin": self.server.url}
        own["Content-Type"] = "application/x-www-form-urlencoded"
        sent = {name: value for name, value in (own | dict(headers)).items() if value is not None}
        body = urlencode({"csrf": self.csrf, **dict(fields)}) if body is None else body
        return self._final(ask(self.server.port, path, sent, "POST", body))

    def save(self, upload=None, **fields):
        """A collection's form, with the values that a new one shows."""
        usual = {"title": "Town", "scope": "prefix", "render": "never", "offsite_embeds": "yes"}
        fields = usual | {"repeat": "never", "csrf": self.csrf} | fields
        if "name" in fields and "version" not in fields:
            fields["version"] = self.field("/admin/collection/edit", "version", name=fields["name"])
        part = '--cut\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
        body = b"".join(f"{part.format(n, '')}{v}\r\n".encode() for n, v in fields.items())
        if upload:
            body += part.format("list", f'; filename="{upload[0]}"').encode() + upload[1] + b"\r\n"
        kind = {"Content-Type": "multipart/form-data; boundary=cut"}
        return self.post("/admin/collection/save", headers=kind, body=body + b"--cut--\r\n")
