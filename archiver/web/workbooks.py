"""Reads the cells of an .xlsx file as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time

from archiver.errors import UsageError
from archiver.web.seed_table import Row, tidy

MOST_UNPACKED = 200 << 20
_MOST_COLUMNS = 256
# But not the heading of row numbers, such a number, or a formula's error such as #N/A or #REF!.
_COMMENT = re.compile(r"#(?!(?:\d*|N/A|[A-Z/0]+[!?])$)")


def is_workbook(data: bytes) -> bool:
    """Whether it is a ZIP file with the parts of a workbook."""
    return data.startswith(b"PK\x03\x04") and b"xl/workbook" in data


def sheets_of(data: bytes) -> dict[str, list[Row]]:
    """The filled rows of each visible sheet, by its name. A formula gives its last result."""
    from openpyxl import load_workbook  # slow to load

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            if sum(part.file_size for part in package.infolist()) > MOST_UNPACKED:
                raise UsageError("The workbook unpacks to more than 200 MB: save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles and rules that it lacks
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs state too few rows
            return {s.title: [*_rows(s.iter_rows(values_only=True))] for s in sheets}
    except UsageError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise UsageError(f"The workbook is damaged ({error}): save it again.") from None


def _rows(values: Iterator[tuple[object, ...]]) -> Iterator[Row]:
    for number, row in enumerate(values, 1):
        cells = [_text(value) for value in row[:_MOST_COLUMNS]]
        first = next(filter(None, cells), None)
        if first and not _COMMENT.match(first):
            yield number, cells


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else tidy(str(value))
