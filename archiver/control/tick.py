"""Starts the crawls that are due, resumes the interrupted ones, and does the upkeep."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.crawls import last_whole_crawl, read_crawl
from archiver.config.load import Configuration
from archiver.config.settings import as_environment
from archiver.control.schedule import next_run
from archiver.display import plural
from archiver.errors import ArchiverError, sentence
from archiver.frontier.intervals import history_for
from archiver.frontier.plan import Plan
from archiver.policy.gaps import Gaps
from archiver.recording.recovery import recover
from archiver.signals import STOP_AT_END_OF_INPUT
from archiver.state.base import State
from archiver.state.locate import open_state
from archiver.store.base import BusyError
from archiver.store.documents import read_document, update_document
from archiver.times import from_iso, iso, now, timestamp
from archiver.upkeep.erase.schedule import due_erasures

logger = logging.getLogger(__name__)

_AT_ONCE = 4
# Text is taken before its pages can go cold. Each module is loaded only when its turn comes.
_UPKEEP = {
    "extract": "archiver.search.extract",
    "search": "archiver.search.fulltext.upkeep",
    "rearrange": "archiver.upkeep.rearrange",
}
_NODE_PATIENCE = 600  # a job may wait this long in a node's queue before it is sent again


@dataclass(frozen=True)
class Event:
    job: str
    text: str
    failed: bool = False


class Tick:
    def __init__(self, archive: Archive, configuration: Configuration) -> None:
        self._archive, self._configuration = archive, configuration
        # Each crawl reads this pipe, and stops cleanly when it closes: by `stop`, or by our death.
        self._crawl_input, self._keep_crawling = os.pipe()
        self._stopped = False

    def stop(self) -> None:
        """Has the crawls stop cleanly, and starts no more. The next tick resumes them."""
        if not self._stopped:
            self._stopped = True
            os.close(self._keep_crawling)

    def crawls(self) -> Iterator[Event]:
        """Runs the crawls that are due or were interrupted, and tells of each as it ends."""
        try:
            yield from self._crawls()
        except (ArchiverError, OSError) as error:
            yield Event("crawls", sentence(error), True)

    def upkeep(self) -> Iterator[Event]:
        """Runs the jobs that are due. Each can be killed anywhere."""
        try:  # first, so that the others spend nothing on what is to go
            for outcome in due_erasures(self._archive, self._configuration):
                failed = outcome.error is not None and not outcome.is_waiting
                yield Event("erase", outcome.summary(), failed)
        except (ArchiverError, OSError) as error:
            yield Event("erase", sentence(error), True)
        for job, module in _UPKEEP.items():
            try:
                upkeep = import_module(module).upkeep
                if text := upkeep(self._archive, self._configuration.settings):
                    yield Event(job, text)
            except BusyError:
                pass  # another tick is at it
            except (ArchiverError, OSError) as error:
                yield Event(job, sentence(error), True)

    def _crawls(self) -> Iterator[Event]:
        settings = self._configuration.settings
        with open_state(settings, self._archive.id) as state, ThreadPoolExecutor(_AT_ONCE) as pool:
            recover(settings.work_folder, self._archive, state, history_for(state, settings))
            runs = [
                pool.submit(self._tend, state, name) for name in self._configuration.collections
            ]
            yield from filter(None, (run.result() for run in as_completed(runs)))

    def _tend(self, state: State, name: str) -> Event | None:
        try:
            if self._stopped or self._due(state, name) is None:
                return None
            with self._archive.store.lock(f"tick-{name}"):
                crawl = self._due(state, name)
                return None if crawl is None else self._crawl(name, crawl)
        except BusyError:
            return None
        except (ArchiverError, OSError) as error:
            return Event(name, sentence(error), True)

    def _due(self, state: State, name: str) -> str | None:
        """The id of the crawl to start or resume."""
        store, settings = self._archive.store, self._configuration.settings_of(name)
        info = state.crawls().get(name)
        if info and not info.over:
            crawl = info.key.partition("/")[2]
            plan = Plan.of(info)
            if plan.pauses.whole and not plan.is_stopped:
                return None
            sent = read_document(store, _sent_key(name)) if settings.scrapyd else None
            if sent and sent["crawl"] == crawl and not info.counts:  # no node has begun it
                waited = (now() - from_iso(sent["time"])).total_seconds()
                return crawl if waited > _NODE_PATIENCE else None
            return None if state.overview(info.key, 1).workers else crawl
        last = read_crawl(store, name)
        if last and not last.ended and info is None and settings.schedule:
            return last.id  # its state was lost, so it is made again
        if not settings.schedule:
            return None
        due = next_run(settings, last_whole_crawl(store, name), now())
        if due > now():
            return None
        # Two ticks that both get here name the same crawl, and so share it.
        return f"{timestamp(due)}-tick"

    def _crawl(self, name: str, crawl: str) -> Event:
        configuration = self._configuration
        command = [sys.executable, "-m", "archiver", "crawl", "--json", "--collection", name]
        command += ["--crawl-id", crawl, "--config", str(configuration.path)]
        environment = os.environ | as_environment(configuration.given) | {STOP_AT_END_OF_INPUT: "1"}
        done = subprocess.run(
            command, stdin=self._crawl_input, env=environment, capture_output=True, errors="replace"
        )
        if seed_list := configuration.collections[name].seeds_file:
            for line in done.stderr.splitlines():  # its bad lines and cells
                if f"{seed_list}, line " in line and not done.returncode:
                    logger.warning("%s", line)
        if done.returncode and self._stopped:  # the signal came before it could stop cleanly
            return Event(name, f"Crawl {crawl} interrupted")
        if done.returncode:
            cause = done.stderr.rpartition("archiver: ")[2].strip() or f"exit {done.returncode}"
            return Event(name, f"Crawl {crawl} failed: {cause[-2000:]}", True)
        results = [*_results(done.stdout)]
        if not results:
            return Event(name, f"Crawl {crawl} gave no summary: see `archiver status`", True)
        if "job" in results[0]:
            sent = {"crawl": crawl, "time": iso(now())}
            update_document(self._archive.store, _sent_key(name), lambda _: sent)
            return Event(name, "; ".join(result["text"] for result in results))
        responses = plural(results[0].get("responses", 0), "response")
        outcome, gaps = results[0]["outcome"], results[0].get("gaps")
        if gaps:
            return Event(name, f"Crawl {crawl} {outcome} with gaps: {responses}. {Gaps(**gaps)}")
        return Event(name, f"Crawl {crawl} {outcome}: {responses}")


def _results(output: str) -> Iterator[dict[str, Any]]:
    """What `crawl --json` printed. A plugin may have printed lines of its own among them."""
    for line in output.splitlines():
        try:
            result = json.loads(line)
        except ValueError:
            continue
        if isinstance(result, dict) and ("job" in result or "outcome" in result):
            yield result


def _sent_key(collection: str) -> str:
    return f"crawls/{collection}/.sent"
