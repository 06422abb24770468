"""The settings of replay, text extraction and import."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from archiver.config import values as v
from archiver.config.schema import setting


def _cluster_url(value: object) -> str:
    url = v.text(value).strip()
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a URL such as http://localhost:9200")
    return url


def _wildcard_domain(value: object) -> str:
    """Takes `*.example.org` and `https://example.org/` too, as people write them."""
    name = re.sub(r"^(?:https?://)?(?:\*?\.)?|\.?/?$", "", v.text(value).lower())
    if re.search(r":[0-9]+$", name):
        raise ValueError("leave the port out: it is the one at which readers reach the archive")
    if not re.fullmatch(r"(?:[a-z0-9-]{1,63}\.)+[a-z][a-z0-9-]{0,62}", name) or len(name) > 189:
        raise ValueError("expected a domain in ASCII, such as replay.example.org")
    return name


def _token(value: object) -> str:
    if len(token := v.text(value)) < 20:
        raise ValueError("it needs 20 characters or more, as from `openssl rand -hex 24`")
    return token


@dataclass(frozen=True)
class ReadingSettings:
    """Replay, text and import"""

    serve_host: str = setting("127.0.0.1", v.text, "The address that `serve` listens on.")
    serve_port: int = setting(8080, v.at_most(65535, v.count), "Its port. 0 takes a free one.")
    serve_names: tuple[str, ...] = setting(
        [], v.list_of(v.text), "Host names, besides `localhost`, that `serve` answers to."
    )
    serve_collections: tuple[str, ...] = setting(
        [], v.list_of(v.text), "The only collections that `serve` shows. By default it shows all."
    )
    admin_token: str | None = setting(
        None, _token, "The secret of `serve --admin`. By default it makes one.", secret=True
    )
    admin_private_seeds: bool | None = setting(
        None,
        v.flag,
        "Let its forms take seeds at private addresses. By default only if it listens on loopback "
        "and has no other name.",
    )
    replay_scripts: bool = setting(
        False,
        v.flag,
        "Run archived scripts even where a site has no origin of its own, so that they can reach "
        "the live web. If you write `false` yourself, they run nowhere.",
    )
    replay_domain: str | None = setting(
        None,
        _wildcard_domain,
        "A domain whose every subdomain leads to `serve`. Each archived site is replayed at one.",
    )
    lookup_index: bool = setting(
        True, v.flag, "Keep a local index of the catalog, for fast lookups in `serve`."
    )
    lookup_folder: str | None = setting(
        None, v.text, "The folder for that index. By default, the user's cache folder."
    )
    search_folder: str | None = setting(
        None, v.text, "The folder for the search index. By default, that of the lookup index."
    )
    opensearch: str | None = setting(
        None,
        _cluster_url,
        "The URL of an OpenSearch cluster, to keep the search index there.",
        secret=True,
    )
    extract_text: bool = setting(True, v.flag, "Let `tick` extract the text of new pages.")
