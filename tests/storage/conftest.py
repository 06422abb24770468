import pytest

from archiver.archive.core import Archive


@pytest.fixture
def cloud(s3):
    """An archive in S3."""
    return Archive.open(s3.location, create=True)


@pytest.fixture(params=["folder", "s3"])
def anywhere(request):
    return request.getfixturevalue("archive" if request.param == "folder" else "cloud")
