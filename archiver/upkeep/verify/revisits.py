"""Checks that every revisit has its original, by the rules that readers use."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from archiver.archive.revisits import BATCH, agreeing, named_records, with_names
from archiver.capture import Capture
from archiver.catalog.references import rendering_holders
from archiver.catalog.scratch.findings import Findings
from archiver.catalog.scratch.inventory import Inventory
from archiver.upkeep.verify.verdict import Loss
from archiver.warc.describe import IMPORTED
from archiver.warc.foreign import ID_ENDING

_ABSENT = "revisits in it name originals that the catalog does not have"
_MISMATCHED = "revisits in it disagree with their originals"
_RENDERING_LOST = "renderings in it refer to earlier ones that are lost"


@dataclass
class RevisitHarm:
    unresolved: int = 0  # imported revisits that came without an original, which is no damage
    # By the object to blame, and its problem if that is not known from reading it.
    losses: dict[tuple[str, str | None], Loss] = field(default_factory=lambda: defaultdict(Loss))


def _is_imported(row: Capture) -> bool:
    return row.crawl == IMPORTED or row.segment is None or row.segment.endswith(ID_ENDING)


def _is_as_named(revisit: Capture, original: Capture) -> bool:
    """Our own revisits repeat these facts exactly, and never name a truncated record."""
    named = revisit.digest, revisit.refers_to_url, revisit.refers_to_time
    return named == (original.digest, original.url, original.time) and original.truncated is None


class _Check:
    def __init__(self, inventory: Inventory, findings: Findings) -> None:
        self.harm = RevisitHarm()
        self._inventory = inventory
        self._findings = findings
        self._stand_in = lru_cache(BATCH)(self._find_stand_in)

    def _is_readable(self, row: Capture | None) -> bool:
        return row is not None and not self._findings.is_lost(row)

    def _blame(self, revisit: Capture, key: str, problem: str | None, has_stand_in: bool) -> None:
        self.harm.losses[key, problem].add(Loss(0, 1, int(has_stand_in)))
        self._findings.add_harmed(revisit, original_is_absent=problem is not None)

    def _best(self, rows: Iterable[Capture]) -> Capture | None:
        """The first row that can be read, or else the first that cannot."""
        lost = None
        for row in rows:
            if not self._findings.is_lost(row):
                return row
            lost = lost or row
        return lost

    def _find_stand_in(self, digest: str | None) -> Capture | None:
        return self._best(self._inventory.with_digests([digest])) if digest else None

    def check(self, revisit: Capture, named: list[Capture]) -> None:
        imported = _is_imported(revisit)
        if imported:  # another tool may have given two records one id
            named = agreeing(revisit, named)
        original = self._best(named)
        if original and not imported and not _is_as_named(revisit, original):
            self._blame(revisit, revisit.object, _MISMATCHED, False)
            return
        if self._is_readable(original):
            return
        stand_in = self._stand_in(revisit.digest)
        has_stand_in = self._is_readable(stand_in)
        if original:
            self._blame(revisit, original.object, None, has_stand_in)
        elif not imported:
            self._blame(revisit, revisit.object, _ABSENT, has_stand_in)
        elif stand_in is None:
            self.harm.unresolved += 1
        elif not has_stand_in:
            self._blame(revisit, stand_in.object, None, False)

    def check_rendering(self, page: Capture, holders: list[Capture]) -> None:
        """The page's payload is no part of the loss, so the object is named and none is counted."""
        holder = self._best(holders)
        if holder is None and _is_imported(page):
            self.harm.unresolved += 1
        elif not self._is_readable(holder):
            self.harm.losses[page.object, _RENDERING_LOST].add(Loss())
            self._findings.add_harmed(page, original_is_absent=False)


def check_revisits(inventory: Inventory, findings: Findings) -> RevisitHarm:
    """Counts the revisits that suffer, and notes them in `findings`, which knows what is lost."""
    check, rest = _Check(inventory, findings), findings.readable_revisits()
    while revisits := [*islice(rest, BATCH)]:
        sought = with_names(inventory, revisits)
        all_named = named_records(sought, inventory.possibly_named(sought))
        for revisit, names, named in zip(revisits, sought, all_named, strict=True):
            check.check(replace(revisit, digest=names.digest), named)
    rest = findings.rendering_references()
    while pages := [*islice(rest, BATCH)]:
        rows = inventory.with_surts({page.surt for page in pages})
        for page, holders in zip(pages, rendering_holders(pages, rows), strict=True):
            check.check_rendering(page, holders)
    return check.harm


def absent_originals(findings: Findings) -> Iterator[Capture]:
    """Rows for originals that only their revisits still tell of."""
    for row in findings.revisits_of_absent_originals():
        if row.refers_to:
            url = row.refers_to_url or row.url
            yield replace(row, type="response", record_id=row.refers_to, url=url)
