"""Finds the records in a compressed file, wherever its members begin and end.

Members are unpacked into a spool until one ends where a record does, so no record is handed on
before the checksums that cover it are known. In the usual file that is one record at a time.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

from archiver.transfer.importing.formats import Format
from archiver.transfer.importing.members import Codec, Member
from archiver.transfer.importing.plain import RecordFinder, Span
from archiver.warc.digests import record_matches
from archiver.warc.record import Record

Report = Callable[[int, str], None]
_FAULTS = {
    "checksum": "a {} fails its checksum",
    "broken": "a {} cannot be unpacked",
    "cut": "the file ends in the middle of a {}",
}


class _Spool(RecordFinder):
    """Unpacked members, and where each came from."""

    def __init__(self, span: Span, kind: Format) -> None:
        super().__init__(span, kind)
        self.follows_damage = False
        self.clear()

    def clear(self) -> None:
        """Forgets all members."""
        self.span.clear()
        self._starts = array("q")  # where each member's output begins in the spool
        self._origins = array("q")  # where each member begins in the file
        self._walked = 0  # how far the spool is known to hold whole records

    def begin_member(self, origin: int) -> int:
        """Notes that the member at `origin` is unpacked next. Gives where its output begins."""
        self._starts.append(self.span.size)
        self._origins.append(origin)
        return self.span.size

    def __contains__(self, offset: object) -> bool:
        """Whether the output of a member begins at this offset."""
        return isinstance(offset, int) and self._starts[self._member(offset)] == offset

    def _member(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def origin(self, offset: int) -> tuple[int, int]:
        """The member's offset in the file, and how far into its output `offset` lies."""
        index = self._member(offset)
        return self._origins[index], offset - self._starts[index]

    def overlong_record(self) -> Record | None:
        """The record of a sound member that holds just one, if it is longer than it says.

        The member shows where such a record ends, which nothing does in an uncompressed file.
        """
        span, ending = self.span, self.kind.ending
        if len(self._starts) != 1 or (stated := self.extent_at(0)) is None:
            return None
        whole = replace(stated, end=span.size - len(ending))
        if stated.end >= whole.end or not self.has_ending(whole):
            return None
        if span.find(self.kind.start, stated.end) < span.size:
            return None
        record = self.record(whole)
        if self._is_true(record):
            return record
        # Without a digest's word, an ending in the right place shows that the length is right.
        if self.has_ending(stated) or span.skip_newlines(stated.end) == span.size:
            return None
        return None if self._is_true(self.record(stated)) else record

    def _is_true(self, record: Record) -> bool:
        return self.kind.has_digests and record_matches(record) is True

    def ends_with_a_record(self) -> bool:
        """Whether no record is left open at the end of the spool."""
        self._walked = self.span.skip_newlines(self._walked)
        while (extent := self.extent_at(self._walked)) and extent.end <= self.span.size:
            self._walked = self.span.skip_newlines(extent.end)
        return self._walked == self.span.size

    def proven(self, start: int, member: Member) -> int:
        """How far the output of a corrupt member, which begins at `start`, can be trusted.

        Digests cover no headers, and one wrong byte is copied onwards. So trust ends before the
        first record that fails, and if none does, the fault may be in any header.
        """
        failures: list[int] = []
        end = start
        for record, record_end in self.records(lambda at, _: failures.append(at), self):
            if record_end <= start:
                failures.clear()
            elif failures or (verdict := record_matches(record)) is False:
                return end
            elif verdict:
                end = record_end
        return end if failures or member.fault == "broken" else start

    def drain(self, damage: Report, fault: int | None = None, trusted: int = 0) -> Iterator[Record]:
        """Hands on the records and empties the spool.

        `fault` is where the output of a faulty member begins, and `trusted` how far it is good.
        """
        sound = self.span.size if fault is None else fault

        def report(offset: int, problem: str) -> None:
            # What is cut by a damaged member, at either end, is part of the same damage.
            if self.follows_damage and offset == 0:
                return
            extent = self.extent_at(offset)
            if fault is not None and (offset >= fault or extent is None or extent.end > fault):
                return
            origin, inside = self.origin(offset)
            if inside:
                problem += f" ({inside:,} bytes in, once unpacked)"
            damage(origin, problem)

        for record, end in self.records(report, self):
            if end <= sound or (end <= trusted and record_matches(record) is not False):
                record.offset = self.origin(record.offset)[0]
                yield record
        self.clear()


def compressed_records(
    source: Span, codec: Codec, kind: Format, scratch: Span, damage: Report
) -> Iterator[Record]:
    """Every record that can be trusted. Its `offset` is that of the member in which it starts."""
    spool = _Spool(scratch, kind)
    at = 0
    while at < source.size:
        start = spool.begin_member(at)
        member = codec.unpack(source, at, scratch.append)
        if member.fault is None:
            if record := spool.overlong_record():
                record.offset = at
                yield record
                spool.clear()
            at = source.skip_newlines(member.end)
            if at == source.size or spool.ends_with_a_record():
                yield from spool.drain(damage)
                spool.follows_damage = False
            continue

        following = _resume(source, codec, at, member, spool, start)
        problem = _FAULTS[member.fault].format(codec.name)
        if following < source.size:
            problem += f"; reading went on at offset {following}"
        damage(at, problem)
        is_cut_file = member.fault == "cut" and following == source.size
        trusted = scratch.size if is_cut_file else spool.proven(start, member)
        yield from spool.drain(damage, fault=start, trusted=trusted)
        spool.follows_damage = True
        at = following


def _resume(source: Span, codec: Codec, at: int, member: Member, spool: _Spool, start: int) -> int:
    """Where to go on after the faulty member at `at`, whose output begins at `start`."""
    ends_well = member.end >= source.size or codec.magic.match(source.read(member.end, 4))
    reach = source.size
    if member.fault == "checksum" and ends_well:
        reach = member.end
    elif extent := spool.extent_at(start):
        # Compression never adds more than this to a record.
        reach = at + int((extent.end - start) * 1.01) + 64
        if reach > source.size and codec.magic.match(spool.span.read(spool.payload_of(extent), 4)):
            return source.size  # the file ends inside a payload that has members of its own
    return codec.resume(source, at, reach)
