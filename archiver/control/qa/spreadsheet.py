"""A quality report as rows for a spreadsheet, in which no captured text is a formula."""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from archiver.control.qa.findings import Finding
from archiver.control.qa.seeds import SeedReport
from archiver.display import printable

# In some languages a spreadsheet begins a new cell at each semicolon.
_FORMULA = re.compile(r"""(^|;)([\s"]*[=+@-])""")
_NUMBERS = ("pages", "bytes", "pages_before", "bytes_before")
_COLUMNS = (
    "finding",
    "url",
    "detail",
    "found_on",
    "redirected_to",
    "limit",
    *_NUMBERS,
    "description",
)


def seed_facts(seed: SeedReport) -> dict[str, Any]:
    """What a seed gave, by the names in JSON and CSV."""
    names = ("url", "reached", "status", "redirected_to", "problem", "limit", "description")
    before = {f"{name}_before": getattr(seed.before, name, None) for name in ("pages", "bytes")}
    return {name: getattr(seed, name) for name in names} | asdict(seed.now) | before


class Spreadsheet:
    """It gives `write_row` the headings at once, and then each row as it is added."""

    def __init__(self, write_row: Callable[[Iterable[object]], object]) -> None:
        self._write_row = write_row
        write_row(_COLUMNS)

    def add_finding(self, finding: Finding) -> None:
        """A sink for `check_crawl`."""
        kind, url, detail, pages = finding
        self._add({"finding": kind, "url": url, "detail": detail, "found_on": " ".join(pages)})

    def add_seeds(self, seeds: Iterable[SeedReport]) -> None:
        """A row for each."""
        for seed in seeds:
            detail = "reached" if seed.reached else f"not reached: {seed.problem or 'not tried'}"
            description = "; ".join(f"{name}: {text}" for name, text in seed.description.items())
            own = {"finding": "seed", "detail": detail, "description": description}
            self._add(seed_facts(seed) | own)

    def _add(self, values: dict[str, Any]) -> None:
        self._write_row(_cell(values.get(name)) for name in _COLUMNS)


def _cell(value: object) -> object:
    """A spreadsheet takes a cell that begins with an apostrophe for text, whatever follows."""
    if not isinstance(value, str):
        return value
    return _FORMULA.sub(r"\1'\2", printable(value))
