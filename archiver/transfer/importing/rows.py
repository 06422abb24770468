"""The row of an imported record, the same at `import` and when it is derived again."""

from archiver.capture import Capture
from archiver.warc.describe import main_record
from archiver.warc.digests import payload_matches
from archiver.warc.foreign import describe_any, is_own
from archiver.warc.record import Record


def row_of(group: list[Record], key: str) -> Capture:
    """The row for the records of one exchange, which lie in the object `key`."""
    row, main = describe_any(group, key), main_record(group)
    unchanged = row.status == 304 or "server-not-modified" in main.fields.get("warc-profile", "")
    # Some tools give a 304 the digest of its own empty body, which would match any empty page.
    if (
        row.type == "revisit"
        and unchanged
        and not is_own(main)
        and payload_matches(main, row.digest)
    ):
        row.digest = None
    return row
