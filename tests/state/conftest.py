from contextlib import closing

import pytest

from archiver.state.redis import RedisState, connect
from archiver.state.sqlite import SqliteState


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    if request.param == "sqlite":
        opened = SqliteState(tmp_path / "state.sqlite")
    else:
        opened = RedisState(connect({"url": request.getfixturevalue("redis_server").url}))
    with closing(opened):
        yield opened
