"""All settings as one frozen value, and the checks on names and values that make it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from archiver.config import crawling
from archiver.config.places import PlaceSettings
from archiver.config.reading import ReadingSettings
from archiver.config.rendering import RenderSettings
from archiver.config.schema import Declaration
from archiver.config.storage import StorageSettings
from archiver.config.values import nearest
from archiver.errors import UsageError

PREFIX = "ARCHIVER_"


@dataclass(frozen=True)
class Settings(
    PlaceSettings,
    crawling.ScopeSettings,
    crawling.PolitenessSettings,
    crawling.FetchSettings,
    RenderSettings,
    crawling.RecrawlSettings,
    crawling.WorkerSettings,
    StorageSettings,
    ReadingSettings,
):
    pass


DECLARED: dict[str, Declaration] = {f.name: f.metadata["setting"] for f in fields(Settings)}


def parse_value(declared: Declaration, value: Any, label: str) -> Any:
    try:
        return declared.parse(value)
    except ValueError as error:
        shown = "" if declared.secret else f" {value!r}"
        raise UsageError(f"Bad value{shown} for {label}: {error}") from None


def parse_prefixed(values: Mapping[str, Any]) -> dict[str, Any]:
    """The ARCHIVER_* entries of `values`, by field name. An unknown one is fatal."""
    parsed = {}
    for key in values:
        if not key.startswith(PREFIX):
            continue
        name = key.removeprefix(PREFIX).lower()
        if name not in DECLARED:
            hint = nearest(name.upper(), [known.upper() for known in DECLARED])
            raise UsageError(f"Unknown setting {key}{hint.replace('mean ', 'mean ' + PREFIX)}")
        if values[key] is not None:
            parsed[name] = parse_value(DECLARED[name], values[key], key)
    return parsed


def as_environment(values: Mapping[str, Any]) -> dict[str, str]:
    """Parsed settings for another process. In its environment, a password is not on show."""
    return {
        PREFIX + name.upper(): value if isinstance(value, str) else json.dumps(value)
        for name, value in values.items()
    }
