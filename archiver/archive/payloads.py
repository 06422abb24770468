"""Turns a capture's records into its payload and its head."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from archiver.archive.core import Archive
from archiver.archive.records import Records
from archiver.archive.revisits import candidates
from archiver.capture import Capture
from archiver.catalog.references import names_no_original
from archiver.errors import ColdError, DamageError, MissingError
from archiver.warc.payload import dechunked
from archiver.warc.record import Record
from archiver.web.coding import decode_stream
from archiver.web.head import Head

# The fields that say what a payload's bytes are, and nothing of the answer that they came in.
_OF_PAYLOAD = ("content-type", "content-encoding", "content-length", "content-range")


class NoOriginalError(MissingError):
    """The catalog has no record that could give a revisit its payload."""


class ColdCaptureError(ColdError):
    """`capture` needs a restore of the object that `holder`, itself or its original, lies in."""

    def __init__(self, capture: Capture, holder: Capture) -> None:
        super().__init__(f"{capture.url} is in cold storage ({holder.object})")
        self.capture = capture
        self.holder = holder


@dataclass(frozen=True)
class Payload:
    capture: Capture
    head: Head | None  # the capture's own; its original's where it has none, as after a 304
    record: Record  # the one that holds the bytes

    @property
    def content_encoding(self) -> str:
        """The coding of the stored bytes, which a revisit's own head may not give."""
        stored = self.record.split()[0]
        return stored.content_encoding if stored else ""

    @property
    def is_part(self) -> bool:
        """Whether it is a 206 answer that holds less than the whole file."""
        return self.head is not None and self.head.is_partial

    def raw(self) -> Iterator[bytes]:
        """As the server sent it, with its content coding."""
        return dechunked(self.record)

    def decoded(self) -> Iterator[bytes]:
        """Raises DecodeError where the server's own coding was broken."""
        return decode_stream(self.raw(), self.content_encoding)


class Payloads:
    """Hides nothing: the caller says which originals a revisit may use."""

    def __init__(self, archive: Archive) -> None:
        self.records = Records(archive)

    def open(
        self,
        capture: Capture,
        originals: Iterable[Capture],
        lends_head: Callable[[Capture], bool] = lambda original: True,
    ) -> Payload:
        """The capture's payload. A revisit has that of the first original that can be read.

        After a 304 it has that original's head too, or unless `lends_head`, the least of it.
        """
        try:
            record = self.records.main(capture)
        except ColdError:
            raise ColdCaptureError(capture, capture) from None
        head = record.split()[0]
        if capture.type != "revisit" and not names_no_original(capture):
            return Payload(capture, head, record)
        failure: Exception = NoOriginalError(
            f"{capture.url} is a revisit, and the archive does not hold its original"
        )
        for original in originals:
            try:
                record = self.records.main(original)
            except ColdError:
                failure = ColdCaptureError(capture, original)
            except (MissingError, DamageError) as error:
                if not isinstance(failure, ColdError):  # a restore would still help
                    failure = error
            else:
                if head is None or head.status == 304:
                    head = record.split()[0]
                    if head and not lends_head(original):
                        fields = [pair for pair in head.fields if pair[0].lower() in _OF_PAYLOAD]
                        head = replace(head, fields=fields)
                return Payload(capture, head, record)
        if capture.type != "revisit" and isinstance(failure, NoOriginalError):
            return Payload(capture, head, record)  # a 304 with no page before it
        raise failure

    def head(self, payload: Payload) -> Head | None:
        """The payload's head. After a 304, that answer's fields update it, as in a cache."""
        row, head = payload.capture, payload.head
        if head is None or row.status != 304 or head.status == 304:
            return head
        newer: list[tuple[str, str]] = []
        with suppress(MissingError):  # rearranged since the row was read
            for record in self.records.exchange(row):
                ours = row.record_id in (record.id, record.fields.get("warc-concurrent-to"))
                if ours and (answer := record.split()[0] or record.last_head()):
                    newer = answer.fields
        newer = [pair for pair in newer if not pair[0].lower().startswith("content-")]
        names = {name.lower() for name, _ in newer}
        older = [pair for pair in head.fields if pair[0].lower() not in names]
        return replace(head, fields=older + newer)


def open_payload(archive: Archive, capture: Capture) -> Payload:
    """A payload whether or not it is hidden, for a crawl that rereads what it stored.

    Raises ColdCaptureError, MissingError or DamageError. To show one, use `ArchiveReader.open`.
    """
    return Payloads(archive).open(capture, candidates(archive.catalog, capture))
