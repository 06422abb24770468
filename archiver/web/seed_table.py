"""Finds the cells that hold the URLs, in a seed file that may be a list or a table."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from archiver.errors import UsageError

Row = tuple[int, list[str]]  # a line number, and cells

_SCHEME = re.compile(r"(?:https?|ftp)://", re.I)
_BARE_HOST = re.compile(r"(?:localhost|(?:[\w-]++\.)++[^\W\d][\w-]++|[0-9.]{7,15}(?<=\d))", re.I)
_HEADING = re.compile(
    r"(?:(?:seed|start|page|site|web|target|home)[ _-]?)?"
    r"(?:ur[li]|link|seed|adresse|address|(?:web)?site|domain|host(?:name)?|(?:home)?page)(?:e?s)?"
    r"|.*\burls?\b.*|.*_urls?",
    re.I,
)
_SEP = re.compile(r'"?sep=(.)"?[,;\t]*', re.I)
_COMMENT = re.compile(r"""["']?(?:#|//\s|;[^\S\t])""")
_DELIMITERS = "\t,;|"
_SAMPLE = 200  # rows that decide the delimiter and the column
_INVISIBLE = " \t\u00a0\u2007\u202f\u3000\u200b\u200e\u200f\u2060\ufeff\x0b\x0c"
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "„": "“", "«": "»", "<": ">", "`": "`"}


def tidy(cell: str) -> str:
    """Without the spaces and quotes that come with pasting."""
    cell = cell.strip().strip(_INVISIBLE)
    for _ in range(3):
        if len(cell) > 1 and _QUOTES.get(cell[0]) == cell[-1]:
            cell = cell[1:-1].strip(_INVISIBLE)
    return cell


def table_rows(lines: list[str]) -> list[Row]:
    """A plain list gives rows of one cell."""
    first = next((index for index, line in enumerate(lines) if tidy(line)), 0)
    stated = _SEP.fullmatch(lines[first].strip(" "))
    if stated:
        lines = ["" if index == first else line for index, line in enumerate(lines)]
    filled = [(n, line) for n, line in enumerate(lines, 1) if _has_content(line)]
    delimiter = stated[1] if stated else _delimiter([line for _, line in filled[:_SAMPLE]])
    if delimiter is None:
        return [(number, [tidy(line)]) for number, line in filled]
    return list(_rows(lines, delimiter))


