"""Finds the addresses that still show what a block hides.

Sites give one page many addresses, such as `/a/`, `/a/index.html` and `/a/?print=1`. They are only
named, never hidden unasked: the same bytes may also be a library that a thousand sites use.
"""

from archiver.archive.blocks import Block, Blocks, host_of_pattern
from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader

MOST_HIDDEN = 1000  # each is a pattern, which every read and every fetch is tested against


def visible_copies(archive: Archive, pattern: str) -> list[str]:
    """The URLs with a visible capture whose payload is that of a capture under the pattern."""
    block = Blocks([Block(pattern, hide=True, since="")])
    contents = archive.catalog.contents(host_of_pattern(pattern))
    digests = {digest for url, digest in contents if block.hides(url)}
    copies = ArchiveReader(archive).visible(archive.catalog.with_contents(digests))
    return sorted({row.url for row in copies})
