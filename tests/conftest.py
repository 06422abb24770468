import os

import pytest

# Nothing of the developer's own set-up may steer a test to a real service.
for name in [*os.environ]:
    if name.startswith(("ARCHIVER_", "AWS_", "SCRAPY_")) or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ |= {
    # Scrapy's own cookie middleware would download the list of public suffixes.
    "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, so the default ./archive is its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state-home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache-home"))


@pytest.fixture
def archive():
    from archiver.archive.core import Archive

    return Archive.open("archive", create=True)


@pytest.fixture
def site():
    from tests.support.site import Site

    with Site() as server:
        yield server


@pytest.fixture
def redis_server():
    from tests.support.redis_server import RedisServer

    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def s3_endpoint():
    from tests.support.s3 import s3_server

    with s3_server() as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """An empty bucket in moto. Commands use it as their archive."""
    from tests.support.s3 import S3

    bucket = S3(s3_endpoint)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("ARCHIVER_ARCHIVE", bucket.location)
    return bucket


@pytest.fixture
def quick_retries(monkeypatch):
    """In this process, a call to S3 is tried three times, with no wait."""
    monkeypatch.setattr("archiver.store.retry.ATTEMPTS", 3)
    monkeypatch.setattr("archiver.store.retry.FIRST_WAIT", 0)
