"""Results go to stdout and notes to stderr. Captured text is always printed as text."""

import io
import json
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from archiver.display import printable
from archiver.files import STDOUT, naming
from archiver.times import iso


def _print(line: str) -> None:
    with naming(STDOUT):
        print(line)


def say(line: str = "") -> None:
    """Prints one line of a command's result."""
    _print(printable(line))


def say_marked(line: str, spans: Iterable[tuple[int, int]], indent: str = "") -> None:
    """As `say`. On a terminal, these parts of the line are bold."""
    bold, plain = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    shown, at = indent, 0
    for start, end in spans:
        shown += printable(line[at:start]) + bold + printable(line[start:end]) + plain
        at = end
    _print(shown + printable(line[at:]))


def note(line: str) -> None:
    """Prints a line that is no part of the result, such as progress or a warning."""
    print(printable(line), file=sys.stderr, flush=True)


def say_json(value: Any) -> None:
    """Prints a result as one line of JSON, with times in ISO 8601."""
    _print(json.dumps(value, default=lambda v: iso(v) if isinstance(v, datetime) else str(v)))


def say_table(heading: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Prints each row on one line, however long. A heading that starts with > aligns right."""
    from rich.console import Console  # slow to load, and most commands print no table
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in heading:
        table.add_column(Text(name.lstrip(">")), justify="right" if name[:1] == ">" else "left")
    for row in rows:
        cells = (f"{value:,}" if type(value) is int else str(value) for value in row)
        table.add_row(*(Text(printable(cell)) for cell in cells))  # Text is never read as markup
    page = io.StringIO()
    Console(file=page, width=sys.maxsize, height=1, color_system=None).print(table)
    for line in page.getvalue().splitlines():
        _print((indent + line).rstrip())


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).split("\n"):
            note(line)


def show_warnings(scrapy: Mapping[str, str]) -> None:
    """Prints logged warnings as notes, unless Scrapy's own log was asked for, which has them."""
    if "LOG_LEVEL" not in scrapy:
        logging.getLogger().addHandler(_Warnings(logging.WARNING))
