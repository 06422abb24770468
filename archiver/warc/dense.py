"""Writes WARC as zstd frames that span records, so that like pages compress against each other.

Reading a record means decoding its frame, so frames should be small. But each frame holds a page
whole once, and only its further versions for next to nothing. So a frame grows past its size for
further versions, and ends between two URLs if it can.
"""

from collections.abc import Iterable, Iterator

from archiver.warc.reader import read_records
from archiver.warc.record import Record
from archiver.warc.segment import WarcFile
from archiver.web.decompress import zstd

_LARGEST = 64 << 20
_LAST_GREEDY_LEVEL = 12  # above it, zstd weighs each match against its price


def new_compressor(level: int, reach: int) -> zstd.ZstdCompressor:
    """It finds what was repeated within `reach` bytes."""
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {
        parameter.compression_level: level,
        parameter.window_log: max(17, (reach - 1).bit_length()),
        parameter.checksum_flag: 1,
    }
    if level <= _LAST_GREEDY_LEVEL:
        options[parameter.min_match] = 6  # shorter ones, found by chance in digests, cost more
    return zstd.ZstdCompressor(options=options)


class DenseWriter:
    """Give it exchanges in order of SURT and time. None straddles two frames."""

    def __init__(self, file: WarcFile, frame_size: int, level: int) -> None:
        # For each exchange of the frames that ended: the frame's offset and length, and the
        # exchange's offset and length in the decoded frame.
        self.places: list[tuple[int, int, int, int]] = []
        self._file = file
        self._frame_size = frame_size
        self._with_versions = min(4 * frame_size, _LARGEST)
        self._within_a_url = min(8 * frame_size, _LARGEST)
        self._start = file.size
        self._filled = 0
        self._first_versions = 0  # the part of `_filled` that they take
        self._surt: str | None = None
        self._inner: list[tuple[int, int]] = []
        self._compressor = new_compressor(level, self._with_versions)

    def _is_full(self, surt: str) -> bool:
        if surt == self._surt:
            return self._filled >= self._within_a_url
        return self._first_versions >= self._frame_size or self._filled >= self._with_versions

    def add(self, plain: Iterable[bytes], surt: str = "") -> None:
        """Takes the uncompressed records of one exchange."""
        if self._is_full(surt):
            self.end_frame()
        start = self._filled
        for piece in plain:
            self._file.append([self._compressor.compress(piece)])
            self._filled += len(piece)
        self._inner.append((start, self._filled - start))
        if surt != self._surt:
            self._first_versions += self._filled - start
        self._surt = surt

    def end_frame(self) -> None:
        """Finishes the open frame, if there is one, and adds its exchanges to `places`."""
        if self._inner:
            self._file.append([self._compressor.flush(zstd.ZstdCompressor.FLUSH_FRAME)])
            length = self._file.size - self._start
            self.places += [(self._start, length, *inner) for inner in self._inner]
            self._start, self._inner, self._surt = self._file.size, [], None
            self._filled = self._first_versions = 0


def serialized(records: Iterable[Record]) -> Iterator[bytes]:
    """The uncompressed bytes of these records."""
    return (piece for record in records for piece in record.serialized())


def unzipped(members: Iterable[bytes]) -> Iterator[bytes]:
    """The uncompressed bytes of the records in these gzip members."""
    for record in read_records(members, "a record on its way into a dense pack"):
        yield from record.serialized()
        record.block.close()
