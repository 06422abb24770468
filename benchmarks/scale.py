"""One worker's rate and memory with a short queue and with a long one, at --delay 0."""

import argparse
import multiprocessing
from pathlib import Path

from benchmarks.harness import ARCHIVER, measure, scratch, spread
from benchmarks.synthetic import domain, steady_rate, synthetic_web

SKIP = 3


def fill(folder: Path, port: int, urls: int, domains: int) -> None:
    """Leaves an interrupted crawl whose queue is as long as asked."""
    from archiver.config.load import load
    from archiver.frontier.plan import Order
    from archiver.frontier.start import start_crawl
    from archiver.frontier.target import Target, link_for
    from archiver.policy.overrides import Overrides
    from archiver.web.links import Kind

    given = {"archive": f"{folder}/archive", "delay": 0, "resolve": {"*": "127.0.0.1"}}
    seeds = [f"http://{domain(n)}:{port}/0.html" for n in range(domains)]
    start, none = start_crawl(Order(load(given), tuple(seeds)), {}), Overrides(())
    assert start.admission is not None
    for at in range(0, domains, 100):
        links = [
            link_for(Target(seed.replace("/0.", f"/{page}."), Kind.PAGE, 1, seed), none)
            for seed in seeds[at : at + 100]
            for page in range(1, urls // domains)
        ]
        start.state.seed(start.admission.plan.key, links, [], False)
    start.state.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15, help="0 crawls the whole queue")
    cases = ["100000/1000", "1000000/1000", "1000000/100000"]
    parser.add_argument("--only", nargs="+", default=cases, metavar="URLS/DOMAINS")
    options = parser.parse_args()
    found: dict[str, list[tuple[float, float]]] = {case: [] for case in options.only}
    with synthetic_web(linked=False) as (server, port, _):
        for case in options.only * options.runs:
            with scratch() as folder:
                # In another process, since a child's peak memory starts from its parent's.
                sizes = map(int, case.split("/"))
                filler = multiprocessing.Process(target=fill, args=(folder, port, *sizes))
                filler.start()
                filler.join()
                stop = options.seconds and SKIP + options.seconds + 3
                run = measure([ARCHIVER, "crawl"], folder, stop_after=stop)
                times = server.take_times()
            rate = steady_rate(times, SKIP, options.seconds) if stop else len(times) / run.seconds
            found[case].append((rate, run.memory / 1e6))
    print("| URLs | Domains | Responses a second | Memory (MB) |")
    for case, runs in found.items():
        urls, domains = map(int, case.split("/"))
        rates, memory = zip(*runs, strict=True)
        print(f"| {urls:,} | {domains:,} | {spread(rates)} | {max(memory):.0f} |")


if __name__ == "__main__":
    main()
