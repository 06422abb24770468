"""Refuses the Scrapy settings and components that ask for something that a crawl does not do.

A value that asks for what a crawl does anyway passes. docs/scrapy.md lists every setting.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

from archiver.config.scrapy_names import is_off, translate
from archiver.config.settings import parse_prefixed
from archiver.crawl.failures import RETRIED_STATUSES
from archiver.crawl.messages import default_headers
from archiver.crawl.orders import given_settings
from archiver.errors import UsageError

_Test = Callable[[BaseSettings, str], bool]


def _off(settings: BaseSettings, name: str) -> bool:
    return is_off(settings[name])


def _on(settings: BaseSettings, name: str) -> bool:
    return settings.getbool(name)


def _not_negative(settings: BaseSettings, name: str) -> bool:
    return settings.getfloat(name) >= 0


def _usual(*others: str) -> _Test:
    """Scrapy's default asks for nothing in particular. `others` are the ends of harmless values."""

    def is_usual(settings: BaseSettings, name: str) -> bool:
        value, default = settings[name], getattr(default_settings, name)
        text = _path_of(value) if isinstance(value, type) else str(value)
        return value == default or text == str(default) or text.endswith(others)

    return is_usual


def _our_statuses(settings: BaseSettings, name: str) -> bool:
    """A list passes if it has all of Scrapy's usual codes, and none that is final here."""
    codes = {int(code) for code in settings.getlist(name)}
    return {*default_settings.RETRY_HTTP_CODES} <= codes <= RETRIED_STATUSES


def _our_reactor(settings: BaseSettings, name: str) -> bool:
    return _usual()(settings, name) or not settings.getbool("TWISTED_REACTOR_ENABLED")


class _Rule(NamedTuple):
    names: str
    passes: _Test
    advice: str
    switch: str | None = None  # when this is given as off, the value is never used


