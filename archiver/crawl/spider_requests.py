"""A project's own requests, on their way into the frontier and back out of it.

What a request adds to its URL goes into the queue as JSON, so any worker can make it after any
restart. Nothing is pickled, and no secret enters the state: a request that JSON cannot hold, or
that has credentials, waits in this process's memory, and the queue has only its name.
"""

import hashlib
import json
import logging
import os
from typing import Any

from scrapy import Request, Spider

from archiver.crawl import internals
from archiver.crawl.callbacks import SpiderTraits
from archiver.crawl.download import META_KEY, Download, EndVisit, current_download, request_for
from archiver.frontier.outlinks import Outlinks
from archiver.frontier.target import Target
from archiver.frontier.visit import Ending, Outcome, Stage
from archiver.policy.rules import Rules
from archiver.reasons import Reason
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.links import Kind
from archiver.web.urls import host_of, normalize, origin_of, redact

logger = logging.getLogger(__name__)

_OURS = (META_KEY, "verbatim_url", "depth", "download_latency")  # keys of the meta
_SECRET = (b"Authorization", b"Proxy-Authorization", b"Cookie")
_IN_MEMORY = "@"
_PLAIN_GET = "="  # after that mark: without the spider's part, its URL is still worth fetching
# Keys of the meta that Scrapy's own components would obey, and what to use instead.
_IGNORED = {
    "cookiejar": "each domain has one jar, so set dont_merge_cookies and a Cookie header",
    "dont_obey_robotstxt": "use `obey_robots`",
    "download_slot": "use `per_domain`",
    "max_retry_times": "use `retries` or dont_retry",
    "referrer_policy": "set a Referer header",
    "ftp_user": "give the collection `credentials`",
    "http_user": "give the collection `credentials`",
}
_MOST_STORED = 64 << 10  # characters of JSON
_OUT_OF_SCOPE = (
    "The spider's request for {} is outside the crawl's scope, and is not made. Widen `scope`, or "
    "add its host to allowed_domains. The crawl log has each such request."
)
_LOST = "It could not be stored as JSON, or had credentials, so only its own process knew it."


