"""A seed list with its other columns: each is a setting of the seed, or describes it."""

import logging
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from archiver.config.collection import CHOOSERS, Override
from archiver.config.settings import DECLARED
from archiver.errors import UsageError
from archiver.web.seeds import Seeds, parse_seeds
from archiver.web.urls import domain_of

logger = logging.getLogger(__name__)

MOST_WITH_SETTINGS = 100_000  # each worker and each look at the crawl's state reads them all
_MOST_SHOWN = 50
_SETTINGS = {f.name: f.metadata["setting"] for f in fields(Override) if f.name not in CHOOSERS}
_PATTERNS = ("include", "exclude")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,'\s]\d{3})+")
# A list's own "Include" may hold a tick, a yes or a sentence. As a pattern, that would lose a site.
_NO_PATTERN = re.compile(
    r"yes|no|[ynjx01?-]|true|false|ja|nein|oui|non|si|ok|all|none|n/a|[^\x00-\x7f]+"
    r"|[^[\s]*\s[^[]*",  # no URL holds a space
    re.I,
)
_SECRET = re.compile(
    r"\b(?:\w*passw\w*|passphrase|pwd|kennwort|mot de passe|log ?in|credential|secret|token"
    r"|api ?key|cookie)s?\b"
)
_DECIMAL_COMMA = re.compile(r"^(\d+),(\d\d?)(?=\s*[a-z]*$)")


@dataclass(frozen=True)
class SeedList:
    urls: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()  # what their rows set
    descriptions: dict[str, dict[str, str]] = field(default_factory=dict)  # by URL and heading

    def __add__(self, other: "SeedList") -> "SeedList":
        urls = tuple(dict.fromkeys(self.urls + other.urls))
        return SeedList(
            urls, self.overrides + other.overrides, other.descriptions | self.descriptions
        )


