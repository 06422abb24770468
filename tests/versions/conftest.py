"""One archive and one browser for the tests of what a reader sees. Each test adds its own site."""

from types import SimpleNamespace

import pytest

from archiver.archive.core import Archive
from tests.support.browser import chromium
from tests.support.serving import Served
from tests.support.visitor import Visitor


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    archive = Archive.open(str(folder / "archive"), create=True)
    with (
        Served(folder / "archive", "--no-scripts", cwd=folder) as plain,
        Served(folder / "archive", cwd=folder) as origins,
    ):
        servers = {"plain": plain, "origins": origins}
        yield SimpleNamespace(archive=archive, folder=folder, servers=servers)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(params=["plain", "origins"])
def visitor(request, browser, shelf):
    """A reader of each kind of replay."""
    with browser.new_context(viewport={"width": 1000, "height": 700}) as context:
        context.set_default_timeout(30_000)
        yield Visitor(
            context.new_page(), shelf.archive, shelf.servers[request.param], request.param
        )
