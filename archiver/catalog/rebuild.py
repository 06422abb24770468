"""Puts a new table in the place of one whose log cannot be built on.

The new data files are stored first, beside the old ones. Then one commit, numbered after the old
log's last, defines the whole table, and a checkpoint of it lets readers skip all that came before.
The old log goes last. So wherever this is killed, the table is either the new one or as broken as
it was. It is never an empty or partial one that readers would believe.
"""

import json
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction, create_table_with_add_actions

from archiver.catalog.table import Table

_VERSION = re.compile(r"/_delta_log/(\d{20})\.")


def is_data_file(key: str) -> bool:
    """Whether a key below a table is that of a file of rows."""
    return "/day=" in key and key.endswith(".parquet")


def version_of(key: str) -> int:
    """-1 for a file that belongs to no version."""
    found = _VERSION.search(key)
    return int(found[1]) if found else -1


def _first_log(table: Table, files: list[AddAction]) -> tuple[bytes, bytes]:
    """The commit and the checkpoint of a new table that has these files."""
    with tempfile.TemporaryDirectory() as folder:
        schema = Schema.from_arrow(table.schema)
        create_table_with_add_actions(folder, schema, files, partition_by=["day"])
        DeltaTable(folder).create_checkpoint()
        first = Path(folder, "_delta_log", f"{0:020}.json")
        return first.read_bytes(), first.with_suffix(".checkpoint.parquet").read_bytes()


def _added(table: Table, commit: bytes) -> list[str]:
    actions = map(json.loads, commit.splitlines())
    return [
        f"{table.name}/{unquote(action['add']['path'])}" for action in actions if "add" in action
    ]


def _removal(table: Table, key: str) -> bytes:
    path = key.removeprefix(f"{table.name}/")
    action = {"path": path, "deletionTimestamp": int(time.time() * 1000), "dataChange": True}
    return json.dumps({"remove": action}).encode()


def replace_table(
    table: Table,
    old_keys: list[str],
    files: Iterable[AddAction],
    carry_over: Callable[[str], Iterable[AddAction]],
    confirm: Callable[[], None],
) -> None:
    """Makes `files` the whole table, of which `old_keys` was the listing.

    `carry_over` gets the key of each data file that was committed since that listing, and gives
    new files with those of its rows that are to stay. Old data files are left to `vacuum`.
    """
    table.before_new_columns()
    store, new = table.store, [*files]
    replaced = set(filter(is_data_file, old_keys))
    version = max(map(version_of, old_keys), default=-1) + 1
    while True:
        while later := store.load(table.log_key(version)):
            for key in _added(table, later[0]):
                replaced.add(key)
                new += carry_over(key)
            version += 1
        commit, checkpoint = table.call(partial(_first_log, table, new))
        # Until the checkpoint is there, a reader may still get through the old log.
        lines = [*commit.splitlines(), *(_removal(table, key) for key in sorted(replaced))]
        confirm()
        if store.swap(table.log_key(version), b"\n".join(lines), None):
            break
    if version > 0:
        key = table.log_key(version).removesuffix("json") + "checkpoint.parquet"
        store.put_bytes(key, checkpoint)
    log = store.list(f"{table.name}/_delta_log/")
    store.delete([info.key for info in log if version_of(info.key) < version])
    store.sync_table(table.name)
