"""Runs the product with its calendar moved, so that weeks of daily work take minutes.

`python -m benchmarks.other_day DAYS crawl ...` is `archiver crawl ...`, so many days from now.
"""

import sys
from datetime import datetime, timedelta, tzinfo
from importlib import import_module

from archiver.cli.main import main


def move_calendar(days: int) -> None:
    """Captures and new objects are dated `days` from now. Timers and file times stay true."""

    class Moved(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> datetime:  # type: ignore[override]
            return datetime.now(tz) + timedelta(days=days)

    for module in ("archiver.times", "archiver.net.http"):
        vars(import_module(module))["datetime"] = Moved


if __name__ == "__main__":
    move_calendar(int(sys.argv.pop(1)))
    main()
