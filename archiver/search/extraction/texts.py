"""Writes texts and their links.

The two tables cannot share a commit. Links go first, so a text's row says that both are there, and
a run that follows a killed one looks for links that are there already.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.catalog import extraction
from archiver.catalog.text import TextRow, payload_key
from archiver.search.documents import describe
from archiver.search.extraction.outcome import Extracted
from archiver.search.extraction.reading import Reading

_COMMIT_CHARACTERS = 64 << 20


def _weight(row: TextRow) -> int:
    """About the memory that its links and the rest take, in characters."""
    return 500 + sum(len(target) + 200 for target, _, _ in row.links)


class TextWriter:
    def __init__(
        self, archive: Archive, outcome: Extracted, held: Callable[[], None], after_kill: bool
    ) -> None:
        """`held` raises if the job has lost its lock, whose next holder writes the same rows."""
        self._archive, self._outcome, self._held = archive, outcome, held
        self._after_kill = after_kill
        self._texts: list[TextRow] = []
        self._characters = 0

    def add(self, texts: Iterable[TextRow]) -> None:
        """They are in the table after the next `commit` at the latest."""
        for text in texts:
            self._texts.append(text)
            self._characters += len(text.text) + len(text.other_text or "") + _weight(text)
        if self._characters >= _COMMIT_CHARACTERS:
            self.commit()

    def commit(self) -> None:
        """Writes what was added."""
        if self._texts:
            self._write_links(self._texts)
            self._held()
            self._archive.text.append(self._texts)
            self._outcome.extracted += len(self._texts)
            self._texts, self._characters = [], 0

    def _write_links(self, texts: Sequence[TextRow]) -> None:
        linking = [text for text in texts if text.links]
        if linking and self._after_kill:
            written = self._archive.links.among([text.digest for text in linking])
            linking = [text for text in linking if text.digest not in written]
        if linking:
            self._held()
            self._archive.links.append(linking)

    def update_older(self, reading: Reading) -> None:
        """Reads the texts of an earlier release again, for what that did not keep.

        One whose payload is cold or lost gets what follows from its text, and waits for the rest.
        """
        table = self._archive.text
        for paths in extraction.outdated_files(table):
            rows = [*extraction.rows_in(table, paths)]
            older = {row.digest: row for row in rows if row.source is None}
            newer = self._read_again(reading, older)
            self._outcome.updated += len(newer)
            self._outcome.outdated += len(older) - len(newer)
            for key in older.keys() - newer.keys():
                self._outcome.cold.discard(key)  # its text is not missing
                self._outcome.damaged.pop(key, None)
                if older[key].fingerprint is None and older[key].text:
                    newer[key] = _described(older[key])
            if newer:
                self._held()
                extraction.replace_files(table, paths, [newer.get(r.digest, r) for r in rows])

    def _read_again(self, reading: Reading, older: dict[str, TextRow]) -> dict[str, TextRow]:
        """The new rows by key. Their links are written."""
        copies: dict[str, list[Capture]] = defaultdict(list)
        for row in extraction.holders_of(self._archive.catalog, older):
            for key in (payload_key(row), row.rendered_digest):
                if key in older and (key == row.rendered_digest or row.type != "revisit"):
                    copies[key].append(row)
        newer: dict[str, TextRow] = {}
        unwritten: list[TextRow] = []
        characters = 0
        for found in reading.read(copies, again=True):
            newer |= {text.digest: replace(text, links=()) for text in found.texts}
            unwritten += found.texts
            characters += sum(map(_weight, found.texts))
            if characters >= _COMMIT_CHARACTERS:
                self._write_links(unwritten)
                unwritten, characters = [], 0
        self._write_links(unwritten)
        return newer


def _described(row: TextRow) -> TextRow:
    """Its language may have been a wrong guess, so it stays only if some of the text agrees."""
    described = describe(replace(row), row.language)
    return describe(described, None) if described.language_confidence == 0 else described