def seed_cells(rows: list[Row]) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Each line number and text that should be a URL, and the row's other cells by heading.

    Titles and headings are left out.
    """
    # Above the first row with a URL there may be titles and headings.
    start = next((i for i, (_, cells) in enumerate(rows) if any(map(_url_score, cells))), 0)
    sample = rows[start : start + _SAMPLE]
    for index in reversed(range(start)):
        headings = rows[index][1]
        column = _named_column(headings, sample)
        if column is not None:
            for number, cells in rows[index + 1 :]:
                if cells != headings:  # joined exports repeat them
                    yield number, _cell(cells, column), _others(headings, cells, column)
            return
    column = _best_column(sample, None)
    # Headings in words that are not known here still name the other columns.
    headings = rows[start - 1][1] if start and len([*filter(None, rows[start - 1][1])]) > 1 else []
    by_number = dict(rows) if headings else {}
    for number, text in _cells_without_headings(rows, start, column):
        yield number, text, _others(headings, by_number.get(number, []), column)


def _others(headings: list[str], cells: list[str], column: int) -> dict[str, str]:
    others: dict[str, str] = {}
    for index, (heading, cell) in enumerate(zip(headings, cells, strict=False)):
        if cell and index != column:
            heading = " ".join(heading.split()) or f"Column {index + 1}"
            others[heading] = f"{others[heading]}\n{cell}" if heading in others else cell
    return others


def _cells_without_headings(rows: list[Row], start: int, column: int) -> Iterator[tuple[int, str]]:
    """The likeliest column, and any whole URL beside it."""
    for index, (number, cells) in enumerate(rows):
        if index < start and len(cells) > 1 and not any("://" in cell for cell in cells):
            continue  # a title, or headings in words that are not known here
        others = [cell for i, cell in enumerate(cells) if i != column and _SCHEME.match(cell)]
        if not others or (column < len(cells) and _url_score(cells[column])):
            yield number, _cell(cells, column)
        for cell in others:
            yield number, cell


def _has_content(line: str) -> bool:
    """False for a comment or an empty row. A `#` can also be the heading of row numbers."""
    line = line.strip(_INVISIBLE)
    if _COMMENT.match(line) and not line.startswith(("#,", "#;", "#\t", '"#"')):
        return False
    return bool(line.strip(_DELIMITERS + _INVISIBLE + "\"'"))


def _cell(cells: list[str], column: int) -> str:
    """A row with nothing there is given whole, so that it is reported and not lost."""
    if column < len(cells) and cells[column]:
        return cells[column]
    return " ".join(filter(None, cells))


def _url_score(cell: str) -> int:
    """3 for a whole URL, 1 for a bare host, and 0 for anything else."""
    if _SCHEME.match(cell):
        return 3
    host = _BARE_HOST.match(cell)
    if host and cell[host.end() : host.end() + 1] in ("", "/", ":", "?"):
        return 1
    return 0


def _delimiter(lines: list[str]) -> str | None:
    """A comma or a semicolon is part of a URL, unless the file shows that it is a table."""
    # A row of headings settles it, whatever marks the cells below hold.
    votes = {
        mark: (
            any(_is_headings(line, mark) for line in lines[:10]),
            len([line for line in lines if _shows_table(line, mark)]),
        )
        for mark in _DELIMITERS
    }
    best = max(votes, key=lambda mark: votes[mark])
    data = [line for line in lines if _SCHEME.search(line)]
    # One odd line does not make a table of a list whose other lines are whole URLs.
    is_regular = len([line for line in data if best in line]) >= len(data) / 2
    return best if any(votes[best]) and (is_regular or best == "\t") else None


def _shows_table(line: str, mark: str) -> bool:
    """Whether the mark parts two cells of this line, and is not just part of a URL."""
    line = line.partition(" #")[0].strip(" ")
    if mark not in line:
        return False
    cells = [tidy(cell) for cell in line.split(mark)]
    first = line.partition(mark)[0]
    if not _url_score(tidy(first).lstrip('"')):
        return any(map(_url_score, cells))
    return (
        mark == "\t"
        or first.endswith(('"', "/"))
        or first.count("/") in (0, 2 if _SCHEME.match(first) else 0)  # no host holds the mark
        or line.endswith(mark)
        or " " in line[len(first) :]
        or f'{mark}"' in line
    )


def _is_headings(line: str, mark: str) -> bool:
    cells = [tidy(cell) for cell in line.split(mark)]
    return len(cells) > 1 and "://" not in line and any(map(_is_heading, cells))


def _is_heading(cell: str) -> bool:
    return len(cell) < 40 and not _url_score(cell) and _HEADING.fullmatch(cell) is not None


def _rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    """Line by line, so that one stray quote cannot swallow the rows below it."""
    index = 0
    while index < len(lines):
        number, line = index + 1, lines[index]
        index += 1
        is_open = line.count('"') % 2 == 1
        if not (_has_content(line) or (is_open and _starts_row(line, lines, index, delimiter))):
            continue
        cells = _split(line, delimiter, number)
        if cells[-1].endswith("\n"):  # a quoted cell goes on, or a stray quote was never closed
            rest = lines[index : index + _SAMPLE]
            reader = csv.reader((f"{x}\n" for x in [line, *rest]), delimiter=delimiter, strict=True)
            try:
                cells = next(reader)
                index += reader.line_num - 1
            except csv.Error:
                cells = _split(line.replace('"', ""), delimiter, number)
        yield number, [tidy(cell) for cell in cells]


def _starts_row(line: str, lines: list[str], after: int, delimiter: str) -> bool:
    """Whether a lone quote opens a cell that begins with a line break, and has others after it."""
    rest = (later.replace('""', "") for later in lines[after : after + _SAMPLE])
    closing = next((later for later in rest if '"' in later), "")
    return not _COMMENT.match(line) and closing.partition('"')[2].startswith(delimiter)


def _split(line: str, delimiter: str, number: int) -> list[str]:
    try:
        return next(csv.reader([f"{line}\n"], delimiter=delimiter, skipinitialspace=True)) or [""]
    except (csv.Error, ValueError, TypeError) as error:
        raise UsageError(f"Line {number} of the seed file is no row of a table: {error}.") from None


def _named_column(headings: list[str], rows: list[Row]) -> int | None:
    """The column of URLs. None if no heading is a word for them."""
    named = [index for index, cell in enumerate(headings) if _is_heading(cell)]
    if not named:
        return None
    best = _best_column(rows, named)
    has_urls = any(_url_score(cells[best]) for _, cells in rows if best < len(cells))
    return best if has_urls else _best_column(rows, None)


def _best_column(rows: list[Row], among: list[int] | None) -> int:
    """The column that looks most like URLs, out of `among` if that is given."""
    scores: Counter[int] = Counter()
    for _, cells in rows:
        for index, cell in enumerate(cells):
            scores[index] += _url_score(cell)
    return max(among or sorted(scores) or [0], key=lambda index: scores[index])
