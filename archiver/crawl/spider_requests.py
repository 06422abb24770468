"""A project's own requests, on their way into the frontier and back out of it.

What a request adds to its URL goes into the queue as JSON, so any worker can make it after any
restart. Nothing is pickled, and no secret enters the state: a request that JSON cannot hold, or
that has credentials, waits in this process's memory, and the queue has only its name.
"""

import hashlib
import json
import os
from typing import Any

from scrapy import Request, Spider

from archiver.crawl.download import META_KEY, Download, EndVisit, current_download, request_for
from archiver.frontier.outlinks import Outlinks
from archiver.frontier.target import Target
from archiver.frontier.visit import Ending, Outcome, Stage
from archiver.reasons import Reason
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.links import Kind
from archiver.web.urls import host_of, normalize, origin_of, redact

_OURS = (META_KEY, "verbatim_url", "depth", "download_latency")  # keys of the meta
_SECRET = (b"Authorization", b"Proxy-Authorization", b"Cookie")
_IN_MEMORY = "@"
_MOST_STORED = 64 << 10  # characters of JSON
_LOST = "It could not be stored as JSON, or had credentials, so only its own process knew it."


class SpiderRequests:
    def __init__(self, spider: Spider, outlinks: Outlinks) -> None:
        self._spider, self._outlinks = spider, outlinks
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
        packed = self._pack(url, parts, unique=again)
        get = request.method == "GET"
        if visit is None:
            target = Target(redact(url), Kind.SEED, request=packed)
            added = self._outlinks.add_seed(target, again=again, boost=request.priority, get=get)
        else:
            target = Target(url, Kind.PAGE, visit.target.depth + 1, visit.url, request=packed)
            is_exempt = request.dont_filter or bool(request.meta.get("allow_offsite"))
            anywhere = is_exempt or self._is_allowed_domain(url)
            added = self._outlinks.request(
                visit, target, anywhere=anywhere, again=again, boost=request.priority, get=get
            )
        if added:
            self._keep(packed, parts)
        return added

    def _is_allowed_domain(self, url: str) -> bool:
        host = "." + host_of(url)
        allowed = getattr(self._spider, "allowed_domains", None) or ()
        return any(host.endswith("." + domain.lower()) for domain in allowed)

    def _parts(self, request: Request, source: Download | None) -> dict[str, Any]:
        """The arguments of `Request` that differ from those of a plain link."""
        headers = {name: values for name, values in request.headers.items() if values}
        if source is not None:  # a copy of a request must not take our credentials elsewhere
            sent = source.request.headers
            for name in sent.keys() - source.given_headers:
                if headers.get(name) == sent.getlist(name):
                    del headers[name]
        parts = {
            "callback": None if request.callback == self._spider.parse else request.callback,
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
            stored = _IN_MEMORY + (os.urandom(8).hex() if unique else _digest(url, key))
        return f"{key} {stored}"

    def _as_json(self, parts: dict[str, Any]) -> str | None:
        """None unless the same request can be made from it again."""
        plain = dict(parts)
        has_secret_header = any(name in parts.get("headers", ()) for name in _SECRET)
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
        except (TypeError, ValueError, RecursionError):
            return None
        # A tuple, or a number as a key, would come back as something else.
        return text if len(text) <= _MOST_STORED and json.loads(text) == plain else None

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
            raise EndVisit(Outcome(Ending.FAILED, Reason.REQUEST_LOST, _LOST))
        parts = {**parts, "meta": {**parts.get("meta", {}), **request.meta}, "dont_filter": True}
        request = download.request = Request(request.url, **parts)
        download.given_headers = frozenset(request.headers)
        return request

    def redirected(self, download: Download, url: str) -> str:
        """The text for `Target.request` of the URL that a spider's request was redirected to."""
        parts = dict(self._unpack(download.target.request) or {})
        meta, headers = dict(parts.get("meta", {})), dict(parts.get("headers", {}))
        meta["redirect_urls"] = [*meta.get("redirect_urls", ()), download.target.url]
        dropped: list[str | bytes] = []
        if download.status not in (307, 308) and parts.get("method") != "HEAD":
            dropped += ["method", "body", b"Content-Type", b"Content-Length"]
        if origin_of(url) != download.visit.origin:
            dropped += ["cookies", *_SECRET]
        parts |= {"meta": meta, "headers": {n: v for n, v in headers.items() if n not in dropped}}
        parts = {name: value for name, value in parts.items() if value and name not in dropped}
        packed = self._pack(url, parts, unique=True)
        self._keep(packed, parts)
        return packed

    def forget(self, target: Target) -> None:
        """Frees the memory of a request that has had its outcome."""
        self._kept.pop(target.request.partition(" ")[2], None)


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]
