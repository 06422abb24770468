"""The formats of an export, by the ending of the output's name.

A writer is `write(reader, rows: Selection, output: Output) -> None`. The rows are readable
by then and can be walked more than once. They include the originals of revisits, and nothing that
is hidden. They come in the order in which they are stored. The output is in a temporary folder.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.errors import UsageError
from archiver.transfer.dataset.dataset import Dataset
from archiver.transfer.dataset.filters import Filters
from archiver.transfer.export.output import Output
from archiver.transfer.export.selection import Selection
from archiver.transfer.export.text_selection import MayRead, PricedReading, TextSelection

Writer = Callable[[ArchiveReader, Any, Output], None]


@dataclass(frozen=True)
class ExportFormat:
    suffix: str
    writer: str  # in this package. It is loaded late, and so are the libraries that it needs
    needs_objects: bool = False  # if not, it never needs a restore
    text: bool = False  # revisits then bring no originals, and pages with no text yet are read
    shards: bool = True
    always_alone: bool = False  # it has the originals of its revisits even if it is an increment

    @contextmanager
    def select(
        self, reader: ArchiveReader, query: Query, filters: Filters, may_read: MayRead
    ) -> Iterator[Selection]:
        """The rows that an export in this format holds."""
        kind, reading = TextSelection if self.text else Selection, PricedReading(reader, may_read)
        with Dataset(reader, query, filters, reading, only_pages=self.text) as dataset:
            versions = dataset.counting_opt_outs()
            rows = (version.content if self.text else version.capture for version in versions)
            with kind.open(reader, dataset, rows, needs_objects=self.needs_objects) as selection:
                if filters.since and not (self.text or self.always_alone):
                    selection.drop_earlier_originals()
                yield selection

    def load(self) -> Writer:
        """Imports the format's writer."""
        module, _, name = self.writer.rpartition(".")
        write: Writer = getattr(import_module(f"{__package__}.{module}"), name)
        return write


FORMATS = {
    form.suffix: form
    for form in (
        ExportFormat(".warc.gz", "warc.write", needs_objects=True),
        ExportFormat(".wacz", "wacz.write", needs_objects=True, shards=False, always_alone=True),
        ExportFormat(".cdxj", "cdxj.write", shards=False),
        ExportFormat(".jsonl", "text.write_jsonl", text=True),
        ExportFormat(".jsonl.gz", "text.write_jsonl", text=True),
        ExportFormat(".jsonl.zst", "text.write_jsonl", text=True),
        ExportFormat(".parquet", "text.write_parquet", text=True),
        ExportFormat(".warc.wet.gz", "text.write_wet", text=True),
    )
}


def format_of(path: Path, shard_size: int | None = None) -> ExportFormat:
    """The format that a name asks for. Raises UsageError if it asks for none."""
    for suffix, found in FORMATS.items():
        if path.name.lower().endswith(suffix):
            if shard_size is not None and not found.shards:
                raise UsageError(f"A {suffix} file cannot be split: leave --shard-size out")
            return found
    raise UsageError(f"The output {path} must end in one of {', '.join(FORMATS)}")
