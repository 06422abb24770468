"""The holder's side of rendering: it fetches subrequests, and keeps what pages may ask for."""

import asyncio
import json
from dataclasses import replace

from scrapy import Request

from archiver.crawl.download import Download
from archiver.crawl.rendering.replies import Replies, cache_name, reply_of_payload
from archiver.crawl.rendering.subrequest import Reply, Subrequest
from archiver.frontier.denials import TEMPORARY_REDIRECTS
from archiver.frontier.visit import CAPTURED, Ending, Outcome
from archiver.policy.rules import Rules
from archiver.reasons import Reason
from archiver.web.links import Kind
from archiver.web.urls import domain_of

EVENT_STREAM = "text/event-stream"
_STREAM_SECONDS = 3.0
_SOON = Outcome(Ending.RETRY, wait=0.05)


class Fetching:
    """A visit calls `begin`, `keep` and `finish`, in that order."""

    def __init__(self, rules: Rules, replies: Replies) -> None:
        self._rules, self._replies = rules, replies
        self._under_way: dict[str, Download] = {}  # by their names in the cache

    async def begin(self, download: Download) -> Outcome | None:
        """The visit's outcome if it needs no request, since this worker has fetched the file."""
        target = download.target
        if target.subrequest:
            download.subrequest = Subrequest.unpack(target.subrequest)
        if download.visit.refusal is not None or target.request:
            return None
        name = _name_of(download)
        if self._under_way.setdefault(name, download) is not download:
            return _SOON
        if request := download.subrequest:
            reply = await self._replies.known(request, target.url)
            if reply is None or reply.is_borrowed or (reply.failed and target.last_try):
                self._replies.note_download(request, download)
                self._prepare(download)
                return None
            self._reply(download, reply)
            return CAPTURED
        reply = self._replies.cache.get(name)
        if reply is None or reply.is_borrowed or not reply.by_browser or download.needs_body:
            return None
        return CAPTURED if _stands_for_link(reply, download) else None

    def _prepare(self, download: Download) -> None:
        """Makes the download's request the one that the browser made."""
        request, page = download.subrequest, download.target.referrer
        if request is None or page is None:
            return
        own = {name.lower() for name in self._rules.settings.headers}
        headers = [(n, v) for n, v in request.headers if n.lower() not in {*own, "cookie"}]
        meta = download.request.meta
        if request.method == "POST":
            meta["dont_retry"] = True
            # Neither a page nor a frame may act in the user's name on another site.
            domain = download.visit.lane.domain
            download.is_anonymous = domain_of(page) != domain or not request.is_from(domain)
        if request.header("accept") == EVENT_STREAM:
            download.fetch.total_timeout = _STREAM_SECONDS
        download.request = Request(
            download.request.url,
            method=request.method,
            headers=[(name, value.encode("latin-1")) for name, value in headers],
            body=request.body,
            meta=meta,
            dont_filter=True,
        )

    async def keep(self, download: Download, outcome: Outcome) -> Outcome:
        """Keeps the visit's answer for pages that want it, and gives the outcome that stands."""
        exchange, target = download.exchange, download.target
        assert exchange is not None
        if target.request or exchange.head is None:
            return outcome
        if download.unwanted:
            reply = Reply()
        elif download.status == 304 and download.original and not download.unchanged:
            reply = Reply(200, original=json.dumps(download.original.to_json()))
        else:
            reply = await reply_of(download)
        reply = replace(reply, failed=download.failure is not None, has_login=download.has_login)
        self._store(download, reply)
        self._make_way(download)  # its page may go on to wait for a page that waits for this URL
        if download.subrequest and outcome.reason == Reason.TRUNCATED_TIME and _is_stream(download):
            return Outcome(Ending.CAPTURED, Reason.RENDER_LIMIT, "It is a stream, and has no end.")
        return outcome

    def finish(self, download: Download, outcome: Outcome) -> None:
        """Whatever became of a subrequest, its page hears of it, unless it is to be tried again."""
        self._make_way(download)
        if download.subrequest is None or download.has_replied:
            return
        if outcome.ending in (Ending.RETRY, Ending.UNFINISHED):
            self._replies.note_download(download.subrequest, None)
        else:
            self._store(download, Reply(failed=outcome.ending is not Ending.SKIPPED))

    def _make_way(self, download: Download) -> None:
        name = _name_of(download)
        if self._under_way.get(name) is download:
            del self._under_way[name]

    def _store(self, download: Download, reply: Reply) -> None:
        request, url = download.subrequest, download.target.url
        if request is None:
            self._replies.keep(download.visit, url, reply)
            return
        reply = replace(reply, by_browser=True, choices=request.choices)
        self._reply(download, reply)
        name = cache_name(request, url)
        self._replies.keep(download.visit, name, reply)
        if request.method == "GET" and name != url:  # for a link to it, and for other origins
            self._replies.keep(download.visit, url, reply)

    def _reply(self, download: Download, reply: Reply) -> None:
        assert download.subrequest is not None
        download.has_replied = True
        if not download.target.last_try:  # else it was deferred, and its page was told then
            self._replies.send(download.subrequest, reply)


async def reply_of(download: Download) -> Reply:
    """The download's answer. After a 304, that is the original's."""
    exchange = download.exchange
    assert exchange is not None
    if download.unchanged is not None:
        return await asyncio.to_thread(reply_of_payload, download.unchanged)
    head, body = exchange.head, exchange.body
    if head is None:
        return Reply()
    facts = head, head.content_encoding, body.size, body.chunks()
    return await asyncio.to_thread(Reply.of, *facts) if body.spooled else Reply.of(*facts)


def _name_of(download: Download) -> str:
    request, url = download.subrequest, download.target.url
    return request.key(url) if request else url


def _stands_for_link(reply: Reply, download: Download) -> bool:
    """Whether what a page's request got is all that the visit of a link could get."""
    target = download.target
    if reply.status == 403:  # only a link finds out whether the site is turning everything away
        return False
    if target.kind is Kind.EMBED:
        return not (target.redirects and reply.status in TEMPORARY_REDIRECTS)
    # Many sites give a script data, and a reader a page, at one URL.
    if "accept" in reply.varies_by or any(name != "cookie" for name, _ in reply.choices):
        return False
    return target.kind is Kind.PAGE and reply.status == 200 and not reply.is_html


def _is_stream(download: Download) -> bool:
    return download.exchange is not None and download.exchange.mime == EVENT_STREAM
