"""The part of a visit that takes its page through the browser.

The visit has given its connection back by then, so the page's own requests can use it. The page
stays on its lease until it is recorded with what it showed, and each of its requests has a lease
of its own, so a crash at any point loses neither.
"""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from archiver.crawl.agent import user_agent
from archiver.crawl.download import Download
from archiver.crawl.rendering.cache import ReplyCache
from archiver.crawl.rendering.fetching import Fetching, reply_of
from archiver.crawl.rendering.loading import Loaded, PageLoader
from archiver.crawl.rendering.network import PageNetwork
from archiver.crawl.rendering.replies import Replies
from archiver.crawl.rendering.sampling import Sample, Sampling
from archiver.crawl.rendering.subrequest import Reply
from archiver.crawl.worker import Worker
from archiver.errors import UsageError
from archiver.frontier.visit import CAPTURED, UNFINISHED, Ending, Outcome, Visit
from archiver.policy.budget import LimitReached
from archiver.policy.page_kinds import RENDERED, Choice
from archiver.reasons import Reason
from archiver.render.programs import find_browser
from archiver.render.renderer import Renderer, RenderError
from archiver.warc.describe import HTML
from archiver.web.document import Document
from archiver.web.found import one_line
from archiver.web.limits import MAX_TITLE
from archiver.web.links import Kind
from archiver.web.shape import plain_text, shape_of

_LOOK_FOR_STOP = 0.1
_LOOK_FOR_RESUME = 1.0
_READ_IN_PLACE = 128 << 10


@dataclass(slots=True)
class Page:
    """A page that the browser will load, or may once its kind has been judged."""

    download: Download
    document: Document
    reply: Reply
    sample: Sample | None = None  # None if it is rendered whatever its kind
    choice: Choice = Choice.RENDER
    scripted: Document | None = None  # the links that it had in the browser
    network: PageNetwork | None = None  # once it has asked for a tab
    paused_domain: str | None = None  # what it gave its tab up for
    limit: LimitReached | None = None  # that the crawl reached before the page got a tab


