"""What must hold of an archive. Each check gives a line for every breach that it finds."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from warcio import ArchiveIterator

from archiver import Capture, Reader
from benchmarks.faults.origin import ERROR_PAGE

# For each crawl, the body of each URL. An import stands here under its collection's name.
Served = Mapping[str, Mapping[str, bytes]]
IMPORTED = "imported"


def _source(row: Capture) -> str:
    return IMPORTED if row.collection == IMPORTED else row.crawl


def lost_urls(rows: Iterable[Capture], served: Served) -> Iterator[str]:
    """Every crawl must have a whole capture of every URL."""
    whole = (row for row in rows if row.status in (200, 304) and not row.truncated)
    held = {(_source(row), row.url) for row in whole}
    for source, bodies in served.items():
        for url in bodies:
            if (source, url) not in held:
                yield f"Lost URL: {url} of {source}"


def lost_rows(rows: Iterable[Capture], earlier: Iterable[Capture]) -> Iterator[str]:
    """A capture that was once listed must stay, even if its URL has another."""
    held = {row.record_id for row in rows}
    for row in earlier:
        if row.record_id not in held:
            yield f"Lost row: {row.url} in {row.object}"


def doubled_rows(rows: Collection[Capture]) -> Iterator[str]:
    """A record has one row. A crawl may fetch a URL twice, but an import may not add it twice."""
    names = [row.record_id for row in rows]
    names += [row.url for row in rows if row.collection == IMPORTED]
    for name, count in Counter(names).items():
        if count > 1:
            yield f"Doubled row: {name}"


def dangling_revisits(rows: Collection[Capture]) -> Iterator[str]:
    """A revisit must name a whole response that has its digest."""
    whole = {(r.record_id, r.digest) for r in rows if r.type == "response" and not r.truncated}
    for row in rows:
        if row.type == "revisit" and (row.refers_to, row.digest) not in whole:
            yield f"Dangling revisit: {row.url} in {row.object}"


def wrong_texts(reader: Reader, rows: Iterable[Capture]) -> Iterator[str]:
    """After `extract`, each distinct page must have one row of text."""
    counts = Counter(reader.sql("SELECT digest FROM text")["digest"].to_pylist())
    for row in rows:
        is_page = row.mime == "text/html" and row.type == "response" and not row.truncated
        if is_page and counts[row.digest] != 1:
            yield f"Wrong text: {row.url} has {counts[row.digest]} rows"


def wrong_payloads(export: Path, rows: Iterable[Capture], served: Served) -> Iterator[str]:
    """In an export of everything, as warcio reads it, each capture must be what was served."""
    payloads: dict[str, bytes | None] = {}
    with export.open("rb") as file:
        for record in ArchiveIterator(file):
            fields = record.rec_headers
            if record.rec_type == "response":
                payloads[fields["WARC-Record-ID"]] = record.raw_stream.read()
            elif record.rec_type == "revisit":  # an export puts the originals first
                payloads[fields["WARC-Record-ID"]] = payloads.get(fields["WARC-Refers-To"])
    for row in rows:
        payload = payloads.get(row.record_id)
        sent = served[_source(row)].get(row.url) if row.status in (200, 304) else ERROR_PAGE
        if payload is None or sent is None:
            is_right = False
        elif row.truncated:
            is_right = sent.startswith(payload)
        else:
            is_right = payload == sent and row.digest == digest_of(sent)
        if not is_right:
            yield f"Wrong payload: {row.url} of {_source(row)} in {row.object}"


def unapproved_restores(
    sent: Iterable[str], allowed: Collection[str], charged: Collection[str]
) -> Iterator[str]:
    """A restore must be for an export within its budget, and be in the ledger by then."""
    for key in sent:
        if key not in allowed:
            yield f"Unapproved restore: no export within its budget needs {key}"
        elif key not in charged:
            yield f"Unapproved restore: the ledger lacks {key}"


def digest_of(payload: bytes) -> str:
    """As the catalog writes it."""
    return f"sha256:{hashlib.sha256(payload).hexdigest()}"
