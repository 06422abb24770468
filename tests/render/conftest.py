import pytest

from tests.support.rendering import Rig


@pytest.fixture(scope="module")
def rig():
    with Rig() as rig:
        yield rig
