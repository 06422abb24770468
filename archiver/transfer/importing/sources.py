"""Opens a file by what it holds, not by its name, and hands out its whole records."""

import re
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from archiver.errors import DamageError, UsageError
from archiver.exchange import CHUNK
from archiver.transfer.importing.compressed import compressed_records
from archiver.transfer.importing.formats import WARC, Format, format_of
from archiver.transfer.importing.members import (
    GZIP,
    Codec,
    DictionaryError,
    Sink,
    codec_for,
    codec_of,
)
from archiver.transfer.importing.plain import RecordFinder, Span
from archiver.warc.record import Record

_ZIP = re.compile(rb"PK\x03\x04")
_ZIP_ENTRY = struct.Struct("<8xH8xI4xHH")  # method, stored size, lengths of name and extra
_HELD = re.compile(r"\.(w?arc(\.gz|\.zst)?|wacz)$", re.I)
_DEEPEST = 4  # layers of zip and compression around a file of records
_SNIFFED = 16384


class _Enough(Exception):
    pass


def _unpack_all(span: Span, codec: Codec, at: int, sink: Sink) -> int:
    """Gives where the first faulty member begins, or the size."""
    while at < span.size and (member := codec.unpack(span, at, sink)).fault is None:
        at = member.end
    return at


def _is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def _peek(span: Span, codec: Codec, at: int) -> bytes:
    """The first bytes that unpacking gives."""
    data = bytearray()

    def keep(piece: bytes) -> None:
        data.extend(piece)
        if len(data) >= _SNIFFED:
            raise _Enough

    with suppress(_Enough):
        _unpack_all(span, codec, at, keep)
    return bytes(data)


def _sniff(span: Span) -> tuple[Codec | None, Format | None] | None:
    """The compression and the format; no format if another layer lies inside. None if unknown.

    Raises DictionaryError.
    """
    head = span.read(0, CHUNK)
    if _ZIP.match(head):
        return None, None
    if codec := codec_for(span):
        inside = _peek(span, codec, 0)
        if codec_of(inside) or _ZIP.match(inside):
            return codec, None
        if _is_tar(inside):
            return None
        if kind := format_of(inside):
            return codec, kind
    elif (kind := format_of(head[:_SNIFFED])) and kind.start.match(head.lstrip(b"\r\n")):
        return None, kind
    elif _is_tar(head):
        return None
    # The start may be what is damaged.
    plain = None if codec else WARC.start.search(head)
    for match in (codec or GZIP).magic.finditer(head, 1, plain.start() if plain else CHUNK):
        if kind := format_of(_peek(span, codec or GZIP, match.start())):
            return codec or GZIP, kind
    return (None, WARC) if plain else None


