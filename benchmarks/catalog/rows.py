"""Makes millions of catalog rows quickly, with the sizes and the variety of real ones."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from arro3.core import RecordBatch

from archiver.catalog.captures import Catalog
from archiver.catalog.data_files import GROUP_ROWS, put_batch

SEGMENT_ROWS = 20_000
SPAN = 13_000  # the stored bytes of a capture
START = datetime(2026, 1, 1, tzinfo=UTC)
_ENDINGS = ("com", "com", "com", "org", "net", "de", "fr", "jp")


def _join(*parts: Any) -> Any:
    texts = [part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, "")


class Pages:
    """Page n is always on the same site. The site of rank r has a share of about 1/r."""

    def __init__(self, sites: int) -> None:
        self._sites, self._chance = sites, np.random.default_rng(1)

    def _hex(self, count: int, length: int) -> Any:
        digits = self._chance.bytes(count * length // 2).hex().encode()
        return pa.array(np.frombuffer(digits, f"S{length}")).cast(pa.string())

    def addresses(self, pages: Any) -> dict[str, Any]:
        ranks = (self._sites ** (pages * 2654435761 % 2**32 / 2**32)).astype(int)
        name = _join("site", ranks * 40503 % 1_000_003)
        ending = pa.array(_ENDINGS).take(ranks % len(_ENDINGS))
        path = _join("/news/", pages % 97, "/article-", pages, ".html")
        domain = _join(name, ".", ending)
        return {
            "domain": domain,
            "url": _join("https://www.", domain, path),
            "surt": _join(ending, ",", name, ")", path),
        }

    def commit(self, catalog: Catalog, day: int, number: int, pages: Any) -> None:
        """Commits the rows of the day's segment of this number, as an append lays them out."""
        count, start = len(pages), START + timedelta(days=day, seconds=number * 60)
        segment, order = f"{start:%Y%m%d%H%M%S}-{number:08x}", np.arange(count)
        columns = self.addresses(pages) | {
            "time": pa.array(int(start.timestamp() * 1e6) + order * 3000),
            "record_id": _join("<urn:uuid:", self._hex(count, 32), ">"),
            "digest": _join("sha256:", self._hex(count, 64)),
            "etag": self._hex(count, 12),
            "title": _join("Article ", pages, " of the paper"),
            "size": pa.array(self._chance.integers(1000, 60_000, count)),
            "offset": pa.array(order * SPAN + 400),
            "span_offset": pa.array(order * SPAN),
        }
        same = {"type": "response", "method": "GET", "status": 200, "mime": "text/html"}
        same |= {"collection": "default", "crawl": f"crawl-{day}", "kind": "page", "depth": 3}
        same |= {"object": f"raw/{start:%Y/%m/%d}/{segment}.warc.gz", "segment": segment}
        same |= {"length": SPAN - 400, "span_length": SPAN, "day": f"{start:%Y-%m-%d}"}
        columns |= {name: pa.repeat(value, count) for name, value in same.items()}
        schema = pa.schema(catalog.schema)
        arrays = [columns.get(field.name, pa.nulls(count)).cast(field.type) for field in schema]
        rows = RecordBatch.from_arrow(pa.record_batch(arrays, schema=schema).sort_by("surt"))
        catalog.add_files([put_batch(catalog.store, catalog.name, same["day"], rows, GROUP_ROWS)])
