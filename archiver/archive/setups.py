"""What each crawl was told to do, and what its collection is about.

The crawl state forgets a crawl's seeds and settings when it ends. They are kept beside its record.
"""

import gzip
import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from archiver.store.base import Store
from archiver.store.documents import read_document, update_document


@dataclass(frozen=True)
class Setup:
    seeds: list[str]
    settings: dict[str, Any] = field(default_factory=dict)  # those not at their defaults; no secret
    overrides: list[dict[str, Any]] = field(default_factory=list)
    descriptions: dict[str, dict[str, str]] = field(default_factory=dict)  # by seed and heading
    has_cookies_file: bool = False


@dataclass(frozen=True)
class About:
    title: str | None = None
    description: str | None = None


def _setup_key(collection: str, crawl: str) -> str:
    return f"crawls/{collection}/{crawl}.setup.gz"


def save_setup(store: Store, collection: str, crawl: str, setup: Setup) -> None:
    """Before the crawl begins, so that no crawl is without one."""
    data = gzip.compress(json.dumps(vars(setup)).encode(), 3, mtime=0)
    key = _setup_key(collection, crawl)
    found = store.load(key)  # one that a start left behind when it was killed
    store.swap(key, data, found[1] if found else None)


def read_setup(store: Store, collection: str, crawl: str) -> Setup | None:
    """As the crawl began: its record has what was steered later. None if release 0.1.0 began it."""
    found = store.load(_setup_key(collection, crawl))
    return Setup(**json.loads(gzip.decompress(found[0]))) if found else None


def _about_key(collection: str) -> str:
    return f"crawls/{collection}/.about"


def save_about(store: Store, collection: str, about: About) -> None:
    """A crawl that has neither a title nor a description leaves the stored ones."""
    if about != About():
        update_document(store, _about_key(collection), lambda _: asdict(about))


def read_about(store: Store, collection: str) -> About:
    """As the collection's last crawl had them."""
    # An imported record can name any collection, and not every name can be part of a key.
    if not re.fullmatch(r"\w[\w.-]{0,63}", collection):
        return About()
    return About(**read_document(store, _about_key(collection)) or {})
