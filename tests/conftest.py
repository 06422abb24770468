import pytest

from tests.support.environment import isolate

isolate()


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
def _shared_cluster():
    from tests.support.redis_cluster import RedisCluster

    with RedisCluster() as cluster:
        yield cluster


@pytest.fixture
def redis_cluster(_shared_cluster):
    """Empty, and with no replicas. A test must leave its nodes and slots as they were."""
    _shared_cluster.flush()
    return _shared_cluster


@pytest.fixture(params=["sqlite", "redis_server", "redis_cluster"])
def any_state(request, monkeypatch):
    """Commands keep their state in each back end in turn. Gives its Redis primaries."""
    if request.param == "sqlite":
        return []
    redis = request.getfixturevalue(request.param)
    monkeypatch.setenv("ARCHIVER_REDIS", redis.url)
    return redis.primaries if request.param == "redis_cluster" else [redis]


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


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium

    with chromium() as running:
        yield running
