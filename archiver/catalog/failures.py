"""Tells apart the ways in which deltalake fails: an outage, a refusal, and a broken table.

Its exception types do not say which (a failed upload is "Failed to parse parquet"), so its messages
are read. A table counts as broken only when a file of it is missing, cut or cannot be parsed.
"""

import os
import re

from deltalake.exceptions import DeltaError

from archiver.errors import OutageError, StoreError
from archiver.store.retry import may_pass

_BACKTRACE = re.compile(r"\n\s+0: .*", re.S)
_NEXT_CAUSE = re.compile(r"\s*(?:\x1b\[\d+m)?↳(?:\x1b\[\d+m)?\s*")
_WRAPPERS = re.compile(r"^(?:(?:External|Kernel|Arrow|Parquet|Parquet argument) error(?::| ->) )+")
_REQUEST = re.compile(r"Error performing ([A-Z]+) (\S+)")
_STATUS = re.compile(r"status code: (\d{3}) ([A-Za-z ]*)")
_OS_ERROR = re.compile(r"(?:\(os error |Os \{ code: )(\d+)")  # the second is a panic's spelling
_NO_REPLY = re.compile("HTTP error|Generic S3 error")
_CUT = re.compile("Out of range of file|Requested range was invalid|unexpected range|Requested \\d")
_MISSING = re.compile("Object at location .* not found")
_UNREADABLE = re.compile("Parquet (argument )?error|Json error|Kernel error|Invalid JSON")
_BAD_PATH = re.compile('invalid path: Error parsing Path ".*day=')
_PANIC = re.compile("task \\d+ panicked")


class BrokenTableError(StoreError):
    """A file of a table is missing, cut or cannot be parsed."""


class QueryError(StoreError):
    """deltalake failed, and neither the store nor the table's files are to blame."""

    cause = ""  # in its own words


def is_from_deltalake(error: BaseException) -> bool:
    """It raises plain Exception and OSError for many of its failures, and lets panics out."""
    if type(error).__name__ == "PanicException":
        return True
    if isinstance(error, OSError) and error.errno is not None:
        return False  # Python's own
    return isinstance(error, DeltaError | OSError) or type(error) is Exception


def _plain(error: BaseException) -> str:
    """The message on one line, without Rust's backtrace and deltalake's colours."""
    text = _NEXT_CAUSE.sub(": ", _BACKTRACE.sub("", str(error)))
    return " ".join(text.split())


def _tag(name: str, text: str) -> str:
    found = re.search(f"<{name}>(.*?)</{name}>", text)
    return found[1] if found else ""


def explain(error: BaseException, name: str, location: str) -> StoreError:
    """This product's error for a failure of deltalake on the table of this name."""
    text, table = _plain(error), f"The {name} of {location}"
    request = _REQUEST.search(text)
    doing = f"{request[1]} {request[2].partition('?')[0]}" if request else "a request"
    if status := _STATUS.search(text):
        code = _tag("Code", text)
        said = f"{code or status[1]}: {_tag('Message', text) or status[2].strip()}"
        if may_pass(int(status[1]), code):
            return OutageError(f"{table} is out of reach: {doing} failed ({said})")
        is_missing = status[1] == "404" and code != "NoSuchBucket" and doing.startswith("GET")
        if is_missing or status[1] == "416":
            return broken(name, location, f"{doing} failed ({said})")
        return StoreError(f"{table} cannot be used: S3 refused {doing} ({said})")
    if "invalid peer certificate" in text:
        return StoreError(f"{table} cannot be used: S3's certificate is not trusted ({text})")
    if _CUT.search(text):
        return broken(name, location, _WRAPPERS.sub("", text))
    if _NO_REPLY.search(text):
        return OutageError(f"{table} is out of reach: {doing} failed ({text.split(': ')[-1]})")
    if missing := _MISSING.search(text):
        return broken(name, location, missing[0])
    if number := _OS_ERROR.search(text):
        return StoreError(f"{table} cannot be used: {os.strerror(int(number[1]))}")
    if _BAD_PATH.search(text):
        return broken(name, location, "its log names a file that cannot exist")
    if _PANIC.search(text) or not isinstance(error, Exception):
        return broken(name, location, "a file of it cannot be parsed")
    if _UNREADABLE.search(text):
        return broken(name, location, _WRAPPERS.sub("", text))
    other = QueryError(f"{table} failed: {text}")
    other.cause = text
    return other


def broken(name: str, location: str, cause: str) -> BrokenTableError:
    """The error for a broken table, with the way to mend it."""
    remedies = {
        "catalog": "`archiver reindex` rebuilds it",
        **{
            table: f"Delete {table}/, and `archiver extract` writes it again"
            for table in ("text", "links", "opt_outs")
        },
    }
    message = f"The {name} of {location} is damaged: {cause.rstrip('.')}"
    if name in remedies:
        message += f". {remedies[name]}"
    return BrokenTableError(message)
