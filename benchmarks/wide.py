"""One worker with default settings on many domains that answer after 100 ms."""

import argparse

from benchmarks.harness import ARCHIVER, measure, scratch, spread
from benchmarks.synthetic import domain, steady_rate, synthetic_web


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15, help="the length of the window")
    parser.add_argument("--only", nargs="+", default=["2000-http", "2000-https", "200-http"])
    options = parser.parse_args()
    print("| Domains | Scheme | Responses a second | From the first response | Memory (MB) |")
    for case in options.only:
        count, scheme = int(case.partition("-")[0]), case.partition("-")[2]
        # The first seconds go to connections and robots.txt, and over TLS to handshakes.
        skip = 10 if scheme == "https" else 4
        steady, whole, memory = [], [], []
        with synthetic_web(0.1, count * (scheme == "https")) as (server, port, authority):
            for _ in range(options.runs):
                with scratch() as folder:
                    seeds = (f"{scheme}://{domain(n)}:{port}/0.html\n" for n in range(count))
                    (folder / "seeds.txt").write_text("".join(seeds))
                    command = [
                        ARCHIVER,
                        "crawl",
                        "--seeds",
                        "seeds.txt",
                        "--resolve",
                        "*=127.0.0.1",
                    ]
                    command += ["-s", f"ARCHIVER_CA_FILE={authority}"] * (scheme == "https")
                    run = measure(command, folder, stop_after=skip + options.seconds + 3)
                    times = server.take_times()
                steady.append(steady_rate(times, skip, options.seconds))
                whole.append(steady_rate(times, 0, skip + options.seconds))
                memory.append(run.memory / 1e6)
        print(f"| {count:,} | {scheme} | {spread(steady)} | {spread(whole)} | {max(memory):.0f} |")


if __name__ == "__main__":
    main()
