"""Changes one collection in archiver.toml, and keeps the file's comments and layout.

The file is replaced in one step, and only by a text that is valid and differs in nothing else.
"""

import fcntl
import hashlib
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Table

from archiver.config.file import parse_config
from archiver.errors import UsageError
from archiver.files import lines_of, replace_file


class EditedMeanwhileError(UsageError):
    """The collection is no longer as it was when the editor read it."""


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _checked(path: Path, text: str) -> dict[str, Any]:
    parse_config(path, text.split("\n"))
    return tomllib.loads(text)


def table_of(path: Path, name: str) -> dict[str, Any] | None:
    """A collection's values as they are written, or None if the file does not have it."""
    tables = _checked(path, "\n".join(lines_of(_read(path)))).get("collections", {})
    found: dict[str, Any] | None = tables.get(name)
    return found


def version_of(table: Mapping[str, Any] | None) -> str:
    """What an editor gives back, to show which table it began with. Empty for no table."""
    return "" if table is None else hashlib.sha256(repr(table).encode()).hexdigest()[:16]


def edit_collection(path: Path, name: str, changes: Mapping[str, Any], version: str) -> None:
    """Sets these keys, and removes those that are None. It makes the table and the file if need be.

    Raises UsageError, and then the file is as it was.
    """

    def edit(text: str, tables: dict[str, Any]) -> str:
        if name not in tables:
            heading = tomlkit.dumps({"collections": {name: {}}})
            text = f"{text.rstrip()}\n\n{heading}" if text.strip() else heading
        document: Any = tomlkit.parse(text)
        table = document["collections"][name]
        with _above_closing_comments(table):
            for key, value in changes.items():
                _set(table, key, value)
        merged = {**tables.get(name, {}), **changes}
        tables[name] = {key: value for key, value in merged.items() if value is not None}
        return tomlkit.dumps(document)

    _rewrite(path, name, version, edit)


def remove_collection(path: Path, name: str, version: str) -> None:
    """Comments on lines of their own stay, since they may be about the next table."""

    def edit(text: str, tables: dict[str, Any]) -> str:
        document: Any = tomlkit.parse(text)
        for key in tables.pop(name):
            del document["collections"][name][key]
        heading = rf"""^[ \t]*\[\s*collections\s*\.\s*["']?{re.escape(name)}["']?\s*\].*\n?"""
        return re.sub(heading, "", tomlkit.dumps(document), flags=re.M)

    _rewrite(path, name, version, edit)


@contextmanager
def _above_closing_comments(table: Any) -> Iterator[None]:
    """tomlkit counts the comment above the next heading to this table, and would add below it."""
    body = table.value.body if isinstance(table, Table) else []
    closing = []
    while body and body[-1][0] is None:
        closing.append(body.pop())
    yield
    body.extend(reversed(closing))


def _set(table: Any, key: str, value: Any) -> None:
    if value is None:
        table.pop(key, None)
    elif isinstance(value, list):
        if not isinstance(table.get(key), Array):
            table[key] = tomlkit.array().multiline(len(value) > 1)
        _set_items(table[key], value)
    else:
        table[key] = value


def _set_items(array: Array, wanted: list[str]) -> None:
    """In place, so that an item which stays where it is keeps its comment."""
    kept = {*wanted}
    for index in reversed(range(len(array))):
        if array[index] not in kept:
            del array[index]
    for index, item in enumerate(wanted):
        if index == len(array) or array[index] != item:
            array.insert(index, item)
    while len(array) > len(wanted):
        del array[len(array) - 1]


def _rewrite(
    path: Path, name: str, version: str, edit: Callable[[str, dict[str, Any]], str]
) -> None:
    """`edit` gives the new text, and changes the collections' tables to what that should mean."""
    target = path.resolve()  # a link stays a link
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # against another editor of ours
        data = _read(target)
        text = "\n".join(lines_of(data))
        expected: dict[str, Any] = {"collections": {}} | _checked(path, text)
        if version_of(expected["collections"].get(name)) != version:
            raise EditedMeanwhileError(f"The collection {name} has been changed by somebody else")
        try:
            text = edit(text, expected["collections"])
            is_right = {"collections": {}} | tomllib.loads(text) == expected
        except (TOMLKitError, tomllib.TOMLDecodeError):
            is_right = False
        if not is_right:
            raise UsageError(
                f"The collection cannot be changed safely, as {path} is written. Give each "
                "collection one table, under a heading such as [collections.NAME]."
            )
        _checked(path, text)
        replace_file(target, text.replace("\n", "\r\n" if b"\r\n" in data else "\n").encode())
    finally:
        os.close(folder)
