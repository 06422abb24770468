"""Reads archiver.toml. Every complaint names the file, the line and the nearest right key."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from archiver.config import values as v
from archiver.config.collection import CHOOSERS, NOT_FOR_PATTERNS, Collection, Credential, Override
from archiver.config.places import PlaceSettings
from archiver.config.retention import retention
from archiver.config.schema import Declaration
from archiver.config.settings import DECLARED, parse_value
from archiver.errors import UsageError
from archiver.files import is_plain_text, lines_of


def _prose(value: Any) -> str:
    """Unlike other text, it may have several lines."""
    if not isinstance(value, str):
        raise ValueError("expected text")
    return value.strip()


_PATHS = (
    *("archive", "work", "lookup_folder", "search_folder"),
    *("ca_file", "cookies_file", "seeds_file", "prices"),
)
_NOT_FOR_COLLECTIONS = {f.name for f in fields(PlaceSettings)} | {"collection"}
_COLLECTION_KEYS = {k: d for k, d in DECLARED.items() if k not in _NOT_FOR_COLLECTIONS} | {
    "seeds": Declaration([], v.list_of(v.text, commas=False), "URLs.", True),
    "seeds_file": Declaration(None, v.text, "A seed list.", False),
    "title": Declaration(None, v.text, "The collection's name for people.", False),
    "description": Declaration(None, _prose, "What it is about.", False),
    "retention": Declaration(None, retention, "Which old captures it keeps.", False),
}


@dataclass(frozen=True)
class ConfigFile:
    """The settings at the top of the file, and its collections by name."""

    values: dict[str, Any] = field(default_factory=dict, repr=False)
    collections: dict[str, Collection] = field(default_factory=dict)


def read_config(path: Path) -> ConfigFile:
    """The file's settings and collections, all checked. Raises UsageError."""
    try:
        lines = lines_of(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the configuration file {path}: {error.strerror}") from None
    return parse_config(path, lines)


def parse_config(path: Path, lines: list[str]) -> ConfigFile:
    """As `read_config`, for a file that has these lines or is about to."""
    return _Reader(path, lines).read()


class _Reader:
    def __init__(self, path: Path, lines: list[str]) -> None:
        self._path = path
        self._lines = lines

    def read(self) -> ConfigFile:
        try:
            top = tomllib.loads("\n".join(self._lines))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{self._path} is not TOML: {error}{self._hint(error)}") from None
        tables = top.pop("collections", {})
        if isinstance(top.get("collection"), dict | list):
            raise self._error("collection", "", "a collection's table is [collections.NAME]")
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise self._error("collections", "", "a collection's table is [collections.NAME]")
        values = self._parse(top, DECLARED, "", ["collections"])
        return ConfigFile(values, {name: self._collection(name, t) for name, t in tables.items()})

    def _hint(self, error: Exception) -> str:
        number = re.search(r"line (\d+)", str(error))
        line = self._lines[int(number[1]) - 1] if number else ""
        if not is_plain_text(line):
            return "; save it as plain text in UTF-8"
        if re.search("[\u2018\u2019\u201c-\u201e]", line):
            return "; that line has curly quotes, and TOML needs straight ones"
        if re.search("[\u00a0\u200b\u202f\ufeff]", line):
            return "; that line has a non-breaking or invisible space"
        if "\\" in line:
            return "; put text with backslashes between 'single quotes'"
        return ""

    def _collection(self, name: str, table: dict[str, Any]) -> Collection:
        try:
            v.name(name)
        except ValueError as error:
            raise self._error(name, "", f"bad collection name {name!r}: {error}") from None
        overrides = self._entries(name, table, "overrides", Override)
        credentials = self._entries(name, table, "credentials", Credential)
        for override in overrides:
            chosen = [key for key in CHOOSERS if getattr(override, key) is not None]
            if len(chosen) != 1:
                problem = "an override needs `domain` or `match` or `seed`, and only one of them"
                raise self._error("overrides", name, problem)
            for key in NOT_FOR_PATTERNS:
                if override.match and getattr(override, key) is not None:
                    problem = f"`{key}` needs `domain` or `seed`, not `match`"
                    raise self._error("overrides", name, problem)
        if any(credential.origin is None for credential in credentials):
            raise self._error("credentials", name, "credentials need an `origin`")
        values = self._parse(table, _COLLECTION_KEYS, name, ["overrides", "credentials"])
        seeds, seeds_file = values.pop("seeds", ()), values.pop("seeds_file", None)
        about = values.pop("title", None), values.pop("description", None)
        kept = values.pop("retention", ())
        return Collection(name, seeds, seeds_file, values, overrides, credentials, *about, kept)

    def _entries(self, name: str, table: dict[str, Any], key: str, kind: Any) -> tuple[Any, ...]:
        entries = table.pop(key, [])
        if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
            raise self._error(key, name, f"write each entry under [[collections.{name}.{key}]]")
        declared = {f.name: f.metadata["setting"] for f in fields(kind)}
        return tuple(kind(**self._parse(entry, declared, name, [])) for entry in entries)

    def _parse(
        self,
        table: dict[str, Any],
        declared: Mapping[str, Declaration],
        collection: str,
        also: list[str],
    ) -> dict[str, Any]:
        values = {}
        for key, value in table.items():
            if key not in declared:
                hint = v.nearest(key.lower(), [*declared, *also])
                if key in _COLLECTION_KEYS and not collection:
                    hint = "; it belongs under [collections.NAME]"
                elif key in _NOT_FOR_COLLECTIONS:
                    hint = "; it belongs at the top of the file"
                raise self._error(key, collection, f"unknown key {key!r}{hint}")
            values[key] = parse_value(declared[key], value, f"{key} ({self._at(key, collection)})")
            # Relative to the file, since cron starts in another folder.
            if key in _PATHS and isinstance(values[key], str) and "://" not in values[key]:
                values[key] = str(self._path.parent / Path(values[key]).expanduser())
        return values

    def _error(self, key: str, collection: str, problem: str) -> UsageError:
        return UsageError(f"{self._at(key, collection)}: {problem}")

    def _at(self, key: str, collection: str) -> str:
        """tomllib keeps no positions, so the key is looked for below its table's heading."""
        name = re.escape(key)
        mention = re.compile(rf"""(^|[{{,])\s*["']?{name}["']?\s*[=.]|^\s*\[[^#=]*{name}""")
        heading = re.compile(rf"""\s*\[+\s*collections\.["']?{re.escape(collection)}["'.\]\s]""")
        start = next((n for n, line in enumerate(self._lines) if heading.match(line)), 0)
        for number in range(start, len(self._lines)):
            if mention.search(self._lines[number]):
                return f"{self._path}, line {number + 1}"
        return str(self._path)
