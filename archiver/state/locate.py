"""Chooses the back end of the crawl state."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.state.base import State

_FILE = "state.sqlite"


def connect_redis(
    parameters: Mapping[str, Any], partitions: int | None = None, *, read_only: bool = False
) -> State:
    """One server, or the cluster that it is a node of. It is not yet bound to an archive."""
    from archiver.state.cluster import ClusterState
    from archiver.state.cluster_nodes import ClusterNodes
    from archiver.state.redis import RedisState
    from archiver.state.redis_nodes import Nodes, connect

    with ExitStack() as unless_used:
        server = unless_used.enter_context(closing(Nodes(connect(parameters))))
        if not server.is_cluster():
            unless_used.pop_all()
            return RedisState(server)
        server.close()
        cluster = unless_used.enter_context(closing(ClusterNodes(parameters)))
        cluster.divide(partitions, read_only=read_only)
        unless_used.pop_all()
        return ClusterState(cluster)


def connect_state(
    settings: Settings,
    archive_id: str,
    redis_parameters: Mapping[str, Any] | None = None,
    *,
    read_only: bool = False,
) -> State:
    """`redis_parameters` come from scrapy-redis's settings. Our own Redis URL wins over theirs."""
    state: State
    parameters = {**(redis_parameters or {}), **({"url": settings.redis} if settings.redis else {})}
    if parameters:
        state = connect_redis(parameters, settings.redis_partitions, read_only=read_only)
    else:
        from archiver.state.sqlite import SqliteState

        folder = settings.work_folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot use {folder} as the work folder: {error.strerror}") from None
        state = SqliteState(folder / _FILE, read_only=read_only)
    try:
        state.bind(archive_id, read_only=read_only)
    except BaseException:
        state.close()
        raise
    return state


@contextmanager
def open_state(settings: Settings, archive_id: str, *, read_only: bool = False) -> Iterator[State]:
    """If `read_only`, it waits for no worker and writes nothing."""
    with closing(connect_state(settings, archive_id, read_only=read_only)) as state:
        yield state


def has_state(settings: Settings) -> bool:
    """So that a command that only reads creates none."""
    return bool(settings.redis) or (settings.work_folder / _FILE).exists()
