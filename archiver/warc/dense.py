"""Writes WARC as zstd frames that span records, so that like pages compress against each other."""

from collections.abc import Iterable

from archiver.warc.reader import read_records
from archiver.warc.segment import WarcFile
from archiver.web.decompress import zstd


class DenseWriter:
    """A frame ends after the exchange that fills it, so an exchange never straddles two."""

    def __init__(self, file: WarcFile, frame_size: int, level: int) -> None:
        # For each exchange of the frames that ended: the frame's offset and length, and the
        # exchange's offset and length in the decoded frame.
        self.places: list[tuple[int, int, int, int]] = []
        self._file = file
        self._frame_size = frame_size
        self._start = file.size
        self._filled = 0
        self._inner: list[tuple[int, int]] = []
        parameter = zstd.CompressionParameter
        self._compressor = zstd.ZstdCompressor(
            options={
                parameter.compression_level: level,
                parameter.window_log: max(17, (frame_size - 1).bit_length()),
                parameter.checksum_flag: 1,
            }
        )

    def add(self, members: Iterable[bytes]) -> None:
        """Takes the gzip members of one exchange."""
        start = self._filled
        for record in read_records(members, "a record on its way into a dense pack"):
            for piece in record.serialized():
                self._file.append([self._compressor.compress(piece)])
                self._filled += len(piece)
            record.block.close()
        self._inner.append((start, self._filled - start))
        if self._filled >= self._frame_size:
            self.end_frame()

    def end_frame(self) -> None:
        """Finishes the open frame, if there is one, and adds its exchanges to `places`."""
        if self._inner:
            self._file.append([self._compressor.flush(zstd.ZstdCompressor.FLUSH_FRAME)])
            length = self._file.size - self._start
            self.places += [(self._start, length, *inner) for inner in self._inner]
            self._start, self._filled, self._inner = self._file.size, 0, []
