"""Joins the sources of settings.

From weakest to strongest: defaults, the top of the file, the environment, the collection's table,
and what was given on the command line or as Scrapy settings.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archiver.config.collection import Collection
from archiver.config.settings import DECLARED, PREFIX, Settings, parse_prefixed

DEFAULT_FILE = Path("archiver.toml")


@dataclass(frozen=True, repr=False)
class Configuration:
    shared: dict[str, Any]
    given: dict[str, Any]
    collections: dict[str, Collection]
    path: Path | None

    @property
    def settings(self) -> Settings:
        """The settings outside any collection."""
        return Settings(**self.shared | self.given)

    def settings_of(self, name: str) -> Settings:
        own = self.collections[name].values if name in self.collections else {}
        values: dict[str, Any] = {**self.shared, **own, **self.given, "collection": name}
        return Settings(**values)


def load(given: Mapping[str, Any]) -> Configuration:
    """`given` holds parsed values by field name."""
    # Other programs may use the prefix too, so unknown names pass in the environment.
    known = (PREFIX + name.upper() for name in DECLARED)
    environment = parse_prefixed({key: os.environ[key] for key in known if os.environ.get(key)})
    named = given.get("config") or environment.get("config")
    if not named and not DEFAULT_FILE.exists():
        return Configuration(environment, dict(given), {}, None)
    from archiver.config.file import read_config

    path = Path(named).expanduser() if named else DEFAULT_FILE
    file = read_config(path)
    return Configuration(file.values | environment, dict(given), file.collections, path)
