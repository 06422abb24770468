"""Finds the records in a compressed file, wherever its members begin and end.

Members are unpacked into a spool until one ends where a record does, so no record is handed on
before the checksums that cover it are known. In the usual file that is one record at a time.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator

from archiver.transfer.importing.formats import Format
from archiver.transfer.importing.members import Codec, Member
from archiver.transfer.importing.plain import Plain, Span
from archiver.warc.digests import record_matches
from archiver.warc.record import Record

Report = Callable[[int, str], None]
_FAULTS = {
    "checksum": "a {} fails its checksum",
    "broken": "a {} cannot be unpacked",
    "cut": "the file ends in the middle of a {}",
}


class _Spool(Plain):
    """Unpacked members, and where each came from."""

    def __init__(self, span: Span, kind: Format) -> None:
        super().__init__(span, kind)
        self.clear()

    def clear(self) -> None:
        self.span.clear()
        self._starts, self._origins, self._walked = array("q"), array("q"), 0

    def begin_member(self, origin: int) -> int:
        self._starts.append(self.span.size)
        self._origins.append(origin)
        return self.span.size

    def __contains__(self, offset: object) -> bool:
        return isinstance(offset, int) and self._starts[self._member(offset)] == offset

    def _member(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def origin(self, offset: int) -> tuple[int, int]:
        """The member's offset in the file, and how far into its output `offset` lies."""
        index = self._member(offset)
        return self._origins[index], offset - self._starts[index]

    def ends_with_a_record(self) -> bool:
        self._walked = self.span.skip_newlines(self._walked)
        while (frame := self.frame_at(self._walked)) and frame.end <= self.span.size:
            self._walked = self.span.skip_newlines(frame.end)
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


def compressed_records(
    source: Span, codec: Codec, kind: Format, scratch: Span, damage: Report
) -> Iterator[Record]:
    """A record's `offset` is that of the member in which it starts."""
    spool, at, adrift = _Spool(scratch, kind), 0, False

    def drain(sound: int, trusted: int) -> Iterator[Record]:
        """Bytes up to `sound` passed their checksums."""

        def report(offset: int, problem: str) -> None:
            # What is cut by a damaged member, at either end, is part of the same damage.
            frame = spool.frame_at(offset)
            cut = faulty and (offset >= sound or frame is None or frame.end > sound)
            if not cut and not (adrift and offset == 0):
                origin, inside = spool.origin(offset)
                damage(origin, problem + f" ({inside:,} bytes in, once unpacked)" * bool(inside))

        for record, end in spool.records(report, spool):
            if end <= sound or (end <= trusted and record_matches(record) is not False):
                record.offset = spool.origin(record.offset)[0]
                yield record
        spool.clear()

    while at < source.size:
        start = spool.begin_member(at)
        member = codec.unpack(source, at, scratch.append)
        faulty = member.fault is not None
        if member.fault is None:
            at = source.skip_newlines(member.end)
            if at == source.size or spool.ends_with_a_record():
                yield from drain(scratch.size, scratch.size)
                adrift = False
            continue
        following = _resume(source, codec, at, member, spool, start)
        problem = _FAULTS[member.fault].format(codec.name)
        if following < source.size:
            problem += f"; reading went on at offset {following}"
        damage(at, problem)
        cut = member.fault == "cut" and following == source.size
        yield from drain(start, scratch.size if cut else spool.proven(start, member))
        at, adrift = following, True


def _resume(source: Span, codec: Codec, at: int, member: Member, spool: _Spool, start: int) -> int:
    ends_well = member.end >= source.size or codec.magic.match(source.read(member.end, 4))
    reach = source.size
    if member.fault == "checksum" and ends_well:
        reach = member.end
    elif frame := spool.frame_at(start):
        # Compression never adds more than this to a record.
        reach = at + int((frame.end - start) * 1.01) + 64
        if reach > source.size and codec.magic.match(spool.span.read(spool.payload_of(frame), 4)):
            return source.size  # the file ends inside a payload that has members of its own
    return codec.resume(source, at, reach)
