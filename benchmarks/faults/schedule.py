"""Decides when faults strike. The seed fixes the faults and their order, but not the instants."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from random import Random

from benchmarks.faults.commands import PATIENCE, Command, Run
from benchmarks.faults.injectors import Kind, kinds_for
from benchmarks.faults.stage import Stage, StuckError, within

_AT_ONCE = 3  # faults in a crawl
_AT_THE_END = 2
_MOST_MISSES = 30


class Schedule:
    """With `short`, the first crawl gets one fault of each kind, and a job only one fault."""

    def __init__(self, stage: Stage, short: bool) -> None:
        self._stage, self._short = stage, short
        self._kinds = kinds_for(stage)
        self._targets: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def new_random(self) -> Random:
        """A generator for one thread, so that the threads' pace does not change what each draws."""
        return Random(self._stage.random.getrandbits(64))

    def _strike(self, kind: Kind, name: str, run: Run, random: Random) -> bool:
        stage = self._stage
        stage.log(f"{kind.name} begins for {name} {run.process.pid}")
        hit = kind.inject(stage, run, random)
        stage.log(f"{kind.name} {'hit' if hit else 'missed'}")
        if hit:
            stage.results.hits[kind.name, name] += 1
        else:
            stage.results.misses += 1
        return hit

    def _strike_crawl(self, kind: Kind, commands: list[Command], random: Random) -> bool:
        runs = [command.run for command in commands if command.run.workers()]
        return bool(runs) and self._strike(kind, "crawl", random.choice(runs), random)

    def _wait_for_crawl(self, commands: list[Command], condition: Callable[[], bool]) -> None:
        def is_over() -> bool:
            return all(command.is_over for command in commands)

        if not within(PATIENCE, lambda: condition() or is_over()):
            raise StuckError("The crawl has stopped fetching.")

    def harass_crawl(self, commands: list[Command]) -> None:
        """Returns when all of a crawl's faults have hit. The origin must be open meanwhile."""
        origin, deck = self._stage.origin, []
        for kind in self._kinds:
            deck += [kind] * (1 if self._short else kind.in_crawl)
        self._stage.random.shuffle(deck)

        def play(kind: Kind, random: Random) -> None:
            with self._targets[kind.target]:
                for _ in range(_MOST_MISSES):
                    # The crawl must have got over the last fault of this target.
                    goal = len(origin.answered) + random.randint(1, 8)
                    self._wait_for_crawl(commands, lambda goal=goal: len(origin.answered) >= goal)
                    if self._strike_crawl(kind, commands, random):
                        return
            raise StuckError(f"The fault '{kind.name}' finds nothing to hit.")

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            [*pool.map(play, deck, [self.new_random() for _ in deck])]

    def harass_ending(self, commands: list[Command], urls: set[str]) -> None:
        """Strikes once the last URL is fetched, while the crawl makes its last commits."""
        random, origin = self.new_random(), self._stage.origin
        kinds = [kind for kind in self._kinds if kind.target != "origin"]
        self._wait_for_crawl(commands, lambda: urls <= origin.answered)
        for kind in random.choices(kinds, [kind.in_crawl for kind in kinds], k=_AT_THE_END):
            time.sleep(random.uniform(0, 0.2))
            with self._targets[kind.target]:
                self._strike_crawl(kind, commands, random)

    def harass_job(self, command: Command, random: Random) -> None:
        """Strikes a job just after it has done something, and so not while Python is starting."""
        kinds = [kind for kind in self._kinds if kind.in_job]
        count = 1 if self._short else 4
        for kind in random.choices(kinds, [kind.in_job for kind in kinds], k=count):
            self._wait_for_steps(command, random.randint(1, 12 if self._stage.bucket else 4))
            if command.is_over:
                return
            with self._targets[kind.target]:
                self._strike(kind, command.name, command.run, random)

    def _wait_for_steps(self, command: Command, steps: int) -> None:
        for _ in range(steps):
            last = self._stage.activity()
            within(PATIENCE, lambda last=last: command.is_over or self._stage.activity() != last)
