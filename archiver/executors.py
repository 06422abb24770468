"""Where a batch job's tasks run: in this process, in local ones, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from archiver.errors import ArchiverError, UsageError

T = TypeVar("T")
_CONNECT_SECONDS = 10


class _Inline(Executor):
    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    def map(self, fn: Callable[..., T], *iterables: Any, **_: Any) -> Iterator[T]:
        """One at a time, so that nothing runs after a failure."""
        return map(fn, *iterables)


def _follow_parent() -> None:
    """A worker that outlived a killed job would go on writing without its lock."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _local(processes: int) -> Iterator[Executor]:
    # deltalake's threads do not survive a fork.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield pool
    except BrokenExecutor:
        raise ArchiverError("A worker process died: nothing is lost, so run it again") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        raise UsageError("--dask needs Dask: install scrapy-archiver[dask]") from None
    dask: Any = distributed
    try:
        dask.comm.get_address_host_port(address)  # a client with a bad one hangs as it closes
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False)
        except dask.KilledWorker:
            raise ArchiverError("Dask workers died on a task: see their logs") from None


@contextmanager
def executor(processes: int, dask: str | None) -> Iterator[Executor]:
    """Tasks and their arguments must pickle. A cluster may run a task more than once."""
    if dask is None and processes == 1:
        yield _Inline()
        return
    with _cluster(dask) if dask else _local(processes) as pool:
        yield pool
