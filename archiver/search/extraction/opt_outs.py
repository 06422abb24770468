"""Writes the opt-outs table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from archiver.archive.core import Archive
from archiver.catalog import extraction
from archiver.catalog.opt_outs import OptOutRow
from archiver.search.opt_outs.finder import BATCH
from archiver.search.opt_outs.sites import FRESH, SiteOptOuts

_CHANGES = 200_000  # that wait in memory, since a change rewrites its whole day


class OptOutWriter:
    def __init__(self, archive: Archive, held: Callable[[], None]) -> None:
        self._table, self._held = archive.opt_outs, held
        self._changed: dict[str, OptOutRow] = {}

    def put(self, rows: Sequence[OptOutRow], stored: Mapping[str, OptOutRow]) -> None:
        """Adds the new rows at once. Those that differ from the stored ones wait for `commit`."""
        if new := {row.record_id: row for row in rows if row.record_id not in stored}:
            self._held()
            self._table.append([*new.values()])
        self._changed |= {r.record_id: r for r in rows if stored.get(r.record_id, r) != r}
        if len(self._changed) >= _CHANGES:
            self.commit()

    def commit(self) -> None:
        """Writes the changes."""
        if self._changed:
            extraction.replace_opt_outs(self._table, self._changed, self._held)
            self._changed = {}

    def revise(self, sites: SiteOptOuts, new: extraction.Captures) -> None:
        """A robots.txt may be committed after pages that it held for, as in an import."""
        starts = {domain: time - FRESH for domain, time in new.site_files()}
        rows = extraction.opt_outs_since(self._table, starts)
        while some := [*islice(rows, BATCH)]:
            found = sites.at([(row.url, row.time) for row in some])
            revised = [
                replace(row, in_site=names, ai_crawlers=crawlers)
                for row, (names, crawlers) in zip(some, found, strict=True)
                if names is not None  # a file that has gone cold since still said what it said
            ]
            self.put(revised, {row.record_id: row for row in some})
        self.commit()
