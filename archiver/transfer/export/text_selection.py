"""The rows of a text export, and the reads that pages with no extracted text will take."""

from collections.abc import Iterator

from archiver.capture import HTML, Capture
from archiver.catalog.scratch.export_list import Span
from archiver.transfer.export.selection import Selection


def is_page(row: Capture) -> bool:
    """Whether a text export has a row for this capture."""
    return row.mime in HTML and (row.size > 0 or row.type == "revisit")


class TextSelection(Selection):
    """It never needs a restore: the writer refuses a page that is cold and has no text."""

    reads_singly = True

    def _matching(self) -> Iterator[Capture]:
        for row in super()._matching():
            if is_page(row):
                yield row
            else:
                self.not_pages += 1

    def _fill(self) -> None:
        super()._fill()
        for page in self._rows.without_text(self._reader.archive.text.all_keys()):
            self._rows.add_read(page, self._rows.original_of(page) or page)
        self._rows.remove_unmatched()
        found = self._survey([*{key for key, _, _ in self._rows.reads()}])
        self.objects = {key: info for key, info in found.items() if info.readable}

    def unread(self) -> Iterator[tuple[Capture, Capture]]:
        """A page of each payload with no text yet, and the row that holds it, in stored order."""
        return self._rows.pages_to_read()

    def spans(self) -> Iterator[Span]:
        """Where those payloads lie. A dense frame comes once, however many it holds."""
        return (span for span in self._rows.reads() if span[0] in self.objects)
