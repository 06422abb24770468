"""Results go to stdout and notes to stderr. Captured text is always printed as text."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from archiver.display import printable
from archiver.times import iso


def say(line: str = "") -> None:
    print(printable(line))


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value, default=lambda v: iso(v) if isinstance(v, datetime) else str(v)))


def say_table(heading: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """A heading that starts with > puts its column to the right."""
    cells = [[name.lstrip(">") for name in heading]]
    cells += [[printable(f"{c:,}" if type(c) is int else str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(width) if name.startswith(">") else cell.ljust(width)
            for cell, width, name in zip(row, widths, heading, strict=True)
        )
        print((indent + "  ".join(padded)).rstrip())


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).split("\n"):
            note(line)


def show_warnings(scrapy: Mapping[str, str]) -> None:
    """Unless Scrapy's own log was asked for, which has them too."""
    if "LOG_LEVEL" not in scrapy:
        logging.getLogger().addHandler(_Warnings(logging.WARNING))
