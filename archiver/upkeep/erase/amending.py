"""Changes the records of a capture that stays, as a `Change` says. Every other byte is kept."""

import re
from dataclasses import replace

from archiver.archive.core import Archive
from archiver.archive.payloads import Payloads
from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.exchange import Body
from archiver.times import iso
from archiver.upkeep.erase.dependants import Change
from archiver.warc.describe import describe
from archiver.warc.digests import sha256_label
from archiver.warc.reader import parse_fields
from archiver.warc.record import NOT_MODIFIED, Record
from archiver.warc.rendering import CAUSED_BY, rendering_among
from archiver.web.head import END_OF_HEAD, Head

WAS_REVISIT = "Archiver-Was-Revisit"
_FIELD = re.compile(rb"[^\n]*\n(?:[ \t][^\n]*\n)*")  # with its continuation lines
_FRAMING = ("content-encoding", "transfer-encoding")
_OF_A_REVISIT = (
    *("WARC-Profile", "WARC-Refers-To", "WARC-Refers-To-Target-URI", "WARC-Refers-To-Date"),
    *("Archiver-Payload-Length", "Archiver-Payload-Type"),
)


def _edited(record: Record, fields: dict[str, str | None], block: Body | None = None) -> Record:
    """The record with these fields set or, for None, removed, and perhaps with another block."""
    if block is not None:
        digest = sha256_label(block.chunks())
        fields = fields | {"WARC-Block-Digest": digest, "Content-Length": str(block.size)}
    names = {name.lower().encode() for name in fields}
    kept = [
        line
        for line in _FIELD.findall(record.header)
        if line.strip() and line.partition(b":")[0].strip().lower() not in names
    ]
    added = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    header = b"".join([*kept, added.encode(errors="replace"), b"\r\n"])
    return Record(header, parse_fields(header), record.block if block is None else block)


def _head_bytes(revisit: Record, shown: Head | None, stored: Head | None) -> bytes:
    """The head that readers were given, and that tells how the original's bytes are coded."""
    if shown is None or shown.implied:
        return b""
    coding = [pair for pair in (stored.fields if stored else ()) if pair[0].lower() in _FRAMING]
    fields = shown.fields
    if any(shown.get_all(name) != (stored.get_all(name) if stored else []) for name in _FRAMING):
        fields = [(f"X-Crawler-{n}" if n.lower() in _FRAMING else n, v) for n, v in fields] + coding
    own, size = revisit.split()
    raw = revisit.block.part(0, size)
    if own == replace(shown, fields=fields) and END_OF_HEAD.search(raw[-3:]):
        return raw
    lines = [f"{shown.version} {shown.status} {shown.reason}", *(f"{n}: {v}" for n, v in fields)]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


class Amender:
    """Methods raise MissingError, ColdError or DamageError."""

    def __init__(self, archive: Archive) -> None:
        self._payloads = Payloads(archive)

    def amend(self, change: Change, records: list[Record]) -> tuple[Capture, list[Record]]:
        """The capture's new row, without its new place, and its new records."""
        row, records = replace(change.row), [*records]
        at = next(n for n, record in enumerate(records) if record.answers_to(row.record_id))
        main = records[at]
        if change.payload_from:
            main = self._made_whole(row, main, change.payload_from)
        if change.original:
            main = _pointed_at(row, main, change.original, change.digest)
        if change.drops_cause:
            main, row.caused_by = _edited(main, {CAUSED_BY: None}), None
        if not main.answers_to(row.record_id):  # the row knows it by a hash of its old bytes
            main = _edited(main, {"WARC-Record-ID": row.record_id})
        records[at] = main
        if change.rendering_from:
            self._fill_rendering(row, records, change.rendering_from)
        return row, records

    def _made_whole(self, row: Capture, revisit: Record, original: Capture) -> Record:
        # Another collection may be private, so its head gives only what the bytes are.
        payload = self._payloads.open(row, [original], lambda o: o.collection == row.collection)
        stored, shown = payload.record, self._payloads.head(payload)
        if not stored.answers_to(original.record_id):
            raise DamageError(original.object, original.offset, "an original cannot be read")
        head, block = _head_bytes(revisit, shown, stored.split()[0]), Body()
        block.write(head)
        for chunk in stored.payload():
            block.write(chunk)
        kind = "application/http; msgtype=response" if head else stored.fields.get("content-type")
        fields: dict[str, str | None] = dict.fromkeys(_OF_A_REVISIT)
        fields |= {
            "WARC-Type": "response" if head else stored.type,
            "Content-Type": kind,
            "WARC-Payload-Digest": original.digest,
            "WARC-Truncated": original.truncated,
            WAS_REVISIT: revisit.fields.get("warc-profile", NOT_MODIFIED).rpartition("/")[2],
        }
        whole = _edited(revisit, fields, block)
        if sha256_label(whole.payload()) != sha256_label(stored.payload()):
            raise DamageError(row.object, row.offset, "a revisit's head does not fit its original")
        new = describe(whole.fields, whole.split()[0], original.size)
        for name in ("type", "status", "digest", "size", "truncated", "etag", "last_modified"):
            setattr(row, name, getattr(new, name))
        row.mime, row.location = new.mime if head else original.mime, new.location
        row.refers_to = row.refers_to_url = row.refers_to_time = None
        return whole

    def _fill_rendering(self, row: Capture, records: list[Record], holder: Capture) -> None:
        whole = rendering_among(self._payloads.records.whole_exchange(holder))
        places = [n for n, record in enumerate(records) if rendering_among([record])]
        if whole is None or whole.refers_to or whole.digest != row.rendered_digest or not places:
            raise DamageError(holder.object, holder.offset, "the rendering is not there")
        records[places[0]] = _edited(records[places[0]], {}, Body.of(whole.data))
        row.rendering_refers_to = None


def _pointed_at(row: Capture, revisit: Record, original: Capture, digest: str | None) -> Record:
    fields = {
        "WARC-Refers-To": original.record_id,
        "WARC-Refers-To-Target-URI": original.url,
        "WARC-Refers-To-Date": iso(original.time),
        "WARC-Payload-Digest": digest,
    }
    if revisit.type != "revisit":  # another tool's 304 response
        fields |= {"WARC-Type": "revisit", "WARC-Profile": NOT_MODIFIED}
    row.type, row.digest, row.refers_to = "revisit", digest, original.record_id
    row.refers_to_url, row.refers_to_time = original.url, original.time
    return _edited(revisit, fields)