_WATCH = "watch the crawl with `archiver status` or `metrics_port`"
_ORDER = "each domain is crawled breadth first; set `priority` in a collection's `overrides`"
_PACE = "the pause is `delay`, and grows with `latency_factor`"
_RETRIES = "what is tried again is set by `retries`, `retry_delay` and `outage_patience`"
_TLS = "TLS is set by `strict_tls` and `ca_file`"
_LOGIN = "give the collection `credentials`"
_MEDIA = "yield a request for each file, and read it with `archiver get` or `archiver export`"
_REFRESH = "a refresh is followed as a link is, within `scope`"
_CACHE = "a recrawl asks only for what has changed, by `conditional`"
_RULES = (
    _Rule("AUTOTHROTTLE_ENABLED RANDOMIZE_DOWNLOAD_DELAY DOWNLOAD_DELAY_JITTER", _off, _PACE),
    _Rule("CONCURRENT_REQUESTS_PER_IP", _off, "use `per_domain`"),
    _Rule("DOWNLOAD_SLOTS", _off, "set `delay` and `per_domain` in a collection's `overrides`"),
    _Rule("DEPTH_PRIORITY", _not_negative, _ORDER),
    _Rule(
        "SCHEDULER_DISK_QUEUE SCHEDULER_MEMORY_QUEUE SCHEDULER_START_DISK_QUEUE "
        "SCHEDULER_START_MEMORY_QUEUE SCHEDULER_PRIORITY_QUEUE",
        _usual("FifoDiskQueue", "FifoMemoryQueue", "ScrapyPriorityQueue"),
        _ORDER,
    ),
    _Rule("REDIRECT_PRIORITY_ADJUST", _usual(), _ORDER, "REDIRECT_ENABLED"),
    _Rule(
        "DUPEFILTER_CLASS REQUEST_FINGERPRINTER_CLASS",
        _usual(),
        "the crawl has its own seen set; use `exclude`, `scope_rules` or a request's dont_filter",
    ),
    _Rule(
        "DUPEFILTER_DEBUG SCHEDULER_DEBUG DEPTH_STATS_VERBOSE",
        _off,
        "`archiver why` and `archiver report` say what became of each URL",
    ),
    _Rule("RETRY_HTTP_CODES", _our_statuses, _RETRIES, "RETRY_ENABLED"),
    _Rule(
        "RETRY_EXCEPTIONS RETRY_PRIORITY_ADJUST RETRY_GIVE_UP_LOG_LEVEL",
        _usual(),
        _RETRIES,
        "RETRY_ENABLED",
    ),
    _Rule("DOWNLOAD_FAIL_ON_DATALOSS", _off, "a cut body is kept, as partial, after its `retries`"),
    _Rule("METAREFRESH_ENABLED", _off, _REFRESH),
    _Rule(
        "METAREFRESH_IGNORE_TAGS METAREFRESH_MAXDELAY", _usual(), _REFRESH, "METAREFRESH_ENABLED"
    ),
    _Rule(
        "REFERRER_POLICY REFERRER_POLICIES",
        _usual("strict-origin-when-cross-origin", "StrictOriginWhenCrossOriginPolicy"),
        "Referer is sent as browsers send it; fix it with `headers`, or set REFERER_ENABLED=0",
        "REFERER_ENABLED",
    ),
    _Rule(
        "ROBOTSTXT_PARSER ROBOTSTXT_USER_AGENT",
        _usual(),
        "robots.txt is read by RFC 9309, for the first word of `user_agent`",
        "ROBOTSTXT_OBEY",
    ),
    _Rule("COOKIES_DEBUG", _off, "`archiver export` gives the records, with their headers"),
    _Rule("HTTPAUTH_USER HTTPAUTH_PASS FTP_USER FTP_PASSWORD", _usual(), _LOGIN),
    _Rule("FTP_PASSIVE_MODE", _on, "FTP is always passive; add another client to `protocols`"),
    _Rule("HTTPPROXY_AUTH_ENCODING", _usual("utf-8"), "percent-encode the login in `proxy`"),
    _Rule("HTTPCACHE_ENABLED", _off, _CACHE),
    _Rule("HTTPX_HTTP2_ENABLED", _off, "WARC records hold HTTP/1.1; add a client to `protocols`"),
    _Rule(
        "DNS_RESOLVER TWISTED_DNS_RESOLVER DNSCACHE_SIZE DNS_TIMEOUT",
        _usual("CachingHostnameResolver"),
        "use `resolve`, `dns_ttl` and `connect_timeout`",
    ),
    _Rule(
        "DOWNLOAD_TLS_MIN_VERSION DOWNLOAD_TLS_MAX_VERSION DOWNLOADER_CLIENTCONTEXTFACTORY "
        "DOWNLOADER_CLIENT_TLS_CIPHERS DOWNLOADER_CLIENT_TLS_METHOD",
        _usual("ScrapyClientContextFactory"),
        _TLS,
    ),
    _Rule("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING", _off, _TLS),
    _Rule("FILES_STORE IMAGES_STORE", _off, _MEDIA),
    _Rule("TELNETCONSOLE_ENABLED REMOTE_CONTROL_ENABLED", _off, _WATCH),
    _Rule(
        "TELNETCONSOLE_HOST TELNETCONSOLE_PORT TELNETCONSOLE_USERNAME TELNETCONSOLE_PASSWORD",
        _usual(),
        _WATCH,
        "TELNETCONSOLE_ENABLED",
    ),
    _Rule(
        "REMOTE_CONTROL_JOBS_DIR REMOTE_CONTROL_TIMEOUT_DEFAULT REMOTE_CONTROL_TIMEOUT_MAX "
        "REMOTE_CONTROL_OUTPUT_MAX_BYTES REMOTE_CONTROL_TRACEBACK_MAX_BYTES",
        _usual(),
        _WATCH,
        "REMOTE_CONTROL_ENABLED",
    ),
    _Rule("MEMUSAGE_NOTIFY_MAIL STATSMAILER_RCPTS", _off, _WATCH),
    _Rule("TWISTED_REACTOR", _our_reactor, "a crawl runs on asyncio, as `archiver.settings` does"),
)
REFUSED = {name: rule for rule in _RULES for name in rule.names.split()}

