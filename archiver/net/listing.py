"""Reads an FTP directory listing, and writes it as a page of links. No I/O.

Names stay bytes throughout: servers do not say which encoding they are in.
"""

import re
from html import escape
from urllib.parse import quote

from archiver.files import text_of

_UNIX = re.compile(
    rb"([-a-zA-Z])[-a-zA-Z]{9}.{0,200}?\d +"
    rb"(?:(?:[^\s\d]{3,9} +\d{1,2}|\d{1,2} +[^\s\d]{3,9}) +(?:\d{4}|\d{1,2}:\d\d)"
    rb"|\d{4}-\d\d-\d\d +\d\d:\d\d) (.+)"
)
_DOS = re.compile(rb"[\d/-]{8,10} +\d\d?:\d\d ?(?:[AP]M)? +(?:(<DIR>) +|[\d,]+ )(.+)", re.I)
_MLSD = re.compile(rb"((?:[^ =;]+=[^;]*;)*) (.+)")
_TYPE = re.compile(rb"(?:^|;)type=([^;]*)")
_TOTAL = re.compile(rb"total \d+\w?", re.I)

Entries = dict[bytes, bool]  # each name, and whether it is known to be a directory


def parse_listing(command: str, data: bytes) -> tuple[Entries, bool]:
    """The entries, and whether every line was understood."""
    entries: Entries = {}
    understood = True
    for line in data.split(b"\n"):
        line = line.removesuffix(b"\r")
        if not line or (command != "NLST" and _TOTAL.fullmatch(line)):
            continue
        entry = _parse_line(command, line)
        if entry is None:
            understood = False
            continue
        name = entry[0].rstrip(b"/").rpartition(b"/")[2]
        if name not in (b"", b".", b".."):
            entries[name] = entry[1]
    return entries, understood


def _parse_line(command: str, line: bytes) -> tuple[bytes, bool] | None:
    if command == "NLST":
        return line, line.endswith(b"/")
    if command == "MLSD":
        if not (match := _MLSD.fullmatch(line)):
            return None
        kind = found[1] if (found := _TYPE.search(match[1].lower())) else b""
        return b"." if kind in (b"cdir", b"pdir") else match[2], kind == b"dir"
    if match := _UNIX.fullmatch(line):
        return match[2].partition(b" -> ")[0] if match[1] == b"l" else match[2], match[1] == b"d"
    if match := _DOS.fullmatch(line):
        return match[2], bool(match[1])
    return None


def render_listing(url: str, path: bytes, entries: Entries) -> bytes:
    """`url` ends in a slash. There are no sizes or dates, so the same names give the same page."""
    title = f"Index of {_shown(path.rstrip(b'/'))}/"
    lines = ["<!DOCTYPE html>", '<meta charset="utf-8">', f"<title>{title}</title>", "<ul>"]
    base = escape(url)
    for name in sorted(entries):
        slash = "/" if entries[name] else ""
        link = base + quote(name, safe="") + slash
        lines.append(f'<li><a href="{link}">{_shown(name)}{slash}</a></li>')
    return "\n".join([*lines, "</ul>", ""]).encode()


def _shown(name: bytes) -> str:
    return escape(text_of(name))
