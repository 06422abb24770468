"""One archive, server and browser for the tests of replay with scripts. Tests add their pages."""

from types import SimpleNamespace

import pytest

from archiver.archive.core import Archive
from tests.support.browser import chromium
from tests.support.framed import Reader
from tests.support.serving import Served


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origins")
    archive = Archive.open(str(folder / "archive"), create=True)
    with Served(folder / "archive", cwd=folder) as server:
        yield SimpleNamespace(archive=archive, server=server)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def reader(browser, served):
    with browser.new_context(viewport={"width": 1000, "height": 700}) as context:
        context.set_default_timeout(30_000)
        yield Reader(context.new_page(), served.archive, served.server)