class Pages:
    def __init__(self, worker: Worker) -> None:
        """Raises UsageError if there is no browser."""
        frontier, settings = worker.frontier, worker.settings
        self._frontier, self._refuse = frontier, worker.refuse
        self._renderer = Renderer(
            find_browser(settings.browser),
            sandbox=settings.render_sandbox,
            tabs=settings.render_tabs,
            user_agent=user_agent(settings),
        )
        notes = partial(worker.syncer.call, worker.state.notes, worker.plan.key)
        cache = ReplyCache(worker.recording.folder.path)
        self._replies = Replies(frontier, cache, notes, worker.originals.read)
        self.fetching = Fetching(frontier.rules, self._replies)
        self._sampling = Sampling(frontier, worker.state, worker.syncer.call)
        self._tasks: dict[asyncio.Task[Outcome], Page] = {}
        self._watching: asyncio.Task[None] | None = None

    async def close(self) -> None:
        """To be called once the last visit has ended."""
        await self._renderer.close()
        self._replies.cache.close()

    def mode_of(self, download: Download) -> str:
        """Whether this answer is rendered: `never`, `auto` or `always`."""
        visit, target, rules = download.visit, download.target, self._frontier.rules
        assert download.exchange is not None
        old = download.unchanged
        mime = old.capture.mime if old else download.exchange.mime
        # Some hosts answer every route of an app with its shell and the status 404.
        has_page = download.status in (200, 203, 404) or old is not None
        if mime not in HTML or not has_page or download.exchange.head is None:
            return "never"
        if target.subrequest or download.request.method != "GET":
            return "never"
        is_frame = target.kind is Kind.EMBED and visit.reached and rules.scope.covers(visit.url)
        if not (target.is_page or is_frame):
            return "never"
        return rules.render_mode(visit.lane.domain, visit.url)

    async def consider(self, download: Download, document: Document) -> Page | None:
        """None if the answer stays plain. Otherwise call `render`."""
        mode = self.mode_of(download)
        if mode == "never":
            return None
        reply = replace(await reply_of(download), has_login=download.has_login)
        page = Page(download, document, reply)
        if mode == "always" or not page.reply.status:
            return page
        if len(page.reply.body) > _READ_IN_PLACE:
            shape = await asyncio.to_thread(lambda: shape_of(_html_of(page)))
        else:
            shape = shape_of(_html_of(page))
        if not shape.is_active:
            return None
        visit = download.visit
        page.sample = await self._sampling.sample_for(visit, shape, is_shell=document.is_shell)
        page.choice = self._sampling.choose(page.sample, visit)
        return None if page.choice is Choice.PLAIN else page

    async def render(self, page: Page) -> Outcome:
        """Gives the page's capture what the browser showed. UNFINISHED if the worker stops."""
        visit, backlog = page.download.visit, self._frontier.render_backlog
        visit.renders = True
        self._frontier.free_connection(visit)
        backlog.add(visit.lane.domain, len(page.reply.body))
        try:
            while (outcome := await self._try(page)) is None:
                page.network = None
            return outcome
        except UsageError as error:  # the browser cannot start, so no other page would do better
            self._refuse(error)
            return UNFINISHED
        finally:
            backlog.remove(visit.lane.domain, len(page.reply.body))
            if page.sample is not None and page.choice is Choice.RENDER:
                await self._sampling.finish(page.sample, visit, None)

    async def _try(self, page: Page) -> Outcome | None:
        """None if the page gave its tab up for a pause, and has to begin again."""
        task = asyncio.create_task(self._render(page))
        self._tasks[task] = page
        self._watching = self._watching or asyncio.create_task(self._watch())
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            was_interrupted = self._tasks.pop(task, None) is None
        if self._is_lost(page.download.visit):
            return UNFINISHED
        if not task.cancelled():
            return task.result()
        if limit := page.limit:
            return Outcome(Ending.CAPTURED, limit.reason, f"{limit.detail} It was not rendered.")
        return None if was_interrupted else UNFINISHED

    def _is_lost(self, visit: Visit) -> bool:
        return self._frontier.stopping or visit.generation != self._frontier.generation

    async def _watch(self) -> None:
        while self._tasks:
            await asyncio.sleep(_LOOK_FOR_STOP)
            for task, page in [*self._tasks.items()]:
                if self._must_interrupt(page):
                    task.cancel()
                    del self._tasks[task]
        self._watching = None

    def _must_interrupt(self, page: Page) -> bool:
        """Notes on the page why, unless its visit is lost."""
        visit, frontier = page.download.visit, self._frontier
        if self._is_lost(visit):
            return True
        if page.network and page.network.has_begun:
            page.paused_domain = page.network.paused_domain  # other sites need the tab meanwhile
            return page.paused_domain is not None
        if frontier.budget.is_metered:  # past a limit, all its requests would be refused
            domain, now = visit.lane.domain, frontier.state_time()
            page.limit = frontier.budget.refusal(domain, visit.seed, now, needs_page=False)
        return page.limit is not None

    async def _render(self, page: Page) -> Outcome:
        visit, frontier = page.download.visit, self._frontier
        if page.sample is not None and page.choice is Choice.WAIT:
            page.choice = await self._sampling.await_choice(page.sample, visit)
        if page.choice is Choice.PLAIN:
            return CAPTURED
        if not page.reply.status:
            return Outcome(Ending.CAPTURED, Reason.RENDER_LIMIT, "It is too large for the browser.")
        while page.paused_domain and frontier.rules.pauses.holds(page.paused_domain):
            await asyncio.sleep(_LOOK_FOR_RESUME)
        network = page.network = PageNetwork(frontier, self._replies, visit, page.reply)
        loader = PageLoader(self._renderer, frontier.rules.settings, network, visit.lane.domain)
        try:
            loaded = await loader.load(visit.url)
        except RenderError as error:
            return Outcome(Ending.CAPTURED, Reason.RENDER_FAILED, str(error))
        self._take(page, loaded)
        # Other domains' trackers fail all the time, but a shell may have its code there.
        is_blank = page.document.is_shell and not loaded.rendering.text.strip()
        failure = network.own_failure or (network.any_failure if is_blank else None)
        if page.sample is not None:
            found: bool | None = self._has_found(page, page.sample, loaded, network)
            if failure and page.document.is_shell and not found:
                found = None  # it has not shown that its kind needs no browser
            page.choice = Choice.PLAIN  # so that it is not finished twice
            await self._sampling.finish(page.sample, visit, found)
        if failure:
            return Outcome(Ending.CAPTURED, Reason.RENDER_INCOMPLETE, f"{failure} failed.")
        if network.withheld and not loaded.cut:
            return Outcome(Ending.CAPTURED, Reason.RENDER_REFUSED, network.withheld)
        return Outcome(Ending.CAPTURED, Reason.RENDER_LIMIT, loaded.cut) if loaded.cut else CAPTURED

    def _take(self, page: Page, loaded: Loaded) -> None:
        capture, plain = page.download.capture, page.document
        assert capture is not None
        capture.rendering = loaded.rendering
        capture.title = one_line(loaded.rendering.title, MAX_TITLE) or capture.title
        scripted = page.scripted = Document(page.download.visit.url, nofollow=plain.nofollow)
        scripted.nofollow_links = plain.nofollow_links
        scripted.add_each(scripted.links, loaded.links)
        scripted.add_each(scripted.embeds, loaded.embeds)
        self._frontier.outbox.counts[RENDERED] += 1

    def _has_found(self, page: Page, sample: Sample, loaded: Loaded, network: PageNetwork) -> bool:
        """Whether the browser got more than plain reading did."""
        assert page.scripted is not None
        urls_of = self._frontier.outlinks.urls_of
        plain, links = {*urls_of(page.document)}, urls_of(page.scripted)
        has_urls = self._sampling.has_new_urls(plain, network.files, links)
        has_words = sample.kind.has_new_words(loaded.rendering.text, plain_text(_html_of(page)))
        return has_urls or has_words


def _html_of(page: Page) -> str:
    return page.reply.decoded().decode(page.document.encoding, "replace")
