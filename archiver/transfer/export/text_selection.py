"""The rows of a text export, and the reads that pages with no extracted text will take."""

import json
from collections.abc import Iterator

from archiver.archive.core import Archive
from archiver.archive.payloads import contradicts, originals
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.text import TextTable, text_key
from archiver.transfer.export.selection import Selection
from archiver.warc.describe import HTML


def is_page(row: Capture) -> bool:
    return row.mime in HTML and (row.size > 0 or row.type == "revisit")


class TextSelection(Selection):
    """It never needs a restore: the writer refuses a page that is cold and has no text."""

    reads_singly = True

    def __init__(self, archive: Archive, query: Query) -> None:
        super().__init__(archive, query, needs_objects=False)

    def _complete(self) -> None:
        super()._complete()  # which withholds the revisits of hidden originals
        db = self._db
        db.execute("CREATE TABLE reads (object, start, length)")
        for row in self._unextracted():
            for read in filter(None, (row, self._original(row))):
                place = read.object, read.offset, read.length
                db.execute("INSERT INTO reads VALUES (?, ?, ?)", place)
        db.execute("DELETE FROM rows WHERE NOT matched")
        keys = [key for (key,) in db.execute("SELECT DISTINCT object FROM reads")]
        self.objects = {key: info for key, info in self._survey(keys).items() if info.readable}

    def _unextracted(self) -> Iterator[Capture]:
        """The first page of each payload that the text table lacks."""
        db = self._db
        db.execute("CREATE TABLE unread (key TEXT PRIMARY KEY, id)")
        matched = db.execute(
            "SELECT id, json FROM rows WHERE matched ORDER BY object, start, inner"
        )
        rows = ((own, Capture.from_json(json.loads(text))) for own, text in matched)
        pages = ((text_key(row), own) for own, row in rows if is_page(row))
        db.executemany("INSERT OR IGNORE INTO unread VALUES (?, ?)", pages)
        extracted = TextTable(self._archive.store).select("digest", "true")
        db.executemany("DELETE FROM unread WHERE key = ?", extracted)
        return self._rows("SELECT json FROM unread JOIN rows USING (id)")

    def _original(self, row: Capture) -> Capture | None:
        if row.type != "revisit":
            return None
        for (text,) in self._db.execute("SELECT json FROM rows WHERE id = ?", [row.refers_to]):
            named = Capture.from_json(json.loads(text))
            if named.type != "revisit" and not contradicts(row.digest, named.digest):
                return named
        return next(originals(self._archive, row), None)

    def spans(self) -> Iterator[tuple[str, int, int]]:
        reads = self._db.execute("SELECT * FROM reads ORDER BY object, start")
        return (span for span in reads if span[0] in self.objects)
