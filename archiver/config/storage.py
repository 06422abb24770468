"""The settings of regrouping, cold storage and restores."""

from dataclasses import dataclass

from archiver.config import values as v
from archiver.config.schema import setting

_count = v.positive(v.count)
_size = v.positive(v.size)
_dollars = v.positive(v.number)


@dataclass(frozen=True)
class StorageSettings:
    """Packs, cold storage and restores"""

    own_pack_size: int = setting("16MiB", _size, "A domain with this much waiting gets own packs.")
    pack_size: int = setting("256MiB", _size, "A domain's own packs are cut near this size.")
    shared_pack_size: int = setting("16MiB", _size, "The size of packs that small domains share.")
    staging_age: float = setting(
        "30d",
        v.duration,
        "All of staging goes into packs when its oldest record has waited so long.",
    )
    grace: float = setting("1d", v.duration, "How long a replaced object is kept for its readers.")
    rearrange_every: float = setting(
        "1d", v.duration, "How often `tick` rearranges. With 0, it takes only restored segments."
    )
    retention_every: float = setting(
        "7d", v.duration, "How often `tick` applies a collection's `retention`."
    )
    rearrange_batch: int = setting(
        "32GB",
        v.at_most(64e9, _size),
        "The bytes that one round of `rearrange` takes. It needs as much scratch space.",
    )
    dense: bool = setting(
        False,
        v.flag,
        "Compress across records, and gather `staging_age` of versions for each pack.",
    )
    dense_frame: int = setting(
        "4MiB",
        v.at_most(64 << 20, _size),
        "The uncompressed size of a dense frame. Versions of its pages can make it 8 times that.",
    )
    dense_level: int = setting(9, v.at_most(19, _count), "The zstd level of dense packs.")
    processes: int = setting(1, _count, "Local processes for `rearrange` and `extract`.")
    dask: str | None = setting(None, v.text, "A Dask scheduler that runs those jobs instead.")
    cold_class: str = setting(
        "DEEP_ARCHIVE",
        v.choice("DEEP_ARCHIVE", "GLACIER", "GLACIER_IR"),
        "Where `lifecycle` moves packs: `DEEP_ARCHIVE`, `GLACIER` or `GLACIER_IR`.",
    )
    cold_days: int = setting(3, v.count, "The days after which it moves them.")
    tier: str = setting(
        "Bulk", v.choice("Bulk", "Standard"), "The speed of restores: `Bulk` or `Standard`."
    )
    restore_days: int = setting(7, v.at_most(365, _count), "How long a restored copy is kept.")
    restore_poll: float = setting(
        "15m", v.positive(v.duration), "How often `export --wait` looks at its restores."
    )
    max_cost: float = setting(5, _dollars, "The most dollars that an export or other job may cost.")
    max_objects: int = setting(1000, _count, "The most objects that one such job may restore.")
    max_restore: int = setting("500GB", _size, "The most bytes that one such job may restore.")
    max_monthly_cost: float = setting(
        100, _dollars, "The most dollars for all exports in a calendar month."
    )
    prices: str | None = setting(None, v.text, "A TOML file that overrides the shipped prices.")
