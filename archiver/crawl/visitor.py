"""The owner of a visit: one coroutine that takes it from its first request to its outcome.

    download ─▶ judge ─▶ read ─▶ render ─▶ the spider's callback ─▶ follow links ─▶ record ─▶ end

Middlewares, callbacks and pipelines are called from here, and only report back. Whatever they do or
raise, `run` ends the visit exactly once, after its links are in the outbox and its exchanges with
the writer.
"""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure as ScrapyFailure

from archiver.catalog.crawl_log import NOTED
from archiver.crawl import internals
from archiver.crawl.callbacks import Callbacks
from archiver.crawl.download import (
    META_KEY,
    Download,
    EndVisit,
    current_download,
    request_for,
    skip,
)
from archiver.crawl.downloader import DirectDownloader
from archiver.crawl.failures import failure_of_error, outcome_of_answer
from archiver.crawl.items import FinishingPipelines
from archiver.crawl.judging import Judge
from archiver.crawl.messages import scrapy_error
from archiver.crawl.originals import original_of
from archiver.crawl.reading import DocumentReader
from archiver.crawl.spider_requests import SpiderRequests
from archiver.crawl.worker import Worker
from archiver.exchange import CHUNK, Exchange
from archiver.frontier.redirects import REDIRECTS, resolve_location
from archiver.frontier.target import Target
from archiver.frontier.visit import CAPTURED, POSTPONED, UNFINISHED, Ending, Outcome, Stage, Visit
from archiver.net.errors import FetchError
from archiver.net.options import Fetch
from archiver.policy.page_kinds import SCRIPT_BUILT
from archiver.reasons import Reason
from archiver.recording.item import ROBOTS_HOP, Fetched
from archiver.state.base import SessionLostError, StateError, UnreachableError
from archiver.web.coding import decode
from archiver.web.limits import MAX_ROBOTS_SIZE
from archiver.web.links import Kind
from archiver.web.urls import domain_of, redact

if TYPE_CHECKING:
    from archiver.crawl.rendering.pages import Page, Pages

logger = logging.getLogger(__name__)

_MOST_REPEATS = 20  # of one request, by a project's middleware
_MOST_UNWRITTEN = 16 << 20


