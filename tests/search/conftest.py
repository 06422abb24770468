import pytest

from tests.support.opensearch import is_installed, opensearch


@pytest.fixture(scope="session")
def cluster():
    if not is_installed():
        pytest.skip("OpenSearch is not installed: run `make opensearch`")
    with opensearch() as found:
        yield found