_HANDLER = "archiver.crawl.handler.ArchiveHandler"
_CORE = {
    "SCHEDULER": "archiver.crawl.scheduler.FrontierScheduler",
    "DOWNLOADER": "archiver.crawl.downloader.DirectDownloader",
    "ITEM_PROCESSOR": "archiver.crawl.items.FinishingPipelines",
}
_NEEDED_PIPELINES = (
    "archiver.pipelines.hashing.HashPipeline",
    "archiver.pipelines.warc.WarcPipeline",
    "archiver.pipelines.commit.CommitPipeline",
)
# These would lose captures, or download outside the domains' queues. So would their subclasses.
_STOCK = {
    "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware": _CACHE,
    "scrapy.downloadermiddlewares.redirect.RedirectMiddleware": "use `max_redirects`",
    "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware": _REFRESH,
    "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": "use `obey_robots`",
    "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": "use `scope` and `offsite_embeds`",
    "scrapy.pipelines.media.MediaPipeline": _MEDIA,
}
# Our components read these themselves.
_READERS: dict[str, Callable[[BaseSettings, str], object]] = {
    "DEFAULT_REQUEST_HEADERS": lambda settings, name: default_headers(settings),
    "DOWNLOAD_WARNSIZE": BaseSettings.getint,
    "URLLENGTH_LIMIT": BaseSettings.getint,
    "COMPRESSION_ENABLED": BaseSettings.getbool,
    "DOWNLOADER_STATS": BaseSettings.getbool,
    "HTTPPROXY_ENABLED": BaseSettings.getbool,
    "REFERER_ENABLED": BaseSettings.getbool,
}
_LISTS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")


def check_settings(settings: BaseSettings) -> None:
    """Raises UsageError, with what to use instead, for the first that would not work."""
    given = given_settings(settings)
    translate(given)
    parse_prefixed(given)
    for name in given:
        try:
            _check_value(settings, name)
        except (ValueError, TypeError) as error:
            raise UsageError(f"Bad value for {name}: {error}") from None
    _check_core(settings)
    for name in _LISTS:
        _check_list(settings, name)


def _check_value(settings: BaseSettings, name: str) -> None:
    if name in _READERS:
        _READERS[name](settings, name)
    rule = REFUSED.get(name)
    if rule is None or (rule.switch and _is_given_as_off(settings, rule.switch)):
        return
    if not rule.passes(settings, name):
        raise _refused(f"setting {name}", rule.advice)


def _is_given_as_off(settings: BaseSettings, name: str) -> bool:
    return bool(settings.getpriority(name)) and is_off(settings[name])


def _check_core(settings: BaseSettings) -> None:
    for name, ours in _CORE.items():
        if not _is_kind_of(settings[name], ours, name):
            raise _refused(f"setting {name}", f"it must be {ours} or a subclass")
    for scheme, handler in settings["DOWNLOAD_HANDLERS"].items():
        if handler is None and scheme not in ("http", "https", "ftp"):
            continue
        if not _is_kind_of(handler, _HANDLER, "DOWNLOAD_HANDLERS"):
            advice = f"it must be {_HANDLER} or a subclass; use `protocols` or `exclude`"
            raise _refused(f"setting DOWNLOAD_HANDLERS for {scheme}", advice)


def _check_list(settings: BaseSettings, name: str) -> None:
    try:
        listed = build_component_list(settings.get_component_priority_dict_with_base(name))
    except (ImportError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot load {name}: {error}") from None
    found: set[str] = set()
    for component in listed:
        for path in _ancestry(component, name):
            found.add(path)
            if path in _STOCK:
                raise _refused(f"{path.rpartition('.')[2]} in {name}", _STOCK[path])
    for path in _NEEDED_PIPELINES if name == "ITEM_PIPELINES" else ():
        if path not in found:
            raise _refused(f"setting {name}", f"nothing is archived without {path}")


def _is_kind_of(component: Any, ours: str, setting: str) -> bool:
    return component == ours or (bool(component) and ours in _ancestry(component, setting))


def _ancestry(component: Any, setting: str) -> list[str]:
    """The paths of a component's class and of its bases. Comparing paths imports none of ours."""
    try:
        loaded = load_object(component)
    except (ImportError, NameError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot load {component} for {setting}: {error}") from None
    return [_path_of(each) for each in getattr(loaded, "__mro__", ())]


def _path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _refused(what: str, advice: str) -> UsageError:
    return UsageError(f"Scrapy's {what} is refused: {advice}")
