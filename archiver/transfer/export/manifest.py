"""The manifest beside the shards of an export: its filters, its counts and their checksums.

It is put in place last, so a manifest whose checksums hold describes a whole export.
"""

import json
import re
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from archiver.catalog.query import Query, each
from archiver.errors import UsageError
from archiver.files import sha256_of
from archiver.times import iso
from archiver.transfer.dataset.filters import Filters
from archiver.transfer.export.output import Output
from archiver.transfer.export.plan import ExportPlan
from archiver.version import VERSION

_COUNTS = (
    "opted_out",
    "opt_outs_unknown",
    "originals",
    "left_out",
    "hidden",
    "not_pages",
    "unresolved",
    "lost",
)


def _manifest_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.manifest.json")


def earlier_shards(path: Path, suffix: str) -> list[Path]:
    """The shards of the export that this one replaces. Raises UsageError if it is another's."""
    manifest = _manifest_path(path)
    if not manifest.exists():
        return []
    ours = re.escape(path.name[: -len(suffix)]) + "-[0-9]{5,}(?i:" + re.escape(suffix) + ")"
    with suppress(ValueError, LookupError, TypeError):
        names = [shard["file"] for shard in json.loads(manifest.read_bytes())["shards"]]
        if all(re.fullmatch(ours, name) for name in names):
            return [path.with_name(name) for name in names]
    raise UsageError(f"{manifest} describes other files: move it, or give the output another name")


def _filters(query: Query, filters: Filters) -> dict[str, Any]:
    """By the names of their options, and without those that were not given."""
    hosts = (query.host,) if isinstance(query.host, str) else query.host or ()
    given = {
        "url": query.url,
        "domain": [host or domain for domain, host in zip_longest(each(query.domain), hosts)],
        "from": [*map(iso, each(query.start))],
        "to": [*map(iso, each(query.end))],
        **{name: each(getattr(query, name)) for name in ("match", "collection", "crawl", "mime")},
        "domains": filters.sites and filters.sites.names(),
        "status": filters.statuses,
        "latest": filters.latest,
        "language": filters.languages,
        "query": filters.words,
        "skip_opt_outs": filters.skip_opt_outs,
        "unique": filters.unique,
        "since": filters.since,
    }
    return {name: value for name, value in given.items() if value}


def write_manifest(archive_id: str, plan: ExportPlan, output: Output) -> Path:
    """Writes it beside the shards, and gives its path."""
    shards = [
        {
            "file": shard.path.name,
            "rows": shard.rows,
            "bytes": shard.path.stat().st_size,
            "sha256": sha256_of(shard.path),
        }
        for shard in output.shards
    ]
    counts = plan.to_json()
    manifest = {
        "software": f"scrapy-archiver/{VERSION}",
        "archive": archive_id,
        "created": iso(plan.made),
        "format": output.suffix[1:],
        "filters": _filters(plan.query, plan.filters),
        "cursor": plan.cursor,
        "rows": sum(shard.rows for shard in output.shards),
        "bytes": sum(shard.path.stat().st_size for shard in output.shards),
        "counts": {name: counts[name] for name in _COUNTS},
        "shard_size": output.shard_size,
        "shards": shards,
    }
    path = _manifest_path(output.path)
    path.write_text(json.dumps(manifest, indent=2) + "\n")
    return path
