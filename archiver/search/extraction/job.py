"""One run of `extract`: it brings the text, links and opt-outs of some days' captures up to date.

What is to be done is the difference between the catalog and the tables, so a run can be killed
anywhere, and any captures can be gone over again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice

from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.compact import join_small_files
from archiver.catalog.days import group_days
from archiver.catalog.extraction import Captures
from archiver.catalog.text import payload_key
from archiver.search.documents import source_of
from archiver.search.extraction.opt_outs import OptOutWriter
from archiver.search.extraction.outcome import Extracted
from archiver.search.extraction.reading import Reading
from archiver.search.extraction.texts import TextWriter
from archiver.search.opt_outs.finder import BATCH, Fields, OptOutFinder, content_of

_QUERY_ROWS = 200_000  # which one query sorts in memory
_FILES_A_DAY = 16


class Extraction:
    def __init__(
        self,
        archive: Archive,
        reading: Reading,
        outcome: Extracted,
        held: Callable[[], None],
        after_kill: bool,
    ) -> None:
        self._archive, self._reading, self._outcome = archive, reading, outcome
        self._reader = ArchiveReader(archive, include_hidden=True)
        self._finder = OptOutFinder(archive, outcome.cold_objects.is_hot)
        self._texts = TextWriter(archive, outcome, held, after_kill)
        self._opt_outs = OptOutWriter(archive, held)
        self._unread: dict[str, set[str]] = defaultdict(set)  # keys of texts, by day

    def update_older_texts(self) -> None:
        """Gives the rows of an earlier release what they lack."""
        self._texts.update_older(self._reading)

    def revise_opt_outs(self, new: Captures) -> None:
        """Applies the sites' files that are among these captures to the rows that are stored."""
        self._opt_outs.revise(self._finder.sites, new)

    def days_left(self) -> set[str]:
        """The days that were gone over, and have a text that could not be read."""
        unread = self._outcome.cold | self._outcome.damaged.keys()
        return {day for day, keys in self._unread.items() if keys & unread}

    def go_over(self, parts: Mapping[str, tuple[Captures, int]]) -> None:
        """`parts` has for each day which of its captures to take, and how many those are.

        The oldest days go first, which dates each text by its first capture.
        """
        for days in group_days({day: count for day, (_, count) in parts.items()}, _QUERY_ROWS):
            for captures in dict.fromkeys(parts[day][0] for day in days):
                rows = captures.on([day for day in days if parts[day][0] is captures])
                while batch := [*islice(rows, BATCH)]:
                    self._take(batch)
            self._opt_outs.commit()
            self._compact(days)

    def _take(self, captures: Sequence[Capture]) -> None:
        archive, outcome = self._archive, self._outcome
        contents = content_of(self._reader, captures)
        copies = self._lacking_texts(captures, contents)
        stored = archive.opt_outs.of(captures)
        headers = {key for key, row in stored.items() if row.in_header is not None}
        heads: dict[str, Fields] = {}
        for found in self._reading.read(
            copies, (c for c in captures if c.record_id not in headers)
        ):
            self._texts.add(found.texts)
            heads |= found.heads
        self._texts.commit()
        for key, holders in copies.items():
            if key in outcome.cold or key in outcome.damaged:
                self._unread[holders[0].day].add(key)
        rows = self._finder.rows(captures, stored, heads, contents)
        self._opt_outs.put(rows, stored)
        outcome.incomplete += sum(not row.is_complete for row in rows)
        for row in self._finder.cold_captures():
            outcome.cold_objects.want(row)

    def _lacking_texts(
        self, captures: Sequence[Capture], contents: Mapping[str, Capture]
    ) -> dict[str, list[Capture]]:
        """For each text that is not in the table, the captures that hold it, oldest first."""
        copies: dict[str, dict[str, Capture]] = defaultdict(dict)
        for row in captures:
            content = contents[row.record_id]
            if content.type != "revisit" and source_of(content):
                copies[payload_key(content)][content.record_id] = content
            if row.rendered_digest:
                copies[row.rendered_digest][row.record_id] = row
        known = self._archive.text.among(copies)
        return {
            key: sorted(rows.values(), key=lambda row: row.time)
            for key, rows in copies.items()
            if key not in known
        }

    def _compact(self, days: Iterable[str]) -> None:
        """Joins a day's files if there are many, as `tick` leaves a small one for each segment."""
        for table in (self._archive.text, self._archive.links, self._archive.opt_outs):
            if join_small_files(table, days, _FILES_A_DAY):
                table.call(partial(table.create().vacuum, dry_run=False))
