"""Points the catalog at a round's new objects.

Only the catalog files that hold a moved row are replaced, so the work grows with the round and not
with its days. The pool reads and writes the rows. This process handles only the names of files.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from deltalake.transaction import AddAction

from archiver.catalog.captures import Catalog
from archiver.catalog.log_writer import ConflictError
from archiver.catalog.regrouping import Rows
from archiver.catalog.runs import RUN_ROWS, DataFile, data_files, plan_runs, read_file, write_run
from archiver.errors import ArchiverError
from archiver.upkeep.rearrange.scratch import Scratch, ScratchRange

T = TypeVar("T")

_ATTEMPTS = 10
_CHANGED = "The catalog changed under rearrange, which left it as it is: run it again"


@dataclass(frozen=True, slots=True)
class NewRows:
    """Moved rows of one day, as they are in their new objects."""

    day: str
    rows: int
    is_final: bool
    block: ScratchRange


@dataclass(frozen=True, slots=True)
class Moved:
    """The rows that were moved, with what rules a file out by its statistics alone."""

    rows: Rows
    objects: list[str]  # that hold them, in order
    domains: tuple[str, str] | None  # the first and the last

    def may_be_in(self, file: DataFile) -> bool:
        """False only if the file has none of them."""
        ours, its = self.domains, file.domains
        if ours and its and (its[1] < ours[0] or ours[1] < its[0]):
            return False
        if file.objects is None:
            return True
        at = bisect_left(self.objects, file.objects[0])
        return at < len(self.objects) and self.objects[at] <= file.objects[1]


def _count_moved(scratch: Scratch, moved: Rows, files: list[DataFile]) -> list[int]:
    catalog = scratch.archive.catalog
    return [len(moved.among(read_file(catalog, file, Rows.COLUMNS))) for file in files]


def _write_runs(
    scratch: Scratch, moved: Rows, runs: list[list[DataFile | NewRows]]
) -> list[AddAction]:
    catalog = scratch.archive.catalog

    def rows_of(part: DataFile | NewRows) -> Any:
        if isinstance(part, NewRows):
            return scratch.rows(part.block)
        return (~moved).among(read_file(catalog, part))

    return [file for run in runs for file in write_run(catalog, run[0].day, map(rows_of, run))]


def _tasks(items: Iterable[T], rows: Callable[[T], int]) -> Iterator[list[T]]:
    """Small items share a task: an import may have a few rows on each of thousands of days."""
    held, count = [], 0
    for item in items:
        held.append(item)
        count += rows(item)
        if count >= RUN_ROWS // 2:
            yield held
            held, count = [], 0
    if held:
        yield held


def swap_rows(
    catalog: Catalog,
    moved: Moved,
    new: Sequence[NewRows],
    passing: Sequence[NewRows],
    pool: Executor,
    scratch: Scratch,
    confirm: Callable[[], None],
) -> None:
    """Puts `new` and `passing` in the place of the `moved` rows, in one commit.

    `passing` will soon move again, so they share no run with `new`.
    """
    expected = Counter[str]()
    for part in (*new, *passing):
        expected[part.day] += part.rows
    if not expected:
        return None
    catalog.add_columns()
    for _ in range(_ATTEMPTS):
        old = catalog.pinned()
        files = [f for f in data_files(old) if f.day in expected and moved.may_be_in(f)]
        # Rows that stay are joined with their neighbours, so that the next round meets fewer.
        files.sort(key=lambda file: (file.first_surt or "", file.path))
        tasks = [*_tasks(files, lambda file: file.rows)]
        counts = (
            n for some in pool.map(partial(_count_moved, scratch, moved.rows), tasks) for n in some
        )
        found, going, staying = Counter[str](), [], []
        for file, count in zip(files, counts, strict=True):
            if count:
                found[file.day] += count
                going.append(file.path)
                if count != file.rows:
                    staying.append(replace(file, rows=max(0, file.rows - count)))
        if found != expected:
            raise ArchiverError(_CHANGED)
        together: list[list[DataFile | NewRows]] = [[*staying, *new]]
        if passing:  # then more rounds follow, for which the rows that stay may be due too
            together = [[*new], [*staying, *passing]]
        planned = chain.from_iterable(map(plan_runs, together))
        runs = [*_tasks(planned, lambda run: sum(part.rows for part in run))]
        written = pool.map(partial(_write_runs, scratch, moved.rows), runs)
        added = [file for some in written for file in some]
        confirm()
        try:
            return old.replace_files(going, added)
        except ConflictError:
            continue
    raise ArchiverError(_CHANGED)