class SpiderRequests:
    def __init__(self, spider: Spider, outlinks: Outlinks, rules: Rules) -> None:
        self._spider, self._outlinks, self._rules = spider, outlinks, rules
        self._traits: SpiderTraits = spider.traits  # type: ignore[attr-defined]
        masked = (name.title().encode() for name in rules.settings.mask_headers)
        self._secret_headers = (*_SECRET, *masked)
        self._warned: set[str] = set()
        self._kept: dict[str, dict[str, Any]] = {}

    def add(self, request: Request, *, at_start: bool) -> bool:
        """Queues the request, or logs why not. False also if it repeats an earlier one."""
        source = current_download.get()
        visit = source.visit if source and source.visit.stage is not Stage.ENDED else None
        url = normalize(request.url)
        if url is None or len(url) > MAX_URL_LENGTH:
            reason = Reason.INVALID_URL if url is None else Reason.URL_TOO_LONG
            self._outlinks.skip(redact(request.url)[:500], reason, visit)
            return False
        # Every worker runs `start`, and runs it again when it resumes.
        again = request.dont_filter and not (at_start and visit is None)
        parts = self._parts(request, source)
        self._note(request, parts)
        if parts and again:  # a callback that yields a copy expects it to be made again
            parts["dont_filter"] = True
        packed = self._pack(url, parts, unique=again)
        get = request.method == "GET"
        if visit is None:
            target = Target(redact(url), Kind.SEED, request=packed)
            added = self._outlinks.add_seed(target, again=again, boost=request.priority, get=get)
        else:
            target = Target(url, Kind.PAGE, visit.target.depth + 1, visit.url, request=packed)
            is_exempt = request.dont_filter or bool(request.meta.get("allow_offsite"))
            anywhere = is_exempt or self._is_allowed_domain(url)
            if not anywhere and self._rules.scope.judge(url, Kind.PAGE) == Reason.OUT_OF_SCOPE:
                self._warn_once("scope", _OUT_OF_SCOPE.format(redact(url)[:500]))
            added = self._outlinks.request(
                visit, target, anywhere=anywhere, again=again, boost=request.priority, get=get
            )
        if added:
            self._keep(packed, parts)
        return added

    def _note(self, request: Request, parts: dict[str, Any]) -> None:
        if "callback" in parts:
            self._traits.own_items = True
        for key in request.meta.keys() & _IGNORED.keys():
            self._warn_once(key, f"The meta key {key} has no effect: {_IGNORED[key]}.")

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("%s", message)

    def _callback_of(self, request: Request) -> Any:
        """None if the response goes where that of any link goes."""
        if self._traits.has_rules:
            return request.callback or internals.first_callback(self._spider)
        return None if request.callback == self._spider.parse else request.callback

    def _is_allowed_domain(self, url: str) -> bool:
        host = "." + host_of(url)
        allowed = getattr(self._spider, "allowed_domains", None) or ()
        return any(host.endswith("." + domain.lower()) for domain in allowed)

    def _parts(self, request: Request, source: Download | None) -> dict[str, Any]:
        """The arguments of `Request` that differ from those of a plain link."""
        headers = {name: values for name, values in request.headers.items() if values}
        # A middleware may copy the request for a robots.txt, which is not the visit's own.
        for copied in (request.meta.get(META_KEY), source):
            if isinstance(copied, Download):
                _remove_added_headers(headers, copied)
        parts = {
            "callback": self._callback_of(request),
            "errback": None if request.errback == self._spider.failed else request.errback,  # type: ignore[attr-defined]
            "method": None if request.method == "GET" else request.method,
            "body": request.body,
            "headers": headers,
            "cookies": request.cookies,
            "meta": {key: value for key, value in request.meta.items() if key not in _OURS},
            "cb_kwargs": request.cb_kwargs,
            "flags": request.flags,
        }
        return {name: value for name, value in parts.items() if value}

    def _pack(self, url: str, parts: dict[str, Any], *, unique: bool) -> str:
        """The text for `Target.request`."""
        if not parts:
            return ""
        # As in Scrapy, meta and headers do not make a request a new one.
        callback = getattr(parts.get("callback"), "__name__", "")
        key = _digest(parts.get("method", ""), callback, parts.get("body", b"").hex())
        stored = self._as_json(parts)
        if stored is None:
            mark = _IN_MEMORY if "method" in parts else _IN_MEMORY + _PLAIN_GET
            stored = mark + (os.urandom(8).hex() if unique else _digest(url, key))
        return f"{key} {stored}"

    def _as_json(self, parts: dict[str, Any]) -> str | None:
        """None unless the same request can be made from it again."""
        plain = dict(parts)
        has_secret_header = any(name in parts.get("headers", ()) for name in self._secret_headers)
        # A form's body may hold a password, and so may a proxy's URL.
        if (
            has_secret_header
            or {"cookies", "body"} & parts.keys()
            or "proxy" in parts.get("meta", ())
        ):
            return None
        for name in {"callback", "errback"} & parts.keys():
            plain[name] = getattr(parts[name], "__name__", "")
            if getattr(self._spider, plain[name], None) != parts[name]:
                return None
        if "headers" in parts:
            plain["headers"] = {
                name.decode("latin-1"): [value.decode("latin-1") for value in values]
                for name, values in parts["headers"].items()
            }
        try:
            text = json.dumps(plain, separators=(",", ":"))
            return text if len(text) <= _MOST_STORED and _is_json(plain) else None
        except (TypeError, ValueError, RecursionError):
            return None

    def _keep(self, packed: str, parts: dict[str, Any]) -> None:
        stored = packed.partition(" ")[2]
        if stored.startswith(_IN_MEMORY):
            self._kept[stored] = parts

    def _unpack(self, packed: str) -> dict[str, Any] | None:
        stored = packed.partition(" ")[2]
        if stored.startswith(_IN_MEMORY):
            return self._kept.get(stored)
        parts: dict[str, Any] = json.loads(stored)
        for name in {"callback", "errback"} & parts.keys():
            parts[name] = getattr(self._spider, parts[name], None)
            if parts[name] is None:  # this worker runs another spider
                return None
        if "headers" in parts:
            parts["headers"] = {
                name.encode("latin-1"): [value.encode("latin-1") for value in values]
                for name, values in parts["headers"].items()
            }
        return parts

    def build(self, download: Download) -> Request:
        """The request for a visit's own URL. Raises EndVisit if the spider's part of it is lost."""
        request = request_for(download)
        if not download.target.request:
            return request
        parts = self._unpack(download.target.request)
        if parts is None:
            self._queue_as_link(download)
            raise EndVisit(Outcome(Ending.FAILED, Reason.REQUEST_LOST, _LOST))
        parts = {**parts, "meta": {**parts.get("meta", {}), **request.meta}}
        request = download.request = Request(request.url, **parts)
        download.given_headers = frozenset(request.headers)
        return request

    def _queue_as_link(self, download: Download) -> None:
        """A request took the place of the links to its URL, which is still to be archived."""
        lost = download.target
        stored = lost.request.partition(" ")[2]
        if stored.startswith(_IN_MEMORY):
            is_get = stored.startswith(_IN_MEMORY + _PLAIN_GET)
        else:
            is_get = "method" not in json.loads(stored)
        if is_get:
            link = Target(lost.url, lost.kind, lost.depth, lost.referrer)
            self._outlinks.request(
                download.visit, link, anywhere=True, again=True, boost=0, get=True
            )

    def redirected(self, download: Download, url: str) -> str:
        """The text for `Target.request` of the URL that a spider's request was redirected to."""
        parts = dict(self._unpack(download.target.request) or {})
        meta, headers = dict(parts.get("meta", {})), dict(parts.get("headers", {}))
        meta["redirect_urls"] = [*meta.get("redirect_urls", ()), download.target.url]
        dropped: list[str | bytes] = []
        if download.status not in (307, 308) and parts.get("method") != "HEAD":
            dropped += ["method", "body", b"Content-Type", b"Content-Length"]
        if origin_of(url) != download.visit.origin:
            dropped += ["cookies", *self._secret_headers]
        parts |= {"meta": meta, "headers": {n: v for n, v in headers.items() if n not in dropped}}
        parts = {name: value for name, value in parts.items() if value and name not in dropped}
        packed = self._pack(url, parts, unique=True)
        self._keep(packed, parts)
        return packed

    def forget(self, target: Target) -> None:
        """Frees the memory of a request that has had its outcome."""
        self._kept.pop(target.request.partition(" ")[2], None)


def _remove_added_headers(headers: dict[bytes, list[bytes]], copied: Download) -> None:
    """A copy of a request must not take our credentials elsewhere."""
    sent = copied.request.headers
    for name in sent.keys() - copied.given_headers:
        if headers.get(name) == sent.getlist(name):
            del headers[name]
    if copied.given_cookie and headers.get(b"Cookie") == sent.getlist(b"Cookie"):
        headers[b"Cookie"] = [copied.given_cookie]


def _is_json(value: Any) -> bool:
    """A tuple, a defaultdict or a number as a key would come back as something else."""
    if type(value) is dict:
        return all(type(key) is str and _is_json(each) for key, each in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (str, int, float, bool)


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]
