"""Runs a crawl's workers on this machine: one in this process, or several in children."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Self

from archiver.cli.output import show_warnings
from archiver.errors import ArchiverError
from archiver.signals import StopSignals

if TYPE_CHECKING:
    from archiver.frontier.plan import Order


def _work(
    order: "Order", scrapy: Mapping[str, str], stop: Callable[[], bool]
) -> ArchiverError | None:
    from archiver.crawl.run import run_order

    try:
        run_order(order, scrapy, stop)
    except ArchiverError as error:
        return error if error.exit_code else None
    return None


def _child(pipe: Connection, parent_ends: list[Connection], scrapy: Mapping[str, str]) -> None:
    for end in parent_ends:  # or this process would not see its parent go
        end.close()
    signalled = StopSignals()
    show_warnings(scrapy)
    import archiver.crawl.run  # noqa: F401

    with suppress(EOFError, BrokenPipeError, ConnectionResetError):
        # A second message, or the parent's death, is the sign to stop.
        pipe.send(_work(pipe.recv(), scrapy, lambda: signalled() or pipe.poll()))
    os._exit(0)  # as the command does, without waiting for stuck threads


class Workers:
    def __init__(self, count: int, scrapy: Mapping[str, str]) -> None:
        self._count, self._scrapy = count, scrapy
        self._pipes: list[Connection] = []
        self._children: list[multiprocessing.process.BaseProcess] = []

    def __enter__(self) -> Self:
        gc.disable()  # importing is a third faster without it; the worker turns it on again
        # Forking is safe here because no thread has started yet.
        fork = sys.platform == "linux"
        context = (
            multiprocessing.get_context("fork") if fork else multiprocessing.get_context("spawn")
        )
        for _ in range(self._count if self._count > 1 else 0):
            ours, theirs = context.Pipe()
            self._pipes.append(ours)
            child = context.Process(target=_child, args=(theirs, self._pipes, self._scrapy))
            child.start()
            self._children.append(child)
            theirs.close()
        show_warnings(self._scrapy)
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in self._pipes:
            pipe.close()
        for child in self._children:
            child.join()

    def _tell_children(self) -> None:
        for pipe in self._pipes:
            with suppress(OSError):
                pipe.send(None)

    def run(self, order: "Order") -> ArchiverError | None:
        """Gives what stopped the crawl, if it was not its end or a signal."""
        if not self._pipes:
            return _work(order, self._scrapy, StopSignals())
        for pipe in self._pipes:
            with suppress(OSError):
                pipe.send(order)
        StopSignals(self._tell_children)
        gc.enable()
        failures, survivors = [], 0
        for pipe in self._pipes:
            with suppress(EOFError, ConnectionResetError):  # the others take over from a dead one
                failures.append(pipe.recv())
                survivors += 1
        if not survivors:
            return ArchiverError("Every worker was killed. Run the same command again to resume.")
        return next(filter(None, failures), None)
