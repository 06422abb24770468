"""Injects faults into crawls and jobs, and checks the archives. It needs Linux and Redis."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from itertools import cycle
from pathlib import Path

from benchmarks.faults.injectors import KINDS
from benchmarks.faults.round import play_round
from benchmarks.faults.stage import Results
from tests.support.environment import isolate

# Whether a round has Redis, and whether it has S3.
_SETUPS = {
    "redis-s3": (True, True),
    "sqlite-folder": (False, False),
    "redis-folder": (True, False),
    "sqlite-s3": (False, True),
}
_USUAL_HITS = 80  # a little under those of an average round


def soak(options: argparse.Namespace, folder: Path) -> Results:
    """Plays rounds until enough faults have hit, or one has found a problem."""
    total, setups = Results(), enumerate(cycle(options.setups), 1)
    playing: dict[Future[Results], str] = {}

    def needs_more() -> bool:
        expected = total.hits.total() + _USUAL_HITS * len(playing)
        return expected < options.faults and (options.keep_going or not total.problems)

    # A process for each round, since the address of S3 is in the environment.
    with ProcessPoolExecutor(options.parallel, max_tasks_per_child=1) as pool:
        while playing or needs_more():
            while len(playing) < options.parallel and needs_more():
                number, setup = next(setups)
                name, seed = f"{number}-{setup}", f"{options.seed} {number}"
                arguments = folder / name, seed, *_SETUPS[setup], options.short
                playing[pool.submit(play_round, *arguments)] = name
            for future in wait(playing, return_when=FIRST_COMPLETED).done:
                name, results = playing.pop(future), future.result()
                print(f"Round {name}: {results.hits.total()} faults", file=sys.stderr)
                for problem in results.problems:
                    print(f"  {problem}", file=sys.stderr)
                if not results.problems:
                    shutil.rmtree(folder / name)
                total.add(results)
    return total


def report(results: Results, seconds: float) -> None:
    """Prints the faults by kind and by command, and what the archives held."""
    print("| Fault | In crawls | In jobs | All |\n|---|---|---|---|")
    by_kind, by_command = Counter(), Counter()
    for (kind, command), count in results.hits.items():
        by_kind[kind] += count
        by_command[command] += count
    for kind in KINDS:
        in_crawls, in_all = results.hits[kind.name, "crawl"], by_kind[kind.name]
        print(f"| {kind.name} | {in_crawls} | {in_all - in_crawls} | {in_all} |")
    print(f"\n{by_kind.total():,} faults hit in {seconds:.0f} s, and {results.misses} missed.")
    for title, counts in [
        ("Faults by command", by_command),
        ("Totals", results.totals),
        ("Commands that failed, and were run again", results.exits),
    ]:
        print(f"\n{title}:")
        for name, count in counts.most_common():
            print(f"{count:>8,}  {name}")
    print(f"\nProblems: {len(results.problems)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="the least that must hit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parallel", type=int, default=3, help="rounds at a time")
    parser.add_argument("--setups", nargs="+", choices=_SETUPS, default=[*_SETUPS])
    parser.add_argument("--short", action="store_true", help="rounds of about 15 faults")
    parser.add_argument("--keep-going", action="store_true", help="start rounds after a problem")
    options = parser.parse_args()
    isolate()
    folder, start = Path(tempfile.mkdtemp(prefix="archiver-faults-")), time.monotonic()
    results = soak(options, folder)
    report(results, time.monotonic() - start)
    if results.problems:
        sys.exit(f"The archives and logs of the rounds that failed are in {folder}")
    folder.rmdir()


if __name__ == "__main__":
    main()
