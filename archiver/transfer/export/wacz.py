"""A WACZ 1.1.1 package: the WARC export, its index and its list of pages, in one ZIP file."""

import gzip
import hashlib
import json
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from archiver.archive.reader import ArchiveReader
from archiver.archive.setups import read_about
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.catalog.cdx import cdx_fields, cdxj_line
from archiver.catalog.scratch.database import sort_on_disk
from archiver.times import iso, now
from archiver.transfer.export import warc
from archiver.transfer.export.output import Output
from archiver.version import VERSION
from archiver.warc.describe import HTML, describe_group, group_records
from archiver.warc.reader import read_records
from archiver.warc.segment import file_chunks
from archiver.web.request_key import keyed_request

_WARC, _INDEX = "data.warc.gz", "index.cdx.gz"
_BLOCK_LINES = 1000


def _sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def _line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _index_lines(path: Path) -> Iterator[bytes]:
    for group in group_records(read_records(file_chunks(path), _WARC)):
        row = describe_group(group, _WARC, titles=False)
        if row.type not in CAPTURE_TYPES:
            continue
        fields = cdx_fields(row)
        for record in group:
            request = next(record.block.chunks(), b"") if record.type == "request" else b""
            if keyed := keyed_request(request):  # ReplayWeb.page makes its own key of these
                fields |= {"method": keyed.method, "requestBody": keyed.query}
        yield cdxj_line(fields).encode()


def _index_blocks(path: Path, contents: list[bytes]) -> Iterator[bytes]:
    """Gzips the index in blocks, and notes each in `contents`, so a reader fetches only one."""
    contents.append(b"!meta 0 " + _line({"format": "cdxj-gzip-1.0", "filename": _INDEX}))
    lines, offset = sort_on_disk(_index_lines(path)), 0
    while block := [*islice(lines, _BLOCK_LINES)]:
        data = gzip.compress(b"".join(block), mtime=0)
        place = {"offset": offset, "length": len(data), "digest": _sha256(data)}
        contents.append(b" ".join([*block[0].split(b" ", 2)[:2], _line(place)]))
        offset += len(data)
        yield data


def _pages(rows: Iterable[Capture], collections: set[str]) -> Iterator[bytes]:
    """Notes each row's collection in `collections`."""
    yield _line({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"})
    for row in rows:
        collections.add(row.collection)
        if row.mime in HTML and row.status in (None, 200, 304) and row.kind != "embed":
            page = {"id": row.record_id.strip("<>"), "url": row.url, "ts": iso(row.time)}
            yield _line(page | {"title": row.title or row.url})


def _about(reader: ArchiveReader, collections: set[str]) -> dict[str, str]:
    """The titles and descriptions of the collections in the package."""
    found = [read_about(reader.archive.store, name) for name in sorted(collections)]
    about = {
        "title": "; ".join(each.title for each in found if each.title),
        "description": "\n\n".join(each.description for each in found if each.description),
    }
    return {name: text for name, text in about.items() if text}


def _add(package: zipfile.ZipFile, name: str, pieces: Iterable[bytes]) -> dict[str, Any]:
    entry, digest = zipfile.ZipInfo(name, time.gmtime()[:6]), hashlib.sha256()
    entry.external_attr = 0o644 << 16
    # Readers take ranges of the gzipped members straight out of the package.
    entry.compress_type = zipfile.ZIP_STORED if name.endswith(".gz") else zipfile.ZIP_DEFLATED
    with package.open(entry, "w", force_zip64=True) as member:
        for piece in pieces:
            member.write(piece)
            digest.update(piece)
    facts = {"hash": f"sha256:{digest.hexdigest()}", "bytes": entry.file_size}
    return {"name": name.rpartition("/")[2], "path": name, **facts}


def write(reader: ArchiveReader, rows: Iterable[Capture], output: Output) -> None:
    """Writes the package. It needs room beside it for a second copy of the records."""
    path = output.next_shard().path
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.") as folder,
        zipfile.ZipFile(path, "w") as package,
    ):
        records = Path(folder) / _WARC
        warc.write(reader, rows, Output(records, ".warc.gz"))
        contents: list[bytes] = []
        collections: set[str] = set()
        resources = [
            _add(package, f"archive/{_WARC}", file_chunks(records)),
            _add(package, f"indexes/{_INDEX}", _index_blocks(records, contents)),
            _add(package, "indexes/index.idx", contents),
            # Without a type, validators read the list of pages as a table with fixed columns.
            _add(package, "pages/pages.jsonl", _pages(rows, collections)) | {"type": "file"},
        ]
        manifest = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "created": now().strftime("%Y-%m-%dT%H:%M:%SZ"),
            "software": f"scrapy-archiver {VERSION}",
            **_about(reader, collections),
            "resources": resources,
        }
        listed = _add(package, "datapackage.json", [json.dumps(manifest, indent=2).encode()])
        seal = {"path": listed["path"], "hash": listed["hash"]}
        _add(package, "datapackage-digest.json", [_line(seal)])
