"""The page that waits for a slow answer. The work is held, so that no test depends on its speed."""

import socket
import threading
from types import SimpleNamespace

import pytest
import uvicorn

from archiver.config.load import load
from archiver.server.admin import waiting
from archiver.server.admin.context import Admin, Call
from archiver.server.app import make_app
from tests.support.librarian import Librarian


@pytest.fixture
def held(archive, tab, monkeypatch):
    """A server in this process. An action is done, but is not answered until `release` is set."""
    is_done, release, done = threading.Event(), threading.Event(), Call.done

    def done_slowly(*arguments):
        response = done(*arguments)
        is_done.set()
        release.wait()
        return response

    monkeypatch.setattr(waiting, "PATIENCE", 0)
    monkeypatch.setattr(Call, "done", done_slowly)
    admin = Admin(load({}), is_local=True)
    app = make_app(archive, load({}), admin)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=2)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            place = SimpleNamespace(url=url, admin_url=f"{url}/admin?token={admin.access.token}")
            yield Librarian(tab, place), is_done, release
        finally:
            release.set()
            server.should_exit = True
            thread.join()


def hide(librarian):
    librarian.sign_in()
    librarian.open("/admin/removal")
    librarian.fill("Address", "https://town.example/ada")
    librarian.press("Preview hiding")
    librarian.tab.get_by_role("button", name="Hide them").click()
    librarian.sees("Looking through the archive")


def test_the_waiting_page_can_be_used_by_anybody_and_leads_to_the_message(held, tab):
    librarian, is_done, release = held
    hide(librarian)
    assert "/admin/wait?" in tab.url and "town.example" not in tab.url
    librarian.checks_page()
    assert is_done.wait(60)
    tab.reload()  # which must leave the message for the page after it
    release.set()
    librarian.sees("Show again")
    assert "Hidden and blocked: https://town.example/ada" in tab.inner_text("main")


def test_a_page_that_is_being_left_stops_asking(held, tab):
    """Or it would start a slow page anew, whose first try has taken the message."""
    librarian, _, release = held
    hide(librarian)

    def keep_the_page(route):
        route.fulfill(status=204) if route.request.is_navigation_request() else route.fallback()

    tab.route(lambda url: "/admin/wait?" in url, keep_the_page)
    release.set()
    tab.locator("main:not([data-live]) #waiting").wait_for()
