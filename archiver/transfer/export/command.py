"""The export command that readers print in place of starting a restore."""

import shlex

from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.times import timestamp

_OUTPUT = ("-o", "restored.warc.gz")


def query_of(capture: Capture) -> Query:
    """What `export_command` selects: the capture's URL in the capture's second."""
    first, last = (capture.time.replace(microsecond=part) for part in (0, 999_999))
    return Query(capture.url, start=first, end=last)


def export_command(location: str, capture: Capture) -> str:
    """A shell command that restores what this capture needs."""
    second = timestamp(capture.time)
    filters = (capture.url, "--from", second, "--to", second)
    return shlex.join(["archiver", "export", *filters, "--archive", location, *_OUTPUT])
