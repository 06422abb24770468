"""The URLs that a crawl starts from, as people type them and save them."""

import re
from typing import NamedTuple

from archiver.errors import UsageError
from archiver.files import is_plain_text, lines_of
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.seed_table import Row, seed_cells, table_rows, tidy
from archiver.web.urls import host_of, is_address, normalize, redact
from archiver.web.workbooks import is_workbook, sheets_of

_SCHEMES = ("http", "https", "ftp")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*+):(?![0-9]++(?:[/?#]|\Z))", re.I)  # but not host:port
_HOST = re.compile(r"\[[0-9a-f:.]++\]|(?:[\w-]++\.?)++", re.I)
_IPV4 = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
_FILE_NAME = re.compile(r"[^/]*\.(?:txt|csv|tsv|xlsx?|toml|html?|xml|json)", re.I)
_TRAILING_COMMENT = re.compile(r"\s#")


class Reject(NamedTuple):
    """A line of a seed file that gave no URL."""

    line: int
    text: str  # with no password
    problem: str


class SeedRow(NamedTuple):
    line: int
    url: str
    cells: dict[str, str]  # the others that are filled, by heading


class Seeds(NamedTuple):
    """What a seed file holds."""

    urls: list[str]  # normalised, each once, in the file's order
    rejects: list[Reject]
    rows: list[SeedRow]  # of the seeds that have other cells
    sheet_note: str = ""


def parse_seed(text: str, schemes: tuple[str, ...] = _SCHEMES) -> str:
    """A bare name is taken as https, and localhost or an IP address as http."""
    text = tidy(text)
    shown = repr(_shown(text))
    if not text:
        raise UsageError("A seed URL is empty.")
    if len(text) > MAX_URL_LENGTH:
        raise UsageError(f"{shown} is longer than {MAX_URL_LENGTH} characters.")
    scheme = _SCHEME.match(text)
    if scheme and text.startswith("//", scheme.end()) and scheme[1].lower() not in schemes:
        raise UsageError(f"{shown} cannot be crawled: the scheme must be {', '.join(schemes)}.")
    if scheme and scheme[1].lower() in schemes:
        url = normalize(text)
    elif "@" in text.partition("/")[0] and scheme and scheme[1].lower() != "mailto":
        url = normalize(f"https://{text}")
    elif _FILE_NAME.fullmatch(text):
        raise UsageError(f"{shown} looks like a file, not a URL: give a list of URLs with --seeds.")
    else:
        url = _with_scheme(text.removeprefix("//"))
    if url is None or not _HOST.fullmatch(_bracketed(host_of(url))) or "\n" in text:
        raise UsageError(f"{shown} is not a URL such as https://example.org/.")
    if redact(url) != url:
        raise UsageError(
            f"The URL {_shown(redact(url))!r} came with a user name or password, which would be "
            "stored in the archive: put them in the collection's credentials setting instead."
        )
    if len(url) > MAX_URL_LENGTH:
        raise UsageError(f"{shown} is longer than {MAX_URL_LENGTH} characters.")
    return url


def parse_seeds(data: bytes, schemes: tuple[str, ...] = _SCHEMES) -> Seeds:
    """A list, or a table with a column of URLs. UsageError only if the file is neither."""
    if is_workbook(data):
        return _seeds_in_workbook(data, schemes)
    lines = lines_of(data)
    for number, line in enumerate(lines, 1):
        if not is_plain_text(line):
            raise UsageError(
                f"Line {number} of the file is not plain text. If it is a spreadsheet, a document "
                "or a compressed file, or mixes encodings, save it as text or CSV in UTF-8, or as "
                ".xlsx."
            )
    return _seeds_in(table_rows(lines), schemes)


def _seeds_in(table: list[Row], schemes: tuple[str, ...]) -> Seeds:
    urls: dict[str, None] = {}
    rejects, rows = [], []
    for number, cell, others in seed_cells(table):
        for text in _several(tidy(_TRAILING_COMMENT.split(cell, 1)[0])):
            try:
                url = parse_seed(text, schemes)
            except UsageError as error:
                rejects.append(Reject(number, _shown(text), str(error)))
                continue
            urls[url] = None
            if others:
                rows.append(SeedRow(number, url, others))
    return Seeds(list(urls), rejects, rows)


def _seeds_in_workbook(data: bytes, schemes: tuple[str, ...]) -> Seeds:
    """Those of the first sheet that has any, since another may list what is not to be crawled."""
    sheets = {name: _seeds_in(rows, schemes) for name, rows in sheets_of(data).items()}
    filled = [name for name, seeds in sheets.items() if seeds.urls]
    if len(filled) < 2:
        return sheets[filled[0]] if filled else next(iter(sheets.values()), Seeds([], [], []))
    others = ", ".join(map(repr, filled[1:]))
    note = f"Only the sheet {filled[0]!r} is read. There are URLs on {others} too."
    return sheets[filled[0]]._replace(sheet_note=note)


def _several(text: str) -> list[str]:
    words = [word.rstrip(",;") for word in text.split()]
    return words if len(words) > 1 and all("://" in word for word in words) else [text]


def _with_scheme(text: str) -> str | None:
    url = normalize(f"https://{text}") if text[:1] not in "/\\" else None
    if url is None or "@" in text.partition("/")[0]:
        return None
    host = host_of(url)
    if is_address(host):
        # The URL parser also reads 2024 and 3.14 as addresses.
        return normalize(f"http://{text}") if ":" in host or _IPV4.match(text) else None
    if host.rpartition(".")[2] == "localhost":
        return normalize(f"http://{text}")
    has_port = text.partition("/")[0].rpartition(":")[2].isdigit()
    return url if "." in host.strip(".") or has_port else None


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _shown(text: str) -> str:
    """Hides a password even in a URL so broken that its end cannot be told."""
    text = redact(text)
    if "@" in text and ":" in text.rpartition("@")[0].rpartition("://")[2]:
        scheme = _SCHEME.match(text)
        kept = f"{scheme[0]}//" if scheme and text.startswith("//", scheme.end()) else ""
        text = kept + text.rpartition("@")[2]
    return text if len(text) <= 200 else f"{text[:200]}..."