class Visitor:
    def __init__(
        self, crawler: Crawler, worker: Worker, requests: SpiderRequests, pages: "Pages | None"
    ) -> None:
        """`pages` is None in a crawl that renders nothing."""
        self._crawler, self._engine, self._requests = crawler, crawler.engine, requests
        self._frontier, self._fail = worker.frontier, worker.fail
        self._downloader: DirectDownloader = self._engine.downloader  # type: ignore[assignment]
        self._pipelines: FinishingPipelines = internals.item_processor(self._engine)
        self._callbacks = Callbacks(crawler)
        self._reader = DocumentReader(worker.settings.extractors)
        self._judge, self._pages = Judge(worker.frontier, self._download_aside), pages
        self._unwritten = 0  # bytes in memory, of captures that are in the pipelines

    @property
    def congested(self) -> bool:
        return self._unwritten > _MOST_UNWRITTEN

    async def run(self, visit: Visit) -> None:
        """Takes the visit to its outcome."""
        download = Download(self, visit, visit.target, Fetch(visit.url))
        outcome = UNFINISHED
        try:
            outcome = await self._visit(download)
        except Exception as error:
            outcome = self._outcome_of(visit, error)
        finally:
            if self._pages:
                self._pages.fetching.finish(download, outcome)
            self._frontier.end(visit, outcome)
            download.close()
        if visit.target.request and outcome.ending not in (Ending.RETRY, Ending.DEFERRED):
            self._requests.forget(visit.target)

    async def _visit(self, download: Download) -> Outcome:
        visit = download.visit
        try:
            response = await self._download_own(download)
        except (IgnoreRequest, FetchError) as error:
            return await self._without_answer(download, error)
        except Exception as error:  # as in Scrapy, an errback hears of a middleware's own error
            outcome = self._outcome_of(visit, error)
            if outcome.ending is Ending.FAILED:
                await self._callbacks.give_error(download, error)
            return outcome
        if download.exchange is None:
            await self._tell_spider(download, response)
            return Outcome(Ending.SKIPPED, Reason.DROPPED, "A middleware answered in its place.")
        capture = download.capture = self._capture(download)
        outcome = outcome_of_answer(download, await self._judge.answer(download))
        if outcome.ending is not Ending.RETRY:
            try:
                if self._pages:
                    outcome = await self._pages.fetching.keep(download, outcome)
                outcome = await self._use_answer(download, response, outcome)
            except Exception as error:  # the capture is still worth keeping
                outcome = self._outcome_of(visit, error)
        if outcome.ending is not Ending.RETRY and visit.stage < Stage.RECORDING:
            self._frontier.free_connection(visit)
        if download.unwanted and not capture.written:
            capture.exchange.body.close()
            detail = f"It is {capture.exchange.mime or 'of no type'}."
            is_final = outcome.ending is Ending.CAPTURED
            return Outcome(Ending.SKIPPED, Reason.MEDIA_TYPE, detail) if is_final else outcome
        if not await self._record(capture, response) and outcome.ending is Ending.CAPTURED:
            return Outcome(Ending.SKIPPED, Reason.DROPPED, str(capture.error or "") or None)
        return outcome

    # Downloading

    async def _download_own(self, download: Download) -> Response:
        """The response for the visit's own URL."""
        visit = download.visit
        request = self._requests.build(download)
        current_download.set(download)
        download.needs_body = self._callbacks.wants(visit.target)
        if self._pages:
            if outcome := await self._pages.fetching.begin(download):
                raise EndVisit(outcome)
            request = download.request
        if visit.refusal is not None:
            raise EndVisit(visit.refusal)
        if failure := self._frontier.outages.presumed_failure(visit):
            raise EndVisit(await self._judge.failure(visit, failure))
        heard = internals.heard_signals(self._crawler)
        if signals.request_scheduled in heard and not visit.target.request:
            self._announce(request)
        return await self._download(download)

    def _announce(self, request: Request) -> None:
        """A link becomes a request only now, so only now can a handler see or refuse it."""
        send, spider = self._crawler.signals.send_catch_log, self._crawler.spider
        for _, result in send(
            signals.request_scheduled, request=request, spider=spider, dont_log=IgnoreRequest
        ):
            if isinstance(result, ScrapyFailure) and isinstance(result.value, IgnoreRequest):
                raise result.value

    async def _download(self, download: Download) -> Response:
        """A project's middleware may answer with a request: for this URL again, or for another."""
        for _ in range(_MOST_REPEATS):
            result = await self._downloader.download(download.request)
            if isinstance(result, Response):
                return result
            was_answered = download.exchange is not None
            if was_answered and download.is_main:
                await self._record(self._capture(download), None)
            if result.url != download.request.url:
                self._engine.crawl(result)
                download.visit.reached = True
                if was_answered and download.is_main:
                    raise EndVisit(CAPTURED)
                raise skip(Reason.REPLACED, f"It was replaced by {redact(result.url)[:500]}")
            result.meta[META_KEY] = download
            download.request, download.exchange, download.failure = result, None, None
        raise skip(Reason.DROPPED, f"A middleware asked for it {_MOST_REPEATS} times.")

    async def _download_aside(self, visit: Visit, target: Target, max_size: int) -> Download:
        """Another URL that the visit needs. It takes its turn in the visit's lane."""
        settings = self._frontier.rules.settings
        if target.kind is not Kind.ROBOTS:  # a cut robots.txt would lose rules
            max_size = min(settings.max_size, max_size)
        fetch = Fetch(target.url, max_size=max_size)
        fetch.total_timeout = min(settings.total_timeout, 2 * settings.idle_timeout)
        download = Download(self, visit, target, fetch)
        request_for(download)
        try:
            response = await self._download(download)
        finally:
            download.break_cycles()
        if download.exchange is None:
            raise skip(Reason.DROPPED, f"A middleware answered {response.status} for {target.url}")
        return download

    async def fetch_robots(self, visit: Visit, url: str) -> tuple[Exchange, bytes]:
        """Fetches and records a robots.txt as part of the visit. Gives its decoded body too."""
        download = await self._download_aside(visit, Target(url, Kind.ROBOTS), 8 * MAX_ROBOTS_SIZE)
        exchange = download.exchange
        assert exchange is not None
        coding = exchange.head.content_encoding if exchange.head else ""
        body = decode(exchange.body.chunks(), coding, MAX_ROBOTS_SIZE + 1).data
        capture = Fetched(exchange, domain_of(url), ROBOTS_HOP)
        visit.exchanges.append(capture)
        await self._record(capture, None)
        return exchange, body

    # Failures

    async def _without_answer(self, download: Download, error: Exception) -> Outcome:
        if isinstance(error, FetchError) and error.reason == Reason.PRIVATE_ADDRESS:
            outcome = Outcome(Ending.SKIPPED, error.reason, error.detail)
        elif isinstance(error, FetchError):
            # With the retry middleware off, nobody has looked at the error, and it is final.
            final = replace(failure_of_error(error), passing=False, of_site=False, answered=False)
            outcome = await self._judge.failure(download.visit, download.failure or final)
        elif isinstance(error, EndVisit):
            outcome = error.outcome
        else:
            outcome = Outcome(Ending.SKIPPED, Reason.DROPPED, str(error) or None)
        if outcome.ending is Ending.FAILED:
            error = scrapy_error(outcome.reason or "", outcome.detail or "")
        elif isinstance(error, EndVisit | FetchError):
            error = IgnoreRequest(outcome.detail or outcome.reason)
        if outcome.ending in (Ending.FAILED, Ending.SKIPPED):
            await self._callbacks.give_error(download, error)
        return outcome

    def _outcome_of(self, visit: Visit, error: Exception) -> Outcome:
        """After an error that is neither the URL's nor its site's."""
        if isinstance(error, SessionLostError | UnreachableError) and visit.stage < Stage.RECORDING:
            visit.lane.pace.pause_until(self._frontier.clock() + 0.2, "the crawl state")
            return POSTPONED
        if isinstance(error, PipelineError | OSError | StateError):
            self._fail(error.cause if isinstance(error, PipelineError) else error)
            return UNFINISHED
        # A bug that one URL brings out must not end the crawl, or return at each resume.
        logger.error("Gave up %s", visit.url, exc_info=error)
        return Outcome(Ending.FAILED, Reason.INTERNAL_ERROR, repr(error)[:500])

    # Reading and following

    async def _use_answer(
        self, download: Download, response: Response, outcome: Outcome
    ) -> Outcome:
        visit, capture, status = download.visit, download.capture, download.status
        assert capture is not None
        head = capture.exchange.head
        is_last = outcome.ending is not Ending.DEFERRED  # else the spider hears of it later
        if head and status in REDIRECTS and (location := head.get("location")):
            if not download.subrequest or download.subrequest.method == "GET":
                await self._follow_redirect(download, response, location)
            return outcome
        visit.reached = status < 400
        if not visit.reached and outcome.ending is Ending.CAPTURED:
            self._frontier.outlinks.note_broken(visit.target, status)
        document = None
        if visit.reached or visit.target.kind is not Kind.EMBED:
            document = await self._reader.read(download, self._lazy_files(visit))
            capture.title, capture.description = document.title, document.description
        page = None
        if self._pages and document is not None and outcome.ending is Ending.CAPTURED:
            page = await self._pages.consider(download, document)
        if page is not None:
            outcome = await self._render(page, outcome)
            if outcome is UNFINISHED:
                return outcome
        elif document is not None and document.is_shell and visit.reached:
            self._note_shell(visit)
        if is_last:  # before the links, so that a request of its own takes the place of a link
            await self._tell_spider(download, response)
        if document is None:
            return outcome
        # An error page's links often lead to ever more error pages.
        await self._frontier.outlinks.follow(visit, document, only_embeds=not visit.reached)
        if page and page.scripted:
            await self._frontier.outlinks.follow(
                visit, page.scripted, only_embeds=not visit.reached
            )
        if document.problem and outcome is CAPTURED:
            return Outcome(Ending.CAPTURED, document.problem)
        return outcome

    async def _render(self, page: "Page", outcome: Outcome) -> Outcome:
        assert self._pages is not None
        visit = page.download.visit
        # The crawl need not wait for the browser to go on. The embeds do wait, so that they are
        # asked for as the browser asks.
        if visit.reached and not self._callbacks.wants(visit.target):
            await self._frontier.outlinks.follow(visit, page.document, embeds=False)
        rendered = await self._pages.render(page)
        return outcome if rendered is CAPTURED else rendered

    def _lazy_files(self, visit: Visit) -> int:
        """How many files that load only on use this URL may lead to: none on a plain site."""
        rules, target = self._frontier.rules, visit.target
        if self._pages is None or target.kind is not Kind.EMBED:
            return 0
        urls = filter(None, (target.referrer, target.url))
        is_plain = all(rules.render_mode(domain_of(url), url) == "never" for url in urls)
        return 0 if is_plain else rules.settings.render_lazy_files

    def _note_shell(self, visit: Visit) -> None:
        mode = self._frontier.rules.render_mode(visit.lane.domain, visit.url)
        if visit.target.is_page and mode == "never":
            outbox, domain = self._frontier.outbox, visit.lane.domain
            outbox.counts[SCRIPT_BUILT] += 1
            outbox.log(NOTED, visit.url, domain, Reason.SCRIPT_BUILT, None, None, visit.target.kind)

    async def _follow_redirect(self, download: Download, response: Response, location: str) -> None:
        visit, passed_on = download.visit, ""
        if visit.target.request and not self._callbacks.handles_redirect(response):
            passed_on = self._requests.redirected(
                download, resolve_location(location, visit.url) or ""
            )
        landing = self._frontier.outlinks.redirect(visit, location, passed_on)
        visit.reached = landing is not None and landing.kind is not Kind.SEED
        if not (passed_on and landing):
            await self._tell_spider(download, response)

    async def _tell_spider(self, download: Download, response: Response) -> None:
        if self._callbacks.wants(download.target) and not download.unwanted:
            await self._callbacks.give_response(download, response)

    # Recording

    def _capture(self, download: Download) -> Fetched:
        """Adds the download's exchange to its visit."""
        visit, exchange, row = download.visit, download.exchange, download.original
        assert exchange is not None
        hop = f"{visit.target.kind.name.lower()} {visit.target.depth}"
        capture = Fetched(exchange, visit.lane.domain, hop)
        if download.status == 304 and row is not None:
            capture.original, capture.unchanged = original_of(row), (row.mime, row.size)
        if visit.target.subrequest:
            capture.caused_by = visit.target.referrer
        visit.exchanges.append(capture)
        return capture

    async def _record(self, capture: Fetched, response: Response | None) -> bool:
        """False if a pipeline dropped it. The spider may have sent it through them already."""
        weight = min(capture.exchange.body.size, CHUNK)
        self._unwritten += weight
        try:
            if not (capture.written or capture.error or self._callbacks.traits.own_items):
                if self._pipelines.is_watched():
                    await internals.process_item(self._engine, capture, response)
                else:
                    await self._pipelines.process_unwatched(capture)
            if not (capture.written or capture.error):
                await self._pipelines.process_capture(capture)
        finally:
            self._unwritten -= weight
        if capture.error is not None and not isinstance(capture.error, DropItem):
            raise PipelineError(capture.error)
        return capture.written or capture.error is None


class PipelineError(Exception):
    """A pipeline failed on a capture. That stops the crawl, since the next would be lost too."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(cause)
        self.cause = cause
