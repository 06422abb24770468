"""Reads the texts that `extract` has not written yet, straight into the index.

So a search needs no `extract` before it, and works on an archive that it may not write to.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.text import text_key
from archiver.errors import ColdError, DamageError, MissingError
from archiver.search.documents import read_capture
from archiver.search.fulltext.backend import Text

_AT_ONCE = 50


def read_texts(reader: ArchiveReader, rows: Sequence[Capture]) -> Iterator[list[Text]]:
    """Batches of the rows' distinct texts, less those that are cold or damaged.

    An object with a fee for reading counts as cold, since a search has no budget.
    """
    stat = cache(reader.archive.store.stat)
    done: set[str] = set()
    texts: list[Text] = []
    # In stored order, so that a dense frame is decoded once.
    for row in sorted(rows, key=lambda row: (row.object, row.offset)):
        key, info = text_key(row), stat(row.object)
        if key in done or (info is not None and (info.has_read_fee or not info.readable)):
            continue
        with suppress(ColdError, DamageError, MissingError):
            found = read_capture(reader, row)
            about = key, row.url, found.title, found.language
            texts.append(Text(*about, found.text, found.other_text))
            done.add(key)
        if len(texts) == _AT_ONCE:
            yield texts
            texts = []
    if texts:
        yield texts
