"""The settings of a crawl. A collection can set any of them."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Any

from archiver.config import values as v
from archiver.config.schema import setting

_count = v.positive(v.count)
_size = v.positive(v.size)
_time = v.positive(v.duration)
_patterns = v.list_of(v.regex, commas=False)


def _address(value: Any) -> str:
    return str(ipaddress.ip_address(v.text(value).strip("[]")))


def _network(value: Any) -> str:
    return str(ipaddress.ip_network(v.text(value), strict=False))


def _lower(value: Any) -> str:
    return v.text(value).lower()


def _media_type(value: Any) -> str:
    if not re.fullmatch(r"[\w.+*-]+/[\w.+*-]+", result := _lower(value)):
        raise ValueError("expected a media type such as text/html or image/*")
    return result


def _header_name(value: Any) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", result := v.text(value), re.A):
        raise ValueError("a header's name has only letters, digits and dashes")
    return result


def _proxy(value: Any) -> str:
    if not re.fullmatch(r"http://\S+", result := v.text(value)):
        raise ValueError("expected a URL such as http://proxy.example:3128")
    return result


def _cron(value: Any) -> str:
    from datetime import UTC, datetime

    from cronsim import CronSim, CronSimError

    names = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
    names |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}
    expression = names.get(v.text(value), v.text(value))
    try:
        CronSim(expression, datetime.now(UTC))
    except CronSimError as error:
        hint = v.nearest(expression, [*names])
        raise ValueError(f"expected a cron line such as '0 3 * * *' ({error}){hint}") from None
    return expression


def _zone(value: Any) -> str:
    from zoneinfo import available_timezones

    zones = [*available_timezones()]
    if value not in zones:
        raise ValueError(f"expected a time zone such as Europe/Vienna{v.nearest(value, zones)}")
    return str(value)


@dataclass(frozen=True)
class ScopeSettings:
    """Scope and limits"""

    scope: str = setting(
        "prefix",
        v.choice("page", "prefix", "host", "domain", "any"),
        "How far links are followed from the seeds: `page`, `prefix`, `host`, `domain` or `any`.",
    )
    include: tuple[str, ...] = setting([], _patterns, "If given, pages must match one of these.")
    exclude: tuple[str, ...] = setting([], _patterns, "URLs that match one of these are skipped.")
    offsite_embeds: bool = setting(True, v.flag, "Fetch embeds from other sites too.")
    sitemaps: bool = setting(True, v.flag, "Read the sitemaps that robots.txt and pages name.")
    obey_nofollow: bool = setting(False, v.flag, "Obey `nofollow` and `X-Robots-Tag`.")
    media_types: tuple[str, ...] = setting(
        [], v.list_of(_media_type), "If given, keep only these media types, such as `text/*`."
    )
    exclude_media_types: tuple[str, ...] = setting(
        [], v.list_of(_media_type), "Media types that are not kept."
    )
    max_depth: int | None = setting(None, v.count, "The most links between a seed and a page.")
    max_pages: int | None = setting(
        None, _count, "The most pages in a crawl. Embeds, redirects and sitemaps are not counted."
    )
    max_bytes: int | None = setting(None, _size, "The bytes fetched after which a crawl ends.")
    max_time: float | None = setting(None, _time, "The time from its start to a crawl's end.")
    domain_max_pages: int | None = setting(None, _count, "The same limit of pages, for a domain.")
    domain_max_bytes: int | None = setting(None, _size, "The same limit of bytes, for a domain.")
    domain_max_time: float | None = setting(None, _time, "The same limit of time, for a domain.")
    max_redirects: int = setting(20, v.count, "The longest chain of redirects that is followed.")
    traps: dict[str, int] = setting(
        {}, v.table_of(_lower, v.count), "Limits of the trap rules, by name. 0 turns one off."
    )
    allow_private: tuple[str, ...] = setting(
        [], v.list_of(_network), "Private addresses or networks that links may lead to."
    )
    private_seeds: bool = setting(
        True, v.flag, "Seeds may be at private addresses. If not, only `allow_private` counts."
    )
    scope_rules: tuple[str, ...] = setting([], v.list_of(v.text), "Import paths of scope rules.")
    extractors: dict[str, str] = setting(
        {}, v.table_of(_media_type, v.text), "Import paths of link extractors, by media type."
    )
    protocols: dict[str, str] = setting(
        {}, v.table_of(_lower, v.text), "Import paths of protocol clients, by URL scheme."
    )


@dataclass(frozen=True)
class PolitenessSettings:
    """Politeness"""

    contact: str | None = setting(None, v.text, "Your address or URL, sent in the user agent.")
    user_agent: str | None = setting(
        None, v.text, "The whole user agent. Its first word is looked for in robots.txt."
    )
    delay: float = setting(
        1, v.duration, "The least time between the starts of two requests to a domain."
    )
    per_domain: int = setting(1, _count, "Connections to one domain.")
    per_address: int = setting(
        20,
        v.count,
        "One IP address gets at most as many requests as this many domains would. Loopback and "
        "CDNs have no limit, and 0 gives none to any address.",
    )
    per_network: dict[str, int] = setting(
        {},
        v.table_of(_network, v.count),
        "That limit for each address of a network, even a CDN's, as in `203.0.113.0/24=5`.",
    )
    concurrency: int = setting(512, _count, "Requests in flight in one worker.")
    latency_factor: float = setting(
        2, v.number, "The delay grows to this many times the server's latency, up to 30 s."
    )
    obey_robots: bool = setting(True, v.flag, "Fetch and obey robots.txt.")
    fetch_tdmrep: bool = setting(
        False, v.flag, "Fetch each site's `/.well-known/tdmrep.json`, to record its opt-outs."
    )
    robots_ttl: float = setting("24h", _time, "How long a crawl keeps a robots.txt.")
    max_crawl_delay: float = setting(
        "60s", v.duration, "A site that asks for a longer Crawl-delay is set aside."
    )
    max_pause: float = setting(
        "1h", v.duration, "A domain that asks for a longer Retry-After is set aside until then."
    )
    retries: int = setting(3, v.count, "Further tries after a failure, a 408, a 429 or a 5xx.")
    retry_delay: float = setting(1, v.duration, "The wait before the first retry. It doubles.")
    retry_at_end: bool = setting(
        True, v.flag, "Before a crawl ends, try once more what failed for a passing reason."
    )
    outage_patience: float | None = setting(
        None,
        v.duration,
        "How long a site that is failing is waited for. By default 600 times `retry_delay`, "
        "which is ten minutes.",
    )


@dataclass(frozen=True)
class FetchSettings:
    """Fetching"""

    connect_timeout: float = setting("30s", _time, "The deadline for a connection.")
    idle_timeout: float = setting("60s", _time, "The longest silence from a server.")
    total_timeout: float = setting("30m", _time, "The deadline for a whole response.")
    max_size: int = setting("4GiB", _size, "A longer body is cut, and marked as truncated.")
    max_header_size: int = setting("256KiB", _size, "The largest response head.")
    spool_size: int = setting("1MiB", _size, "A longer body waits on disk, not in memory.")
    dns_ttl: float = setting("5m", v.duration, "How long a DNS answer is kept.")
    resolve: dict[str, str] = setting(
        {}, v.table_of(_lower, _address), "Addresses to use without DNS, by host or `*`."
    )
    proxy: str | None = setting(
        None, _proxy, "An HTTP proxy. By default `http_proxy` and `https_proxy`.", secret=True
    )
    strict_tls: bool = setting(False, v.flag, "Fail on a certificate that cannot be verified.")
    ca_file: str | None = setting(None, v.text, "More certificate authorities, as a PEM file.")
    cookies: bool = setting(True, v.flag, "Keep each domain's cookies during a crawl.")
    cookies_file: str | None = setting(
        None, v.text, "A browser's cookies.txt. Its cookies go to the seeds' sites, and are masked."
    )
    headers: dict[str, str] = setting(
        {}, v.table_of(_header_name, v.text), "Headers for every request.", secret=True
    )
    mask_headers: tuple[str, ...] = setting(
        [], v.list_of(_lower), "More request headers whose values are masked in records."
    )


@dataclass(frozen=True)
class RecrawlSettings:
    """Recrawling"""

    schedule: str | None = setting(None, _cron, "When `tick` starts a collection, as a cron line.")
    timezone: str | None = setting(None, _zone, "The schedule's time zone. By default, local.")
    dedup: str = setting(
        "domain",
        v.choice("domain", "archive", "off"),
        "Where a repeat's original is sought: `domain`, `archive` or `off`.",
    )
    dedup_exclude: tuple[str, ...] = setting(
        [], v.list_of(_media_type), "Media types that are always stored whole."
    )
    conditional: bool = setting(True, v.flag, "Send ETag and Last-Modified back on a recrawl.")
    clean_days: float = setting(90, v.number, "Days between clean crawls. 0 is never.")
    clean_crawls: int = setting(0, v.count, "Make every Nth crawl a clean one. 0 is never.")
    recrawl: str = setting(
        "whole", v.choice("whole", "adaptive"), "`whole`, or `adaptive` to fetch only what is due."
    )
    min_interval: float = setting("1d", _time, "The shortest adaptive interval.")
    max_interval: float = setting("90d", _time, "The longest adaptive interval.")


@dataclass(frozen=True)
class WorkerSettings:
    """Workers and segments"""

    workers: int = setting(1, _count, "Processes that `archiver crawl` runs on this machine.")
    scrapyd: tuple[str, ...] = setting(
        [], v.list_of(v.text), "scrapyd nodes that run the crawl instead.", secret=True
    )
    scrapyd_project: str = setting("archiver", v.name, "The project's name on those nodes.")
    lease_seconds: float = setting(30, _time, "A dead worker's domains move within this time.")
    state_patience: float = setting(
        "30s", v.duration, "How long a worker waits for an unreachable Redis before it stops."
    )
    metrics_port: int | None = setting(
        None, v.at_most(65535, _count), "Serve Prometheus metrics here, or on the next free port."
    )
    metrics_host: str = setting("127.0.0.1", v.text, "The address for those metrics.")
    collection: str = setting("default", v.name, "The collection that captures belong to.")
    segment_size: int = setting("300MB", _size, "A segment is sealed at this size.")
    segment_age: float = setting("10m", _time, "A segment is sealed at this age.")
    max_backlog: int = setting(
        "3GB", _size, "Sealed bytes that may wait for the store before the crawl pauses."
    )
    compression: int = setting(4, v.at_most(12, _count), "The libdeflate level of records.")
