"""Keeps a seed list that somebody has uploaded, as a plain CSV file beside the configuration."""

import csv
import hashlib
import io
from collections import defaultdict
from pathlib import Path

from archiver.errors import UsageError
from archiver.files import make_folders, replace_file
from archiver.frontier.seed_list import ParsedList, is_secret, parse_seed_list


def as_csv(parsed: ParsedList) -> bytes:
    """The list without its bad lines and secret columns. Raises UsageError."""
    rows = defaultdict(list)
    for row in parsed.seeds.rows:
        rows[row.url].append(row.cells)
    headings = dict.fromkeys(heading for row in parsed.seeds.rows for heading in row.cells)
    kept = [heading for heading in headings if not is_secret(heading)]
    text = io.StringIO()
    text.write("sep=,\n")
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(["URL", *kept])
    for url in parsed.seeds.urls:
        for cells in rows[url] or [{}]:
            writer.writerow([url, *(cells.get(heading, "") for heading in kept)])
    data = text.getvalue().encode(errors="replace")
    again, first = parse_seed_list(data, "The list").seed_list, parsed.seed_list
    if (again.urls, again.overrides) != (first.urls, first.overrides):
        raise UsageError("The list cannot be kept as it is: give it one row of plain headings.")
    return data


def keep_seed_list(config: Path, collection: str, data: bytes) -> str:
    """Gives the value for `seeds_file`. No file with other content is ever replaced."""
    name = f"seeds/{collection[:40]}-{hashlib.sha256(data).hexdigest()[:12]}.csv"
    path = config.absolute().parent / name
    make_folders(path.parent)
    replace_file(path, data)
    return name
