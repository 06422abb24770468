"""Sidecars written and read as Arrow columns, many times faster than row by row."""

import io
import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from isal import igzip, isal_zlib

from archiver.capture import COLUMNS
from archiver.catalog.sidecar import sidecar_key
from archiver.errors import DamageError
from archiver.store.base import Store

_PLAIN = bytes(set(range(0x20, 0x100)) - set(b'"\\'))


def _escaped(texts: Any) -> Any:
    special = set(texts.buffers()[2].to_pybytes().translate(None, _PLAIN).decode())
    for sign in sorted(special, reverse=True):  # the backslash first
        texts = pc.replace_substring(texts, sign, json.dumps(sign)[1:-1])
    return texts


def _json_values(column: Any) -> tuple[str, Any, str]:
    """The values as text, and what goes before and after each."""
    if pa.types.is_timestamp(column.type):
        texts = column.cast(pa.timestamp("us")).cast(pa.string())
        return '"', pc.binary_replace_slice(texts, 10, 11, "T"), 'Z"'
    if pa.types.is_string(column.type):
        return '"', _escaped(column), '"'
    return "", column.cast(pa.string()), ""


def json_lines(rows: Any) -> bytes:
    """Catalog rows as a sidecar's lines. Nulls are left out, and the first column has none."""
    parts: list[Any] = []
    for name in COLUMNS:
        column = rows[name].combine_chunks()
        if name == "rendered":  # release 0.1.0 refuses a sidecar that has it
            column = pc.if_else(column, column, None)
        if column.null_count < len(column):
            before, values, after = _json_values(column)
            member = [f'{"," if parts else "{"}"{name}":{before}', values, after]
            parts += [pc.binary_join_element_wise(*member, "")] if column.null_count else member
    lines = pc.binary_join_element_wise(*parts, "}\n", "", null_handling="replace")
    return bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def read_columns(store: Store, key: str, texts: Iterable[str], numbers: Iterable[str]) -> Any:
    """Some columns of an object's sidecar. Raises MissingError or DamageError."""
    schema = pa.schema(dict.fromkeys(texts, pa.string()) | dict.fromkeys(numbers, pa.int64()))
    parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=2 << 20)
    data = store.read(sidecar_key(key))
    try:
        with igzip.open(io.BytesIO(data)) as lines:
            lines.readline()
            return pyarrow.json.open_json(lines, reading, parsing).read_all()
    except (ValueError, EOFError, OSError, isal_zlib.error) as error:
        raise DamageError(sidecar_key(key), 0, f"the sidecar is unreadable ({error})") from None
