from contextlib import closing

import pytest

from archiver.state.locate import connect_redis
from archiver.state.sqlite import SqliteState


@pytest.fixture(params=["sqlite", "redis_server", "redis_cluster"])
def state(request, tmp_path):
    if request.param == "sqlite":
        opened = SqliteState(tmp_path / "state.sqlite")
    else:
        opened = connect_redis({"url": request.getfixturevalue(request.param).url})
    with closing(opened):
        yield opened
