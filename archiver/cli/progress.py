"""A crawl's progress: live on a terminal, and a plain line now and then elsewhere."""

import sys
import threading
from contextlib import ExitStack, suppress
from typing import Any, Self

from archiver.cli.output import note
from archiver.control.status import describe_crawl
from archiver.display import human_size, human_time, plural, printable
from archiver.errors import ArchiverError
from archiver.frontier.admission import Admission
from archiver.state.base import State

_LIVE_INTERVAL = 0.5
_PLAIN_INTERVAL = 10.0


def progress_line(crawl: dict[str, Any]) -> str:
    waiting = crawl["queued"] + sum(w.get("waiting", 0) for w in crawl["workers"])
    return (
        f"{plural(crawl['responses'], 'response')} ({crawl['rate']:,.1f}/s), "
        f"{human_size(crawl['bytes'])}, {waiting:,} queued, "
        f"{sum(crawl['skipped'].values()):,} skipped, {sum(crawl['failed'].values()):,} failed"
    )


def _wait_line(crawl: dict[str, Any]) -> str:
    if crawl["state"] == "paused":
        return "Paused: waiting for `archiver resume`"
    for worker in crawl["workers"]:
        if worker.get("waits_for"):
            return f"Paused: waiting for {worker['waits_for']}"
    for domain in crawl["stalled"]:
        return (
            f"{domain['domain']} waits for {domain['waits_for']}: {human_time(domain['seconds'])}"
        )
    if crawl["paused_domains"]:
        return f"Paused until `archiver resume`: {' '.join(crawl['paused_domains'])}"
    if crawl["deferred"] and crawl["deferred"] == crawl["queued"]:
        return f"{plural(crawl['deferred'], 'URL')} that failed will be tried once more"
    return ""


class Progress:
    def __init__(self, state: State, admission: Admission, *, announce: bool = True) -> None:
        self._state, self._admission, self._announces = state, admission, announce
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="progress", daemon=True)

    def __enter__(self) -> Self:
        plan, seeds = self._admission.plan, self._admission.seeds
        what = plan.example + (f" and {len(seeds) - 1:,} more" if len(seeds) > 1 else "")
        verb = "Resuming" if self._admission.resumed else "Starting"
        kind = "clean crawl" if plan.record.clean else "crawl"
        if self._announces:
            note(f"{verb} {kind} {plan.record.id} of {what or 'pushed seeds'}")
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join(1)

    def _run(self) -> None:
        with ExitStack() as stack:
            spinner = None
            if sys.stderr.isatty():
                from rich.console import Console
                from rich.text import Text

                spinner = stack.enter_context(Console(stderr=True).status(""))
            while not self._ended.wait(_LIVE_INTERVAL if spinner else _PLAIN_INTERVAL):
                lines = self._lines()
                if lines and spinner:
                    spinner.update(Text("\n".join(map(printable, lines))))
                elif lines:
                    note(". ".join(lines))

    def _lines(self) -> list[str]:
        with suppress(ArchiverError):  # the worker reports on a state that is down
            info = self._state.crawls().get(self._admission.plan.slot)
            if info and not info.over:
                crawl = describe_crawl(self._state, info)
                return [*filter(None, (progress_line(crawl), _wait_line(crawl)))]
        return []
