"""Rows for records that other tools wrote, whose ids and digests may be absent or wrong."""

from archiver.capture import CAPTURE_TYPES, Capture
from archiver.warc.describe import describe_group, main_record
from archiver.warc.digests import payload_matches, sha256_label
from archiver.warc.payload import dechunked
from archiver.warc.record import Record

IMPORTED_FROM = "imported-from"
COLLECTION = "isPartOf"
ID_ENDING = "-import"  # of the segments that `import` writes


def is_own(record: Record) -> bool:
    """Whether this product's crawler wrote a main record."""
    return "archiver-crawl" in record.fields


def info_fields(record: Record) -> dict[str, str]:
    """What a warcinfo record says."""
    lines = next(record.block.chunks(), b"").decode("utf-8", "replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def imported_collection(info: Record) -> str | None:
    """The collection that `import` named in the warcinfo of its segment."""
    fields = info_fields(info)
    return fields.get(COLLECTION) if IMPORTED_FROM in fields else None


def describe_any(group: list[Record], key: str) -> Capture:
    """A row that has an id, and a digest that is true.

    Readers serve any record in place of another with its digest, so a false one must not get in.
    """
    row, main = describe_group(group, key), main_record(group)
    row.record_id = main.id or main.content_id
    if row.type not in CAPTURE_TYPES:
        row.digest = sha256_label(main.block.chunks())
    elif row.type != "revisit" and not payload_matches(main, row.digest):
        row.digest = sha256_label(dechunked(main))
    if "warc-segment-number" in main.fields:  # the rest is in continuation records
        row.truncated = row.truncated or "unspecified"
    return row


def strict_digest(record: Record) -> str | None:
    """The digest that release 0.1.0 may have given a record, if its head is an odd one."""
    strict = record.strictly_read()
    return sha256_label(dechunked(strict)) if strict else None


def same_record(held: Capture, new: Capture, other_digest: str | None = None) -> bool:
    """Whether two rows with one id stand for one record, whose `strict_digest` may be given."""
    if held.digest != new.digest and (other_digest is None or held.digest != other_digest):
        return False
    return (held.type, held.url, held.time) == (new.type, new.url, new.time)
