"""What S3 charges. The figures are dated data, and a file of the user's can override any."""

import math
import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from archiver.config.storage import StorageSettings
from archiver.config.values import nearest, number
from archiver.errors import UsageError
from archiver.files import text_of
from archiver.store.base import NEEDS_RESTORE

GB = 1 << 30
# S3 bills each archived object for its index entry and its name too.
_COLD_OVERHEAD, _HOT_OVERHEAD = 32 << 10, 8 << 10


@dataclass(frozen=True)
class Tier:
    gb: float
    per_1000: float
    hours: float


@dataclass(frozen=True)
class ClassPrices:
    gb_month: float
    put_1000: float  # also a lifecycle's transition into the class
    get_1000: float
    read_gb: float = 0.0
    least_days: float = 0  # an object that is deleted sooner is billed for the rest
    warm_gb: float = 0.0  # of a restore that moves the object, until it is archived again
    tiers: dict[str, Tier] = field(default_factory=dict)


@dataclass(frozen=True)
class Prices:
    date: str
    egress_gb: float
    classes: dict[str, ClassPrices]

    def of(self, storage_class: str) -> ClassPrices:
        """A class with no prices of its own counts as STANDARD."""
        return self.classes.get(storage_class, self.classes["STANDARD"])

    def monthly(self, storage_class: str, size: float, objects: float) -> float:
        """Dollars a month for keeping `objects` objects of `size` bytes in all."""
        cost = size * self.of(storage_class).gb_month
        if storage_class in NEEDS_RESTORE:
            cost += objects * _COLD_OVERHEAD * self.of(storage_class).gb_month
            cost += objects * _HOT_OVERHEAD * self.of("STANDARD").gb_month
        return cost / GB


def dollars(amount: float) -> str:
    """Cents, or two significant digits of a smaller sum."""
    places = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.1 else 2
    return f"${amount:,.{places}f}"


def load_prices(settings: StorageSettings) -> Prices:
    """The bundled prices, with the user's laid over them."""
    table = tomllib.loads(files("archiver.store").joinpath("prices.toml").read_text())
    if settings.prices is not None:
        path = Path(settings.prices).expanduser()
        try:
            _override(table, tomllib.loads(text_of(path.read_bytes())), "")
        except OSError as error:
            raise UsageError(f"Cannot read the prices in {path}: {error.strerror}") from None
        except ValueError as error:
            raise UsageError(f"Cannot use the prices in {path}: {error}") from None
    classes = {}
    for name, entry in table["classes"].items():
        tiers = {tier: Tier(**figures) for tier, figures in entry.pop("tiers", {}).items()}
        classes[name] = ClassPrices(**entry, tiers=tiers)
    return Prices(table["date"], table["egress_gb"], classes)


def _override(table: dict[str, Any], own: dict[str, Any], path: str) -> None:
    for key, value in own.items():
        if path == "classes." and key not in table and key.isupper():
            if hint := nearest(key, [*NEEDS_RESTORE]):  # a slip here would misprice restores
                raise ValueError(f"unknown class {key}{hint}")
            table[key] = {**table["STANDARD"], "read_gb": 0}
        if key not in table:
            raise ValueError(f"unknown key {path}{key}{nearest(key, [*table])}")
        if isinstance(table[key], dict):
            if not isinstance(value, dict):
                raise ValueError(f"{path}{key} must be a table")
            _override(table[key], value, f"{path}{key}.")
            continue
        try:
            table[key] = str(value) if key == "date" else number(value)
        except ValueError as error:
            raise ValueError(f"bad value for {path}{key}: {error}") from None
