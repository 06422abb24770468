"""The formats of an export, by the ending of the output's name.

A writer is `write(reader, rows: Selection, path: Path) -> None`. The rows are readable
by then and can be walked more than once. They include the originals of revisits, and nothing that
is hidden. They come in the order in which they are stored. `path` is a temporary name.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.errors import UsageError
from archiver.transfer.export.selection import Selection
from archiver.transfer.export.text_selection import TextSelection

Writer = Callable[[ArchiveReader, Any, Path], None]


@dataclass(frozen=True)
class ExportFormat:
    writer: str  # an import path, so that only the chosen format's libraries are loaded
    needs_objects: bool  # if not, it never needs a restore
    text: bool = False  # revisits then bring no originals, and pages with no text yet are read

    def select(self, reader: ArchiveReader, query: Query) -> AbstractContextManager[Selection]:
        """The rows that an export in this format holds."""
        kind = TextSelection if self.text else Selection
        return kind.open(reader, query, needs_objects=self.needs_objects)

    def load(self) -> Writer:
        """Imports the format's writer."""
        module, _, name = self.writer.rpartition(".")
        write: Writer = getattr(import_module(module), name)
        return write


FORMATS = {
    ".warc.gz": ExportFormat("archiver.transfer.export.warc.write", needs_objects=True),
    ".wacz": ExportFormat("archiver.transfer.export.wacz.write", needs_objects=True),
    ".cdxj": ExportFormat("archiver.transfer.export.cdxj.write", needs_objects=False),
    ".jsonl": ExportFormat(
        "archiver.transfer.export.text.write_jsonl", needs_objects=False, text=True
    ),
    ".parquet": ExportFormat(
        "archiver.transfer.export.text.write_parquet", needs_objects=False, text=True
    ),
}


def format_of(path: Path) -> ExportFormat:
    """The format that a name asks for. Raises UsageError if it asks for none."""
    for suffix, found in FORMATS.items():
        if path.name.lower().endswith(suffix):
            return found
    raise UsageError(f"The output {path} must end in one of {', '.join(FORMATS)}")
