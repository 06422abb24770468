"""The rows of a text export, and the reads that pages with no extracted text will take."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from archiver.archive.payloads import ColdCaptureError, NoOriginalError, Payload
from archiver.archive.reader import ArchiveReader
from archiver.capture import HTML, Capture
from archiver.catalog.scratch.export_list import Span
from archiver.catalog.scratch.texts import TextCopy
from archiver.catalog.text import PageText, text_key
from archiver.errors import ArchiverError, ColdError, DamageError, MissingError
from archiver.search.documents import read_capture, read_text
from archiver.transfer.dataset.dataset import Dataset
from archiver.transfer.export.selection import Selection

COLD = "cold"  # the problem of a row whose text could not be read for that reason

MayRead = Callable[[Selection], bool]  # asked before pages are read for a filter's sake


class TextSelection(Selection):
    """It never needs a restore: reading refuses a page that is cold and has no text."""

    reads_singly = True

    def _fill(self) -> None:
        super()._fill()
        self._note_reads()
        self._rows.remove_unmatched()
        found = self._survey([*{key for key, _, _ in self._rows.reads()}])
        self.objects = {key: info for key, info in found.items() if info.readable}

    def _note_reads(self) -> None:
        known = self.dataset.texts or self._reader.archive.text
        for page in self._rows.without_text(known.all_keys()):
            self._rows.add_read(page, self._rows.holder_of(page))

    def spans(self) -> Iterator[Span]:
        """Where the payloads with no text lie. A dense frame comes once, however many it holds."""
        return (span for span in self._rows.reads() if span[0] in self.objects)

    def complete(self, texts: TextCopy) -> None:
        """Reads the texts that the copy lacks into it, in the order in which they are stored."""
        for page, holder in self._rows.pages_to_read():
            if texts.get(text_key(page)) is None:
                texts.put(text_key(page), self.read(page, holder))

    def read(self, page: Capture, holder: Capture) -> PageText:
        """The text of a page whose payload `holder` is likely to have."""
        try:
            return _read(self._reader, page, holder)
        except NoOriginalError:
            return PageText(None, None, None, None, "no-original")
        except ColdCaptureError:
            # Release 0.1.0 read only HTML, so a cold PDF never stopped its exports.
            if page.mime not in HTML and not self.dataset.filters:
                return PageText(None, None, None, None, COLD)
            raise ArchiverError(
                f"{page.url} went to cold storage before its text was extracted: export the same "
                "captures to a .warc.gz file, with no filter on their text, which restores them, "
                "and then run this again"
            ) from None


def _open(reader: ArchiveReader, page: Capture, holder: Capture) -> Payload:
    if holder.record_id != page.record_id and not reader.hides(page.url):
        # If this original fails, the reader may know another.
        with suppress(ColdError, DamageError, MissingError):
            return reader.open(holder)
    return reader.open(page)


def _read(reader: ArchiveReader, row: Capture, holder: Capture) -> PageText:
    found = read_capture(reader, row) if row.rendered else read_text(_open(reader, row, holder))
    return found.page_text()


class _WholeSelection(TextSelection):
    """To price the search for opt-outs, which reads each capture and its original."""

    def _note_reads(self) -> None:
        for row in self._rows:
            self._rows.add_read(row, row)


class PricedReading:
    """What a data set reads for its filters, where `may_read` agrees to the price."""

    def __init__(self, reader: ArchiveReader, may_read: MayRead) -> None:
        self._reader, self._may_read = reader, may_read

    def texts(self, dataset: Dataset, pages: Iterable[Capture], into: TextCopy) -> bool:
        """Puts the pages' texts into the copy. False if it may not read them."""
        with TextSelection.open(self._reader, dataset, pages, needs_objects=False) as unread:
            if len(unread) and not self._may_read(unread):
                return False
            unread.complete(into)
            return True

    def allows(self, dataset: Dataset, captures: Iterable[Capture]) -> bool:
        """Whether the records of these captures may be read."""
        if not self._reader.archive.store.billed:
            return True
        with _WholeSelection.open(self._reader, dataset, captures, needs_objects=False) as unread:
            return self._may_read(unread)
