"""The opt-outs of a data set's captures: from their table, or else read on the spot."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.scratch.opt_outs import OptOutCopy
from archiver.search.opt_outs.finder import opt_outs_of
from archiver.transfer.dataset.versions import Version

_BATCH = 5000


def with_opt_outs(
    reader: ArchiveReader,
    copy: OptOutCopy,
    versions: Iterable[Version],
    may_read: Callable[[list[Capture]], bool],
) -> Iterator[tuple[Version, str | None, bool]]:
    """Each version, its opt-outs as `OptOutCopy.get` gives them, and whether they were sought.

    `may_read` is asked about the captures that `extract` has not seen.
    """
    rest = iter(versions)
    while batch := [*islice(rest, _BATCH)]:
        captures = [version.capture for version in batch]
        copy.fetch(captures)
        unknown = [capture for capture in captures if copy.get(capture) is None]
        is_sought = not unknown or may_read(unknown)
        if unknown and is_sought:
            copy.put(row for _, row in opt_outs_of(reader, unknown))
        yield from ((version, copy.get(version.capture), is_sought) for version in batch)
