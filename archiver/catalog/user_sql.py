"""Runs a query that a user wrote."""

import re
from collections.abc import Mapping
from typing import Any

from deltalake import QueryBuilder

from archiver.catalog.failures import QueryError
from archiver.catalog.table import Table
from archiver.catalog.views import VERSIONS
from archiver.errors import UsageError

_READS = re.compile(r"(?>\s|\(|--.*)*+(?:SELECT|WITH|SHOW|DESCRIBE)\b", re.I)


def run_select(query: str, tables: Mapping[str, Table]) -> Any:
    """The result as a `pyarrow.Table`. Raises UsageError for a query that fails or would write."""
    import pyarrow

    if not _READS.match(query):
        raise UsageError("Only a SELECT can be run on an archive.")

    def run() -> Any:
        builder = QueryBuilder()
        for name, table in tables.items():
            if (delta := table.delta()) is not None:
                table.register(builder, name, delta)
                # Planning the view takes longer than most queries do.
                if name == "captures" and "versions" in query.lower():
                    builder.execute(VERSIONS)
        return builder.execute(query).read_all()

    try:
        return pyarrow.table(tables["captures"].call(run))
    except QueryError as error:
        raise UsageError(f"The query failed: {error.cause}") from None
