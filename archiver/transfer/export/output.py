"""The files of an export while it is written: one, or shards of a given size."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol, Self

from archiver.exchange import CHUNK
from archiver.web.decompress import zstd

_TRAILER = 64  # more than the end of a gzip or zstd stream takes


@dataclass
class Shard:
    path: Path
    rows: int = 0


class Output:
    """Names the files. With no `shard_size` there is one, at `path`."""

    def __init__(self, path: Path, suffix: str, shard_size: int | None = None) -> None:
        self.path = path
        self.shard_size = shard_size
        self.shards: list[Shard] = []
        self.suffix = suffix

    def next_shard(self) -> Shard:
        """The file to write next: `pages.jsonl` has `pages-00000.jsonl`, and so on."""
        path, name, cut = self.path, self.path.name, -len(self.suffix)
        if self.shard_size is not None:
            path = path.with_name(f"{name[:cut]}-{len(self.shards):05}{name[cut:]}")
        self.shards.append(Shard(path))
        return self.shards[-1]


class Codec(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...

    def catch_up(self) -> bytes:
        """Gives all that it holds back, and goes on."""

    def finish(self) -> bytes: ...


class Plain:
    def compress(self, data: bytes, /) -> bytes:
        return data

    def catch_up(self) -> bytes:
        return b""

    finish = catch_up


class Gzip:
    def __init__(self) -> None:
        self._stream = zlib.compressobj(5, wbits=31)

    def compress(self, data: bytes, /) -> bytes:
        return self._stream.compress(data)

    def catch_up(self) -> bytes:
        return self._stream.flush(zlib.Z_SYNC_FLUSH)

    def finish(self) -> bytes:
        return self._stream.flush()


class Zstd:
    def __init__(self) -> None:
        self._stream = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})

    def compress(self, data: bytes, /) -> bytes:
        return bytes(self._stream.compress(data))

    def catch_up(self) -> bytes:
        return bytes(self._stream.flush(self._stream.FLUSH_BLOCK))

    def finish(self) -> bytes:
        return bytes(self._stream.flush(self._stream.FLUSH_FRAME))


class RowWriter:
    """Writes rows, and starts a new shard before one that might not fit.

    So a shard is larger than its size only if it has a single row. There is always a first file.
    """

    def __init__(
        self,
        output: Output,
        codec: type[Codec] = Plain,
        opening: Callable[[Path], bytes] = lambda path: b"",
    ) -> None:
        """`opening` gives what each file begins with."""
        self._output, self._codec_class, self._opening = output, codec, opening
        self._open()

    def _open(self) -> None:
        self._shard, self._codec = self._output.next_shard(), self._codec_class()
        self._file: IO[bytes] = self._shard.path.open("wb", buffering=CHUNK)
        self._file.write(self._codec.compress(self._opening(self._shard.path)))
        self._at_most = self._file.tell() + _TRAILER  # the file's size if it ended now

    def _close(self) -> None:
        with self._file:
            self._file.write(self._codec.finish())

    def _make_room(self, size: int, limit: int) -> None:
        if self._at_most + size > limit:
            self._file.write(self._codec.catch_up())
            self._at_most = self._file.tell() + _TRAILER
        if self._at_most + size > limit and self._shard.rows:
            self._close()
            self._open()

    def write(self, pieces: Iterable[bytes], size: int) -> None:
        """Adds one row, whose pieces have `size` bytes in all."""
        if self._output.shard_size is not None:
            if self._codec_class is not Plain:
                size += size // 128  # what does not compress grows a little
            self._make_room(size, self._output.shard_size)
        self._file.writelines(map(self._codec.compress, pieces))
        self._at_most += size
        self._shard.rows += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close()
