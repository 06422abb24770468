import pytest

from tests.support.librarian import PATIENCE, Client, at_work, end_jobs
from tests.support.serving import Served


@pytest.fixture
def tab(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


@pytest.fixture(autouse=True)
def _no_job_is_left(_own_folder):
    yield
    end_jobs()


@pytest.fixture
def librarian(tab):
    with at_work(tab) as found:
        yield found


@pytest.fixture
def client():
    with Served("archive", "--admin") as server:
        yield Client(server)
