"""A data set as a list of captures, for `ls` and the Python API."""

from collections.abc import Iterator

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.query import Query
from archiver.display import plural
from archiver.errors import MissingError
from archiver.transfer.dataset.dataset import Dataset
from archiver.transfer.dataset.filters import Filters
from archiver.transfer.dataset.versions import by_time, sorted_versions
from archiver.transfer.export.text_selection import PricedReading


class Listing:
    """By SURT and time, as `ArchiveReader.find` gives captures. Raises CursorError."""

    def __init__(self, reader: ArchiveReader, query: Query, filters: Filters) -> None:
        # Only an export has a budget for reading from S3.
        is_billed = reader.archive.store.billed
        reading = PricedReading(reader, lambda unread: not (is_billed and unread.objects))
        self._dataset = Dataset(reader, query, filters, reading)
        self.cursor = self._dataset.cursor
        self.opt_outs_unknown = 0  # captures that `skip_opt_outs` left out unread

    def __iter__(self) -> Iterator[Capture]:
        with (
            self._dataset as dataset,
            sorted_versions(dataset, lambda row: f"{row.surt}\0{by_time(row)}") as versions,
        ):
            if dataset.unjudged:
                raise MissingError(
                    f"The filters would read {plural(dataset.unjudged, 'capture')} from S3: "
                    "run `archiver extract` first"
                )
            self.opt_outs_unknown = dataset.opt_outs_unknown
            yield from (version.capture for version in versions)
