"""`/cdx` and `/timemap`: the index of captures, as pywb's CDX API gives it."""

import heapq
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.lookup import LAST
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.cdx import cdx_fields, cdxj_line
from archiver.errors import HiddenError, MissingError, UsageError
from archiver.patterns import Pattern
from archiver.server.context import rest_of, shared, url_asked_for, url_named
from archiver.server.protocols import memento
from archiver.times import parse_time
from archiver.web.surt_key import keys_with_method, surt_of

MAX_LINES = 100_000
_FIELDS = ("urlkey", "timestamp", "url", "mime", "status", "digest", "length", "offset", "filename")
_ALIASES = {"original": "url", "mimetype": "mime", "statuscode": "status"}
_OUTPUTS = ("cdxj", "json", "text", "link")
_FILTER = re.compile(r"(!?)([=~]?)(?:([a-z]+):)?(.*)", re.S)


def key_ranges(url: str, match_type: str) -> list[tuple[str, str]]:
    """The ranges of SURTs, each without its end, that a URL covers under a `matchType`."""
    key = surt_of(url)
    host = key.partition(")")[0]
    if match_type == "exact":
        return [(key, key + "\0")]
    if match_type == "prefix":
        # A key has no closing slash or question mark, but a prefix with one is narrower.
        if url[-1] in "/?" and not key.endswith(url[-1]):
            key += url[-1]
        return [(key, key + LAST)]
    if match_type == "host":
        return [(f"{host})", f"{host}){LAST}")]
    if match_type == "domain":  # the host, those below it, and its other ports
        return [(host + mark, host + mark + LAST) for mark in "),:"]
    raise UsageError("matchType must be exact, prefix, host or domain.")


def _target(request: Request, text: str, match_type: str | None) -> tuple[str, str]:
    if not match_type and text.startswith("*."):
        return url_named(text[2:]), "domain"
    if not match_type and text.endswith("*"):
        return url_named(text[:-1]), "prefix"
    return url_asked_for(request, text), match_type or "exact"


def _field(name: str) -> str:
    if (name := _ALIASES.get(name, name)) not in _FIELDS:
        raise UsageError(f"There is no field {name!r}: choose from {', '.join(_FIELDS)}.")
    return name


def _matcher(kind: str, wanted: str) -> Callable[[str], bool]:
    if kind == "=":
        return lambda value: value == wanted
    if kind == "":
        return lambda value: wanted in value
    try:
        return Pattern(wanted).match
    except ValueError as error:
        raise UsageError(f"The filter {wanted!r} is no regular expression ({error}).") from None


def _filter(text: str) -> Callable[[Capture], bool]:
    """`field:text` holds it, `=field:text` equals it, `~field:pattern` matches; `!` negates."""
    match = _FILTER.fullmatch(text)
    assert match is not None  # every part of it is optional
    negated, kind, name, wanted = match.groups()
    name = name and _field(name)
    matches = _matcher(kind, wanted)

    def passes(row: Capture) -> bool:
        fields = cdx_fields(row)
        value = fields.get(name, "-") if name else cdxj_line(fields)
        return matches(value) != bool(negated)

    return passes


def _limit(text: str | None) -> int:
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise UsageError("limit must be a whole number.")
    return min(int(text or MAX_LINES), MAX_LINES)


def _or_other_methods(
    reader: ArchiveReader, url: str, rows: Iterator[Capture], reverse: bool
) -> Iterator[Capture]:
    """The rows or, if there are none, the URL's POSTs. pywb asks for those by the URL alone."""
    if first := next(rows, None):
        return chain([first], rows)
    others = reader.between(*keys_with_method(url), reverse=reverse)
    return (row for row in others if row.url == url)


def _find(reader: ArchiveReader, url: str, match_type: str, query: QueryParams) -> list[Capture]:
    limit, tests = _limit(query.get("limit")), [*map(_filter, query.getlist("filter"))]
    if query.get("from"):
        start = parse_time(query["from"])
        tests.append(lambda row: row.time >= start)
    if query.get("to"):
        end = parse_time(query["to"], end=True)
        tests.append(lambda row: row.time <= end)
    closest = query.get("closest")
    reverse = query.get("sort") == "reverse" or query.get("reverse") in ("1", "true")
    reverse = reverse or closest == "now"  # pywb's word for the newest
    spans = sorted(key_ranges(url, match_type), reverse=reverse)
    rows: Iterator[Capture] = chain.from_iterable(
        reader.between(low, high, reverse=reverse) for low, high in spans
    )
    if match_type == "exact":
        rows = _or_other_methods(reader, url, rows, reverse)
    rows = (row for row in rows if all(test(row) for test in tests))
    if not closest or closest == "now":
        return [*islice(rows, limit)]
    at = memento.moment(closest)

    def distance(row: Capture) -> tuple[object, ...]:
        return abs(row.time.replace(microsecond=0) - at), row.url != url, -row.time.microsecond

    return heapq.nsmallest(limit, rows, key=distance)


def _text(rows: Iterable[Capture], output: str, names: list[str]) -> Iterator[str]:
    for row in rows:
        fields = cdx_fields(row)
        if output == "text":
            yield " ".join(fields.get(name, "-") for name in names) + "\n"
            continue
        fields = {name: fields[name] for name in names if name in fields}
        yield json.dumps(fields) + "\n" if output == "json" else cdxj_line(fields)


def _answer(request: Request, url: str, rows: list[Capture], output: str, fl: str) -> Response:
    if output not in _OUTPUTS:
        raise UsageError(f"The output must be one of {', '.join(_OUTPUTS)}.")
    if output == "link":
        return memento.timemap(request, url, rows)
    names = [_field(name.strip()) for name in fl.split(",")] if fl else [*_FIELDS]
    media_type = {"json": "text/x-ndjson", "cdxj": "text/x-cdxj"}.get(output, "text/plain")
    return Response("".join(_text(rows, output, names)), media_type=media_type)


def cdx(request: Request) -> Response:
    """The index lines of the visible captures that the parameters choose."""
    query = request.query_params
    url, match_type = _target(request, query.get("url", ""), query.get("matchType"))
    rows = _find(shared(request).reader, url, match_type, query)
    fl = query.get("fl") or query.get("fields", "")
    return _answer(request, url, rows, query.get("output") or "cdxj", fl)


def timemap(request: Request) -> Response:
    """All captures of one URL, as links or as index lines."""
    output, _, rest = (whole := rest_of(request, "/timemap/")).partition("/")
    output, text = (output, rest) if output in _OUTPUTS else ("link", whole)
    url = url_asked_for(request, text)
    try:
        rows = shared(request).reader.history(url)
    except HiddenError:  # as `/cdx` does, it tells a program only that there is nothing
        rows = []
    if not rows:
        raise MissingError(f"There is no capture of {url}")
    return _answer(request, url, rows, output, "")
