"""Checks the store against the catalog, and the catalog against the store.

It takes no lock and changes nothing. Objects never change, so only one thing can go stale while it
runs: an object that it was about to read is rearranged away. Then it takes a new look at the
catalog, and reads only what it has not read yet.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, filterfalse

from archiver.archive.core import Archive
from archiver.archive.damage import mark_damaged, mark_sound
from archiver.archive.erasures import pending_tombstones
from archiver.archive.tombstones import Tombstones
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.failures import BrokenTableError
from archiver.catalog.scratch.findings import Findings
from archiver.catalog.scratch.inventory import Inventory, ListedObject, open_inventory
from archiver.catalog.sidecar import Sidecar, read_sidecar
from archiver.config.settings import Settings
from archiver.display import plural
from archiver.errors import ArchiverError, ColdError, DamageError, MissingError
from archiver.state.history import History
from archiver.state.locate import open_state
from archiver.transfer.export.command import export_command
from archiver.upkeep.inventory import list_objects
from archiver.upkeep.rederive import rederive
from archiver.upkeep.verify import revisits
from archiver.upkeep.verify.objects import Reading, read_object
from archiver.upkeep.verify.verdict import MOST_NAMED, ColdObject, Damage, Verdict

_ROUNDS = 10


def _place(row: Capture) -> tuple[object, ...]:
    """What a reader relies on in a row."""
    where = row.offset, row.length, row.span_offset, row.span_length, row.inner_offset
    content = row.digest, row.refers_to, row.rendered_digest
    return row.record_id, row.url, row.time, row.type, *content, *where


@dataclass
class _Round:
    archive: Archive
    inventory: Inventory
    findings: Findings
    pending: Container[str]  # objects whose commit has not ended
    quick: bool
    faulty: dict[str, Reading]  # from all rounds
    erasing: Tombstones  # their objects may outlast their rows for a moment
    verdict: Verdict = field(default_factory=Verdict)
    damage: dict[str, Damage] = field(default_factory=dict)
    stale: bool = False

    def blame(self, key: str, problem: str | None, *, reindex: bool = False) -> Damage:
        damage = self.damage.setdefault(key, Damage(key, []))
        if problem:
            damage.problems.append(problem)
        if reindex:
            damage.reindex_helps = True
        return damage

    def check(self, held: ListedObject) -> None:
        rows = self.inventory.rows_in(held.key)
        sidecar: Sidecar | ArchiverError
        try:
            sidecar = read_sidecar(self.archive.store, held.key)
        except (MissingError, DamageError) as error:
            sidecar = error
        if rows:
            self._catalogued(held, rows, sidecar)
        elif held.key in self.pending:
            self.verdict.uncommitted_objects += 1
        else:
            self._uncatalogued(held, sidecar)

    def _moved(self, key: str) -> bool:
        if not self.stale:
            self.stale = not self.archive.catalog.points_at(key)
        return self.stale

    def _catalogued(
        self, held: ListedObject, rows: list[Capture], sidecar: Sidecar | Exception
    ) -> None:
        key = held.key
        self.verdict.objects += 1
        if isinstance(sidecar, Sidecar):
            known = {*map(_place, sidecar.rows)}
            if wrong := sum(_place(row) not in known for row in rows):
                self.blame(key, f"its sidecar disagrees with {plural(wrong, 'row')}", reindex=True)
            self._find_rows(key, sidecar.rows)
        elif isinstance(sidecar, DamageError):
            self.blame(key, "its sidecar is damaged", reindex=True)
        elif not self._moved(key):
            self.blame(key, "its sidecar is missing", reindex=True)
        try:
            self._read(held, rows, sidecar if isinstance(sidecar, Sidecar) else None)
        except MissingError:
            if not self._moved(key):
                self.blame(key, "it is missing")
                self.findings.add_lost(key, {row.record_id for row in rows})
        except ColdError:
            self._leave_cold(key, rows)

    def _read(self, held: ListedObject, rows: list[Capture], sidecar: Sidecar | None) -> None:
        key, size, readable = held.key, held.size, held.readable
        # It may be newer than the listing, and not every store lists its restores.
        if size is None or not readable:
            if (info := self.archive.store.stat(key)) is None:
                raise MissingError(key)
            size, readable = info.size, info.readable
        if sidecar and size != sidecar.size:
            self.blame(key, f"it has {size:,} bytes, and was stored with {sidecar.size:,}")
        if not readable or self.quick:
            self.findings.add_lost(
                key, {row.record_id for row in rows if row.offset + row.length > size}
            )
            if not readable:
                raise ColdError(key)
            return
        reading = self.faulty.get(key)
        if reading is None and not self.findings.was_read(key):
            reading = read_object(self.archive.store, key, size, rows)
            if reading.misplaced:
                problem = f"the records of {plural(len(reading.lost), 'row')} are not in place"
                reading.problems.append(problem)
            if sidecar and size == sidecar.size and reading.sha256 not in (None, sidecar.sha256):
                reading.problems.append("its SHA-256 is not the one that it was stored with")
            self.findings.add_read(key, size, reading.foreign_digests)
        if reading and reading.problems:
            self.faulty[key] = reading
            self.blame(key, None).problems += reading.problems
            self.findings.add_lost(key, reading.lost)

    def _leave_cold(self, key: str, rows: list[Capture]) -> None:
        captures = [row for row in rows if row.type in CAPTURE_TYPES]
        self.verdict.cold_objects += 1
        self.verdict.cold_captures += len(captures)
        if len(self.verdict.cold) < MOST_NAMED:
            # Exporting a revisit would restore its original's object too.
            one = min(captures, key=lambda r: (r.type == "revisit", not r.domain), default=None)
            command = export_command(self.archive.store.location, one) if one else None
            self.verdict.cold.append(ColdObject(key, len(captures), command))

    def _find_rows(self, key: str, stored: list[Capture]) -> bool:
        """Whether the catalog has each of these records, here or in another object."""
        kept = filterfalse(self.erasing.covers, stored)
        absent = [row.record_id for row in kept if not self.inventory.has_record(row.record_id)]
        if absent:
            self.findings.add_uncatalogued(absent)
            problem = f"the catalog lacks {plural(len(absent), 'record')} of it"
            self.blame(key, problem, reindex=True)
        return not absent

    def _is_cold(self, key: str) -> bool:
        info = self.archive.store.stat(key)
        return info is not None and not info.readable

    def _uncatalogued(self, held: ListedObject, sidecar: Sidecar | Exception) -> None:
        """It is spare if every record in it is catalogued elsewhere."""
        if isinstance(sidecar, Sidecar):
            rows = sidecar.rows
        elif held.size is None:
            if isinstance(sidecar, DamageError):
                self.blame(held.key, "it is missing, and its sidecar is damaged")
            return
        elif not held.readable and self._is_cold(held.key):
            self._leave_cold(held.key, [])
            return
        else:
            try:
                derived = rederive(self.archive.store, held.key)
            except (MissingError, ColdError):
                return
            rows = [row for row in derived.rows if row.type in CAPTURE_TYPES]
            if derived.damage and not rows:
                self.blame(held.key, "nothing in it can be read, and no row or sidecar tells of it")
                return
        if self._find_rows(held.key, rows):
            if held.size is not None:
                self.verdict.spare_objects += 1
        elif held.size is None:
            self.blame(held.key, "it is missing")

    def conclude(self) -> Verdict:
        findings, verdict = self.findings, self.verdict
        for key, count in findings.doubled_by_object():
            problem = f"the catalog has {plural(count, 'record')} of it more than once"
            self.blame(key, problem, reindex=True)
        for key, count in findings.lost_by_object():
            self.blame(key, None).loss.captures = count
        harm = revisits.check_revisits(self.inventory, findings)
        for (key, flaw), loss in harm.losses.items():
            self.blame(key, flaw).loss.add(loss)
        for damage in sorted(self.damage.values(), key=lambda d: (-d.loss.unreadable, d.object)):
            verdict.name(damage)
        return replace(verdict, unresolved_revisits=harm.unresolved, **findings.counts()._asdict())


def _repair(archive: Archive, settings: Settings, findings: Findings) -> int:
    def lost() -> Iterator[Capture]:
        return chain(findings.lost_captures(), revisits.absent_originals(findings))

    originals = {row.record_id for row in lost() if row.type != "revisit"}
    if originals:
        mark_damaged(archive.store, originals)
    with open_state(settings, archive.id) as state:
        History(state).forget(chain(lost(), findings.harmed_revisits()))
    return len(originals)


def verify(
    archive: Archive,
    settings: Settings,
    *,
    repair: bool = False,
    quick: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Verdict:
    """If `quick`, it reads no catalogued object. It never starts a restore."""
    faulty: dict[str, Reading] = {}
    with open_inventory() as inventory:
        findings = Findings(inventory)
        for _ in range(_ROUNDS):
            findings.start_round()
            pending = list_objects(inventory, archive.store)
            try:
                inventory.load_catalog(archive.store)
            except BrokenTableError as error:
                verdict = Verdict()
                verdict.name(Damage("catalog/", [str(error)], reindex_helps=True))
                return verdict
            erasing = pending_tombstones(archive.store)
            look = _Round(archive, inventory, findings, pending, quick, faulty, erasing)
            total = inventory.count_objects()
            for done, held in enumerate(inventory.objects()):
                progress(done, total)
                look.check(held)
            if not look.stale:
                break
        else:
            raise ArchiverError("The archive keeps being rearranged: verify it when that is over")
        verdict = look.conclude()
        try:
            archive.catalog.delta()
        except BrokenTableError as error:  # it was lost, which explains the rows that it lacks
            verdict.name(Damage("catalog/", [str(error)], reindex_helps=True))
        if repair:
            mark_sound(archive.store, findings.sound_ids())
            verdict.repaired = 0 if verdict.whole else _repair(archive, settings, findings)
    return verdict
