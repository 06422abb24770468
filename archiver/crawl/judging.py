"""Finds out whether a failure is the URL's or its site's, by asking for a URL that was good."""

from collections.abc import Awaitable, Callable

from scrapy.exceptions import IgnoreRequest

from archiver.crawl.download import Download, EndVisit
from archiver.crawl.failures import denial_of
from archiver.frontier.frontier import Frontier
from archiver.frontier.health import Failure
from archiver.frontier.target import Target
from archiver.frontier.visit import CAPTURED, POSTPONED, Outcome, Visit
from archiver.net.errors import FetchError
from archiver.web.links import Kind

_WITNESS_SIZE = 256 << 10


class Judge:
    def __init__(
        self, frontier: Frontier, download: Callable[[Visit, Target, int], Awaitable[Download]]
    ) -> None:
        """`download` fetches another URL as part of a visit, up to a size."""
        self._frontier, self._download = frontier, download

    async def answer(self, download: Download) -> Outcome:
        """CAPTURED if the answer stands."""
        assert download.exchange is not None
        if download.failure is not None:
            return await self.failure(download.visit, download.failure)
        denial = denial_of(download)
        if denial and (outcome := await self._denial(download.visit, denial)):
            return outcome
        mime = download.original.mime if download.original else download.exchange.mime
        self._frontier.outages.note_answer(download.visit, download.target, download.status, mime)
        return CAPTURED

    async def failure(self, visit: Visit, failure: Failure) -> Outcome:
        """Whether the URL is tried again, and when."""
        frontier, answered = self._frontier, None
        witness = frontier.outages.witness_for(visit, failure)
        if witness and visit.lane.pace.aside_until > frontier.clock():
            return POSTPONED  # the site has asked to be left alone
        if witness and not frontier.blocks.blocking(witness):
            try:
                answered = await self._answers(visit, witness)
            except IgnoreRequest as error:
                if _is_postponed(error):
                    return POSTPONED
        site = visit.lane.sites[visit.origin]
        if answered is False or (failure.of_site and site.denials.denied):
            self._repeat_denied(visit)
        return frontier.outages.judge(visit, failure, answered, frontier.clock())

    async def _denial(self, visit: Visit, denial: Failure) -> Outcome | None:
        """None if it is the URL's own answer, and not one that its site gives for all."""
        frontier, site, target = self._frontier, visit.lane.sites[visit.origin], visit.target
        witness = frontier.outages.page_witness(visit)
        is_link = not (target.request or target.subrequest)
        if witness is None or not is_link or frontier.blocks.blocking(witness):
            return None
        if site.outage is not None:
            return await self.failure(visit, denial)
        if visit.started < site.denials.confirmed:
            return POSTPONED  # it was under way in an outage that has ended since
        if not site.denials.add(target, denial.detail, frontier.clock()):
            return None
        try:
            answered = await self._answers(visit, witness)
        except IgnoreRequest as error:
            return POSTPONED if _is_postponed(error) else None
        if visit.started < site.denials.confirmed:
            return POSTPONED  # another visit has found the site at fault meanwhile
        if answered:
            site.denials.accept()
            return None
        self._repeat_denied(visit)
        return frontier.outages.judge(visit, denial, False, frontier.clock())

    def _repeat_denied(self, visit: Visit) -> None:
        """The site is at fault, so the denials since its last page do not stand."""
        denials = visit.lane.sites[visit.origin].denials
        for earlier in denials.take_earlier(visit.target, self._frontier.clock()):
            self._frontier.outlinks.repeat(visit, earlier)

    async def _answers(self, visit: Visit, witness: str) -> bool:
        """The answer is not recorded: an error would become the newest capture of a good page."""
        # Asked first, since a late answer may make another page the witness meanwhile.
        is_page = witness == self._frontier.outages.page_witness(visit)
        try:
            download = await self._download(visit, Target(witness, Kind.EMBED), _WITNESS_SIZE)
        except FetchError:
            return False
        assert download.exchange is not None
        download.exchange.body.close()
        if is_page and denial_of(download):
            return False
        return download.failure is None


def _is_postponed(error: IgnoreRequest) -> bool:
    return isinstance(error, EndVisit) and error.outcome is POSTPONED
