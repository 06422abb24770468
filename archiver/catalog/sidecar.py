"""Sidecars: each object's rows and checksum in a small file that stays hot.

A sidecar is gzipped JSON lines: the object's own facts, then a line for each row.
"""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from isal import igzip, isal_zlib

from archiver.capture import Capture
from archiver.errors import DamageError
from archiver.store.base import Store

PREFIX = "index/"
_SUFFIX = ".jsonl.gz"
_encode = json.JSONEncoder(separators=(",", ":")).encode


@dataclass
class Sidecar:
    object: str
    size: int
    sha256: str
    rows: list[Capture]
    replaces: list[str] = field(default_factory=list)


def sidecar_key(key: str) -> str:
    """The key of an object's sidecar."""
    return f"{PREFIX}{key}{_SUFFIX}"


def object_key(sidecar: str) -> str:
    """The key of the object that a sidecar describes."""
    return sidecar.removeprefix(PREFIX).removesuffix(_SUFFIX)


def _line(row: Capture) -> str:
    values = {name: value for name, value in row.to_json().items() if value is not None}
    if not row.rendered:
        del values["rendered"]  # release 0.1.0 refuses a sidecar that has it
    return _encode(values)


def write_sidecar(store: Store, sidecar: Sidecar, more: Iterable[bytes] = ()) -> None:
    """`more` gives further rows, as lines that are encoded already."""
    facts = {name: getattr(sidecar, name) for name in ("object", "size", "sha256", "replaces")}
    # Where rows are versions of one page, zlib takes a quarter less for each. Next to the work of
    # a dense object, its lower speed does not count.
    is_dense = sidecar.object.endswith(".zst")
    compressor: Any = (
        zlib.compressobj(6, wbits=31) if is_dense else isal_zlib.compressobj(2, wbits=31)
    )
    pieces = [compressor.compress(f"{_encode(facts)}\n".encode())]
    for at in range(0, len(sidecar.rows), 1024):
        lines = map(_line, sidecar.rows[at : at + 1024])
        pieces.append(compressor.compress("\n".join([*lines, ""]).encode()))
    pieces += map(compressor.compress, more)
    store.put_bytes(sidecar_key(sidecar.object), b"".join([*pieces, compressor.flush()]))


def read_facts(store: Store, key: str) -> dict[str, Any]:
    """A sidecar's first line alone. Raises MissingError or DamageError."""
    decompressor, text, read = isal_zlib.decompressobj(31), b"", 0
    try:
        while b"\n" not in text and (piece := store.read(sidecar_key(key), read, 8192)):
            text, read = text + decompressor.decompress(piece), read + len(piece)
        facts: dict[str, Any] = json.loads(text.partition(b"\n")[0])
        Sidecar(**facts, rows=[])  # raises if a fact is lacking
    except (ValueError, TypeError, isal_zlib.error) as error:
        raise DamageError(sidecar_key(key), 0, f"the sidecar is unreadable ({error})") from None
    return facts


def read_sidecar(store: Store, key: str) -> Sidecar:
    """`key` is the object's. Raises MissingError or DamageError."""
    data = store.read(sidecar_key(key))
    try:
        facts, *rows = igzip.decompress(data).splitlines()
        return Sidecar(**json.loads(facts), rows=[Capture.from_json(json.loads(r)) for r in rows])
    except (ValueError, TypeError, EOFError, OSError, isal_zlib.error) as error:
        raise DamageError(sidecar_key(key), 0, f"the sidecar is unreadable ({error})") from None