def check_source(path: Path) -> None:
    """Raises UsageError for what cannot be imported at all."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder: name the files in it, as in {path}/*.warc.gz")
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file: save it as one first")
        with path.open("rb") as file:
            span = Span(file)
            layers = _sniff(span)
            if layers == (None, None) and zipfile.is_zipfile(file) and not _holds_records(span):
                raise UsageError(f"{path} is a zip file with no WARC or ARC file in it")
            # A file that is cut very short is damaged, and not of another kind.
            codec = codec_for(span)
            if layers is None and not (codec and _cut_short(span, codec)):
                what = "not a WARC, ARC or WACZ file" if span.size else "empty"
                raise UsageError(f"{path} is {what}")
    except DictionaryError:
        pass  # reading it will name the damage
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}") from None


def _cut_short(span: Span, codec: Codec) -> bool:
    return len(_peek(span, codec, 0)) < 10 and bool(codec.unpack(span, 0, lambda _: None).fault)


def _holds_records(span: Span) -> bool:
    try:
        return any(map(_HELD.search, zipfile.ZipFile(span.file).namelist()))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return True  # reading it will name the damage


class SourceReader:
    """Reports damage and goes on. Large things that must be unpacked go to `folder`."""

    def __init__(self, folder: Path, damage: Callable[[DamageError], None]) -> None:
        self._folder = folder
        self._damage = damage

    def files(self, path: Path) -> Iterator[tuple[str, Iterator[Record]]]:
        """The name and the records of the file, or of each file in it."""
        with path.open("rb") as file:
            yield from self._open(Span(file), str(path), 0)

    @contextmanager
    def _scratch(self) -> Iterator[Span]:
        with tempfile.SpooledTemporaryFile(16 * CHUNK, dir=str(self._folder)) as file:
            yield Span(file)

    def _report(self, name: str, offset: int, problem: str) -> None:
        self._damage(DamageError(name, offset, problem))

    def _open(self, span: Span, name: str, depth: int) -> Iterator[tuple[str, Iterator[Record]]]:
        report = partial(self._report, name)
        try:
            layers = _sniff(span) if depth <= _DEEPEST else None
        except DictionaryError as error:
            report(0, str(error))
            return
        if layers is None:
            report(0, "no WARC or ARC record can be read from it")
            return
        codec, kind = layers
        with self._scratch() as scratch:
            if codec and kind:
                yield name, compressed_records(span, codec, kind, scratch, report)
            elif kind:
                yield name, (record for record, _ in RecordFinder(span, kind).records(report))
            elif codec:
                end = _unpack_all(span, codec, 0, scratch.append)
                if end < span.size:
                    report(end, f"the outer {codec.name} cannot be unpacked whole")
                yield from self._open(scratch, name, depth + 1)
            else:
                for entry in self._unzip(span, name, scratch):
                    yield from self._open(scratch, f"{name}:{entry}", depth + 1)

    def _unzip(self, span: Span, name: str, scratch: Span) -> Iterator[str]:
        """Puts each file of records in turn into `scratch`, and gives its name."""
        try:
            package = zipfile.ZipFile(span.file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            self._report(name, span.size, "its table of contents is missing or unreadable")
            yield from _stored_entries(span, scratch)
            return
        wacz = "datapackage.json" in package.namelist()
        for entry in package.infolist():
            held = _HELD.search(entry.filename) or (wacz and entry.filename.startswith("archive/"))
            if not held or entry.is_dir() or entry.filename.startswith("__MACOSX/"):
                continue
            if entry.header_offset < 0:  # bytes are missing before the table of contents
                self._report(name, 0, "its files are not where its table of contents says")
                yield from _stored_entries(span, scratch)
                return
            scratch.clear()
            try:
                with package.open(entry) as file:
                    while chunk := file.read(CHUNK):
                        scratch.append(chunk)
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
                self._report(name, entry.header_offset, f"{entry.filename} fails ({error})")
                if entry.compress_type == zipfile.ZIP_STORED:
                    _copy_entry(span, entry.header_offset, entry.compress_size, scratch)
                if not codec_of(scratch.read(0, 4)):  # no checksum could tell what is whole
                    continue
            yield entry.filename


def _copy_entry(span: Span, at: int, size: int, scratch: Span) -> int:
    """Gives where the entry ends."""
    header = span.read(at, _ZIP_ENTRY.size).ljust(_ZIP_ENTRY.size, b"\0")
    start = at + _ZIP_ENTRY.size + sum(_ZIP_ENTRY.unpack(header)[2:])
    scratch.clear()
    for chunk in span.chunks(start, start + size):
        scratch.append(chunk)
    return start + size


def _stored_entries(span: Span, scratch: Span) -> Iterator[str]:
    """WACZ stores its WARC files as they are, so those of a cut download can still be read."""
    at = 0
    while (at := span.find(_ZIP, at)) + _ZIP_ENTRY.size <= span.size:
        method, size, length, _ = _ZIP_ENTRY.unpack(span.read(at, _ZIP_ENTRY.size))
        name = span.read(at + _ZIP_ENTRY.size, length).decode("utf-8", "replace")
        if method == zipfile.ZIP_STORED and _HELD.search(name):
            # A size that is given only after the data, or in 64 bits, is taken as all the rest.
            at = _copy_entry(span, at, size if 0 < size < 0xFFFFFFFF else span.size, scratch)
            yield name
        else:
            at += 1
