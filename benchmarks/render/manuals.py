"""`auto` against `always`, on manuals whose scripts add next to nothing."""

import sys

from archiver import open_archive
from archiver.capture import HTML
from benchmarks import harness
from benchmarks.render.watching import watch


def run(names: list[str], depth: int | None) -> int:
    """Gives the number of URLs that `always` has and `auto` lacks."""
    limit = [] if depth is None else ["--max-depth", depth]
    urls, runs = {}, {}
    print("| `--render` | URLs | Pages | Rendered | Time (s) | CPU (s) |\n" + "|---" * 6 + "|")
    with harness.documentation(names) as (_, seeds):
        for mode in ("never", "auto", "always"):
            with harness.scratch() as folder:
                run = runs[mode] = watch(
                    harness.fast_crawl(seeds, "--render", mode, *limit), folder
                )
                captures = [*open_archive(folder / "archive").captures()]
            urls[mode] = {capture.url for capture in captures}
            pages = {c.url for c in captures if c.mime in HTML and c.status == 200}
            rendered = len({c.url for c in captures if c.rendered} & pages)  # not error pages
            print(
                f"| `{mode}` | {len(urls[mode]):,} | {len(pages):,} "
                f"| {rendered:,} ({rendered / len(pages):.1%}) "
                f"| {run.seconds:,.1f} | {run.cpu:,.1f} |",
                flush=True,
            )
    missed = sorted(urls["always"] - urls["auto"])
    for url in missed:
        print(f"`auto` missed {url}", file=sys.stderr)
    auto, always = runs["auto"], runs["always"]
    print(
        f"\n`always` found {len(urls['always'] - urls['never'])} URLs that `never` did not, and "
        f"`auto` missed {len(missed)}. `auto` is {always.seconds / auto.seconds:.1f} times as "
        f"fast, and {always.cpu / auto.cpu:.1f} times by CPU.\n"
    )
    return len(missed)