def read_seed_file(name: str, *, quiet: bool = False) -> SeedList:
    """Reads a file, or standard input for `-`. It tells of its columns and of each bad line."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the seed list {name}: {error.strerror}") from None
    parsed = parse_seed_list(data, name)
    if not quiet:
        _warn(parsed.left_out, f"Left out %d more lines of {_as_is(name)}")
        _warn(parsed.notes, f"%d more notes on {_as_is(name)}")
    return parsed.seed_list


@dataclass(frozen=True)
class ParsedList:
    seed_list: SeedList
    seeds: Seeds  # with the cells as they were written
    left_out: list[str]  # a sentence for each bad line
    notes: list[str]  # on its columns and cells


def parse_seed_list(data: bytes, name: str) -> ParsedList:
    """`name` is for messages. Raises UsageError if there is no seed in it."""
    try:
        seeds = parse_seeds(data)
        columns = _Columns(seeds)
        found = columns.read()
    except UsageError as error:
        raise UsageError(f"Cannot read the seed list {name}: {error}") from None
    rejects = [f"{name}, line {reject.line}: {reject.problem}" for reject in seeds.rejects]
    if not seeds.urls:
        raise UsageError(f"{name} holds no valid seed" + "".join(f"; {r}" for r in rejects[:3]))
    notes = [f"{name}{note}" for note in columns.notes]
    return ParsedList(found, seeds, [f"Left out {reject}" for reject in rejects], notes)


def _as_is(text: str) -> str:
    return text.replace("%", "%%")


def _warn(lines: list[str], more: str) -> None:
    for line in lines[:_MOST_SHOWN]:
        logger.warning("%s", line)
    if len(lines) > _MOST_SHOWN:
        logger.warning(more, len(lines) - _MOST_SHOWN)


class _Columns:
    def __init__(self, seeds: Seeds) -> None:
        self._seeds = seeds
        self._headings = [*dict.fromkeys(heading for row in seeds.rows for heading in row.cells)]
        self.notes: list[str] = []  # each follows the file's name
        self._settings: dict[str, str] = {}  # by heading
        self._unfit: list[str] = []
        self._secret = [heading for heading in self._headings if is_secret(heading)]
        for heading in self._headings:
            if name := _named(heading, _SETTINGS):
                self._take_setting(heading, name)

    def _take_setting(self, heading: str, name: str) -> None:
        if name in self._settings.values():
            self._unfit.append(f"{heading} (an earlier column is the setting {name})")
            return
        cells = {row.cells[heading] for row in self._seeds.rows if heading in row.cells}
        # A library's own "Scope" may say "regional", and is then no setting at all.
        if any(not isinstance(parse_cell(name, cell), ValueError) for cell in cells):
            self._settings[heading] = name
        else:
            self._unfit.append(f"{heading} (none of its cells is a value of the setting {name})")

    def read(self) -> SeedList:
        found = self._read_rows()
        if len(found.overrides) > MOST_WITH_SETTINGS:  # its URLs can be crawled all the same
            self._unfit += [f"{heading} (not applied)" for heading in self._settings]
            self._settings, self.notes = {}, []
            found = self._read_rows()
            self.notes.append(
                f": No column is a setting, since more than {MOST_WITH_SETTINGS:,} seeds would "
                "have their own. Give the usual values to the collection, and empty their cells."
            )
        self.notes[:0] = self._which_is_which()
        return found

    def _read_rows(self) -> SeedList:
        values: dict[str, dict[str, Any]] = {}
        descriptions: dict[str, dict[str, str]] = {}
        for line, url, cells in self._seeds.rows:
            own, described = self._read_row(line, cells)
            if values.setdefault(url, own) != own:
                self.notes.append(f", line {line}: {url} is listed twice. Its first settings hold.")
            if described:
                descriptions[url] = described | descriptions.get(url, {})
        # A seed with no settings must not get those of another whose scope it lies in.
        domains = {domain_of(url) for url, own in values.items() if own}
        overrides = tuple(
            Override(seed=url, **values.get(url, {}))
            for url in (self._seeds.urls if domains else ())
            if domain_of(url) in domains
        )
        return SeedList(tuple(self._seeds.urls), overrides, descriptions)

    def _read_row(self, line: int, cells: dict[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
        values, described = {}, {}
        for heading, cell in cells.items():
            if heading in self._secret:
                continue
            name = self._settings.get(heading)
            value = parse_cell(name, cell) if name else None
            if isinstance(value, ValueError):
                self.notes.append(
                    f", line {line}: {cell[:100]!r} is no value for {heading} ({value}), so the "
                    "collection's holds."
                )
            if name is None or isinstance(value, ValueError):
                described[heading] = cell
            else:
                values[name] = value
        return values, described

    def _which_is_which(self) -> list[str]:
        notes = [f": {self._seeds.sheet_note}"] if self._seeds.sheet_note else []
        settings = [f"{heading} ({name})" for heading, name in self._settings.items()]
        others = [
            _with_hint(heading)
            for heading in self._headings
            if not _named(heading, _SETTINGS) and heading not in self._secret
        ]
        for what, listed in (("Settings", settings), ("Description", others + self._unfit)):
            if listed:
                notes.append(f": {what} of each seed: {', '.join(listed)}")
        if self._secret:
            notes.append(
                f": Neither used nor stored, since they may be secret: {', '.join(self._secret)}. "
                "Logins go in the collection's `credentials`."
            )
        return notes


def is_secret(heading: str) -> bool:
    """Whether a column is named like a password, and so is never stored."""
    return _SECRET.search(re.sub(r"[\W_]+", " ", heading.casefold())) is not None


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _named(heading: str, names: Iterable[str]) -> str | None:
    return next((name for name in names if _plain(name) == _plain(heading)), None)


def _with_hint(heading: str) -> str:
    if name := _named(heading, DECLARED):
        return f"{heading} (a seed cannot set {name})"
    close = get_close_matches(heading.casefold().replace(" ", "_"), _SETTINGS, 1, 0.8)
    return f"{heading} (did you mean {close[0]}?)" if close else heading


def parse_cell(name: str, cell: str) -> Any:
    """The value, or a ValueError. Numbers may be written as a spreadsheet shows them."""
    value: str | list[str] = cell
    if name in _PATTERNS:
        value = [line.strip() for line in cell.splitlines() if line.strip()]
        if any(map(_NO_PATTERN.fullmatch, value)):
            return ValueError("expected a pattern for URLs on each line, such as /calendar/")
    elif name.startswith("max_") and "time" not in name and _GROUPED.fullmatch(cell):
        value = re.sub(r"\D", "", cell)
    elif name != "user_agent":
        value = _DECIMAL_COMMA.sub(r"\1.\2", cell.lower())
    try:
        return _SETTINGS[name].parse(value)
    except ValueError as error:
        return error
