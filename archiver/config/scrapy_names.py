"""What Scrapy's and scrapy-redis's own settings mean to the `archive` spiders."""

import json
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from archiver.config.settings import DECLARED, parse_value
from archiver.config.values import count, flag
from archiver.errors import UsageError

ALIASES = {
    "DOWNLOAD_DELAY": "delay",
    "CONCURRENT_REQUESTS": "concurrency",
    "CONCURRENT_REQUESTS_PER_DOMAIN": "per_domain",
    "USER_AGENT": "user_agent",
    "ROBOTSTXT_OBEY": "obey_robots",
    "COOKIES_ENABLED": "cookies",
    "DEPTH_LIMIT": "max_depth",
    "DOWNLOAD_TIMEOUT": "total_timeout",
    "DOWNLOAD_MAXSIZE": "max_size",
    "RETRY_TIMES": "retries",
    "REDIRECT_MAX_TIMES": "max_redirects",
    "DOWNLOAD_VERIFY_CERTIFICATES": "strict_tls",
}
# To Scrapy, a limit of 0 is none. A depth limit is then left out.
_UNLIMITED = {"DEPTH_LIMIT": None, "DOWNLOAD_MAXSIZE": 1 << 60, "DOWNLOAD_TIMEOUT": 365 * 86400.0}
# The values of ours that each of Scrapy's switches stands for, when it is off.
_SWITCHES: dict[str, dict[str, Any]] = {
    "RETRY_ENABLED": {"retries": 0, "retry_at_end": False, "outage_patience": 0.0},
    "REDIRECT_ENABLED": {"max_redirects": 0},
    "DNSCACHE_ENABLED": {"dns_ttl": 0.0},
}
_CONNECTION = {"REDIS_URL": "url", "REDIS_HOST": "host", "REDIS_PORT": "port", "REDIS_DB": "db"}
HONOURED = (
    *_CONNECTION,
    *("REDIS_PARAMS", "REDIS_ENCODING", "MAX_IDLE_TIME_BEFORE_CLOSE", "SCHEDULER_PERSIST"),
    *("REDIS_START_URLS_KEY", "REDIS_START_URLS_AS_SET", "REDIS_START_URLS_AS_ZSET"),
)
_OWN_FRONTIER = "the crawl has its own queues and seen set, one for each collection"
REFUSED = {
    "SCHEDULER_QUEUE_KEY": _OWN_FRONTIER,
    "SCHEDULER_QUEUE_CLASS": _OWN_FRONTIER,
    "SCHEDULER_DUPEFILTER_KEY": _OWN_FRONTIER,
    "SCHEDULER_DUPEFILTER_CLASS": _OWN_FRONTIER,
    "SCHEDULER_SERIALIZER": "nothing is pickled",
    "SCHEDULER_FLUSH_ON_START": "use --restart, or -a restart=1",
    "SCHEDULER_IDLE_BEFORE_CLOSE": "use MAX_IDLE_TIME_BEFORE_CLOSE",
    "REDIS_DECODE_RESPONSES": "the state is binary",
    "REDIS_ITEMS_KEY": "captures go to WARC files",
    "REDIS_ITEMS_SERIALIZER": "captures go to WARC files",
}


def is_off(value: Any) -> bool:
    """Whether a setting, as code or as -s gives it, is false, zero or empty."""
    return not value or str(value).lower() in ("0", "0.0", "false", "{}", "[]")


def translate(given: Mapping[str, Any]) -> dict[str, Any]:
    """Our settings for the aliases among those that a user gave. Refused ones are fatal."""
    for name, why in REFUSED.items():
        if not is_off(given.get(name)):
            raise UsageError(f"The scrapy-redis setting {name} is refused: {why}")
    for name in ("SCHEDULER", "DUPEFILTER_CLASS", "STATS_CLASS"):
        if "scrapy_redis" in str(given.get(name)):
            raise UsageError(f"scrapy-redis's {name} is refused: REDIS_URL alone shares a crawl")
    if "SCHEDULER_PERSIST" in given and is_off(given["SCHEDULER_PERSIST"]):
        raise UsageError("SCHEDULER_PERSIST cannot be off: an unfinished crawl is always kept")
    for name, parse in (
        ("MAX_IDLE_TIME_BEFORE_CLOSE", count),
        ("REDIS_START_URLS_AS_SET", flag),
        ("REDIS_START_URLS_AS_ZSET", flag),
        *((switch, flag) for switch in _SWITCHES),
    ):
        try:
            parse(given.get(name, 0))
        except ValueError as error:
            raise UsageError(f"Bad value {given[name]!r} for {name}: {error}") from None
    found: dict[str, Any] = {}
    for theirs, ours in ALIASES.items():
        if theirs in given and theirs in _UNLIMITED and is_off(given[theirs]):
            found[ours] = _UNLIMITED[theirs]
        elif given.get(theirs) is not None:
            found[ours] = parse_value(DECLARED[ours], given[theirs], theirs)
    for switch, values in _SWITCHES.items():
        if not flag(given.get(switch, True)):
            found |= values
    return {name: value for name, value in found.items() if value is not None}


def redis_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Empty if none of scrapy-redis's connection settings was given."""
    found = given.get("REDIS_PARAMS") or {}
    try:
        parameters = dict(json.loads(found) if isinstance(found, str) else found)
        if isinstance(parameters.get("redis_cls"), str):
            parameters["redis_cls"] = resolve_name(parameters["redis_cls"])
    except (ValueError, TypeError, ImportError, AttributeError):
        raise UsageError("REDIS_PARAMS must be a JSON object of redis-py's arguments") from None
    return parameters | {key: given[name] for name, key in _CONNECTION.items() if given.get(name)}
