"""Finds the captures that stay but lean on erased ones, and decides what each gets instead.

Of the revisits that lose their original, the first becomes whole, and the others are pointed at
it. Those with a head of their own and those that borrow the original's are taken apart, as are
collections, so that none ends up with another's status or depends on another collection.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.not_modified import confirmed_pages
from archiver.archive.revisits import BATCH, resolve
from archiver.capture import Capture
from archiver.catalog.erasing import possible_dependants, rows_with
from archiver.catalog.references import named_surt, names_no_original, rendering_holders


@dataclass
class Change:
    """What is done to the records of a capture that stays."""

    row: Capture
    payload_from: Capture | None = None  # it becomes whole, with this original's payload
    original: Capture | None = None  # it is pointed at this capture,
    digest: str | None = None  # whose payload has this digest
    rendering_from: Capture | None = None  # it gets this capture's rendering whole
    drops_cause: bool = False  # it no longer names the page that asked for it


class Dependant(NamedTuple):
    row: Capture
    original: Capture
    needs: list[Capture]  # the leaving rows without which it would read otherwise, or not at all


def _revisits(archive: Archive, leaving: Collection[Capture]) -> Iterator[Dependant]:
    catalog, ids = archive.catalog, {row.record_id for row in leaving}
    staying = [row for row in possible_dependants(catalog, leaving) if row.record_id not in ids]
    for at in range(0, len(staying), 10 * BATCH):
        rows = staying[at : at + 10 * BATCH]
        unnamed = [*filter(names_no_original, rows)]
        pages = confirmed_pages(unnamed, catalog.with_surts({*map(named_surt, unnamed)}))
        confirms = {row.record_id: page for row, page in zip(unnamed, pages, strict=True)}
        for row, (original, _) in zip(rows, resolve(catalog, rows, lambda _: True), strict=True):
            path = filter(None, (original, confirms.get(row.record_id)))
            if original and (needs := [each for each in path if each.record_id in ids]):
                yield Dependant(row, original, needs)


def _renderings(archive: Archive, leaving: Collection[Capture]) -> Iterator[Dependant]:
    ids = {row.record_id for row in leaving}
    surts = {row.surt for row in leaving if row.rendered and not row.rendering_refers_to}
    rows = [*archive.catalog.with_surts(surts)]
    pages = [row for row in rows if row.rendering_refers_to and row.record_id not in ids]
    for page, holders in zip(pages, rendering_holders(pages, rows), strict=True):
        if holders and all(holder.record_id in ids for holder in holders):
            yield Dependant(page, holders[0], holders[:1])


def needed_among(archive: Archive, leaving: Collection[Capture]) -> set[str]:
    """The ids of those of these rows that some other capture needs."""
    found = (*_revisits(archive, leaving), *_renderings(archive, leaving))
    return {row.record_id for dependant in found for row in dependant.needs}


def vanishing_urls(archive: Archive, leaving: Collection[Capture]) -> set[str]:
    """The URLs of these rows of which no capture stays."""
    ids = {row.record_id for row in leaving}
    rows = archive.catalog.with_surts({row.surt for row in leaving})
    kept = {row.url for row in rows if row.record_id not in ids}
    return {row.url for row in leaving if row.url} - kept


def changes_for(archive: Archive, leaving: Sequence[Capture], urls: set[str]) -> dict[str, Change]:
    """By record id, for an erasure of these rows after which nothing may name `urls`."""
    changes: dict[str, Change] = {}
    ids, blocks = {row.record_id for row in leaving}, Blocks.load(archive.store)

    def change(row: Capture) -> Change:
        return changes.setdefault(row.record_id, Change(row))

    def fitness(found: Dependant) -> tuple[object, ...]:
        """A hidden original would hide its revisits, and replay tools find none that is a POST."""
        row = found.row
        return blocks.hides(row.url), row.method not in (None, "GET"), row.time, row.record_id

    alike = defaultdict(list)
    for found in _revisits(archive, leaving):
        borrows_head = found.row.status in (None, 304)
        alike[found.original.record_id, found.row.collection, borrows_head].append(found)
    for group in alike.values():
        group.sort(key=fitness)
        holder = original = group[0].original
        if original.record_id in ids:
            holder = group.pop(0).row
            change(holder).payload_from = original
        for found in group:
            change(found.row).original, change(found.row).digest = holder, original.digest

    served = set()  # any whole rendering of a URL stands in for an equal one
    for page, holder, _ in sorted(_renderings(archive, leaving), key=fitness):
        if (key := (page.url, page.rendered_digest, page.screenshot_digest)) not in served:
            served.add(key)
            change(page).rendering_from = holder

    for row in rows_with(archive.catalog, "caused_by", urls):
        if row.record_id not in ids:
            change(row).drops_cause = True
    return changes
