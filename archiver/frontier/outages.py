"""Tells a failing site from a failing URL, and decides what becomes of a visit that failed.

A URL is never given up on the strength of failures that may be its site's. When a site has failed
several times in a row, or a URL fails for the last time, the worker asks for a *witness*: a URL
that the site answered before. If the witness answers, the failures were the URLs' own. If not, the
site is in an *outage*: the URLs get their tries back and are held, and one at a time is sent as a
*probe*, after ever longer waits. When patience runs out, they are deferred to the end of the crawl.
"""

from collections.abc import Iterator
from dataclasses import replace

from archiver.frontier.denials import DENIAL_REASONS
from archiver.frontier.health import FIRST_CHECK, MEMORY, Failure, Outage, SiteHealth
from archiver.frontier.pace import back_off
from archiver.frontier.target import Target
from archiver.frontier.visit import POSTPONED, Ending, Outcome, Visit
from archiver.policy.rules import Rules
from archiver.reasons import Reason
from archiver.warc.describe import HTML
from archiver.web.links import Kind

_LAST_CHECK = 12  # on a site with many broken URLs, the witness is asked for this seldom
_USUAL_PATIENCE = 600  # times retry_delay
_LAST_WAIT = 4  # the wait before a last try grows no further than after this many failures
# A file, or robots.txt, may well come from a web server whose application is down.
_FILE, _PAGE, _HTML_PAGE = range(3)


class Outages:
    """Times are by the worker's monotonic clock."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def admit(self, visit: Visit, now: float) -> Outcome | None:
        """The outcome of a URL whose site was given up; None if it may be fetched."""
        site = visit.lane.sites[visit.origin]
        outage = site.outage
        if outage is None or not outage.given_up:
            return None
        if now > outage.next_probe + MEMORY:
            site.outage, site.failures = None, 0
            return None
        if visit.target.last_try and now >= outage.next_probe:
            return None
        return self._give_up_with_site(visit, outage, now)

    def start(self, visit: Visit) -> None:
        """Makes the visit its site's one probe, if the site is failing."""
        if outage := visit.lane.sites[visit.origin].outage:
            visit.is_probe = outage.probing = True

    def finish(self, visit: Visit) -> None:
        """Makes way for the site's next probe, if the visit was one."""
        if visit.is_probe and (outage := visit.lane.sites[visit.origin].outage):
            outage.probing = False

    def note_known(self, visit: Visit) -> None:
        """The site has answered in this crawl, if only to a worker that has died since."""
        visit.lane.sites[visit.origin].exists = True

    def note_answer(self, visit: Visit, target: Target, status: int, mime: str | None) -> None:
        """The visit's site answered `target`, which is the visit's own or a robots.txt."""
        site = visit.lane.sites[visit.origin]
        if visit.started < site.denials.confirmed:
            return  # it may have been answered before the site began to fail
        is_denying = site.outage is not None and site.outage.failure.reason in DENIAL_REASONS
        if is_denying and (target.redirects or not target.is_page):
            return  # a maintenance page and its files answer while the site is down
        site.note_answer()
        if target.request or target.subrequest or not target.url.startswith(visit.origin + "/"):
            return
        if target.redirects and site.witness_rank > _FILE:
            return  # it may be the maintenance page, which says nothing of the others
        if target.is_page and (200 <= status < 300 or status == 304):
            site.denials.clear(visit.started)
            site.offer_witness(target.url, _HTML_PAGE if mime in HTML else _PAGE)
        else:
            site.offer_witness(target.url, _FILE)

    def page_witness(self, visit: Visit) -> str | None:
        """The site's witness, if that is a page which it gave with no error or redirect."""
        site = visit.lane.sites[visit.origin]
        if site.witness is None or site.witness_rank == _FILE:
            return None
        return None if self._rules.scope.filters(site.witness, Kind.EMBED) else site.witness

    def presumed_failure(self, visit: Visit) -> Failure | None:
        """A failure to judge in place of fetching the URL, so that the witness alone is the probe.

        That is for a URL with which an outage began: it may bring its server down each time.
        """
        outage = visit.lane.sites[visit.origin].outage
        if outage is None or outage.given_up or not (visit.is_probe and visit.target.excused):
            return None
        failure = replace(outage.failure, of_site=False, answered=True)
        return failure if self.witness_for(visit, failure) else None

    def witness_for(self, visit: Visit, failure: Failure) -> str | None:
        """The URL to ask for before `judge` is called, if one is needed and there is one."""
        site = visit.lane.sites[visit.origin]
        if failure.of_site or not failure.answered or not self._is_in_doubt(visit, site, failure):
            return None
        if site.outage is not None and not visit.is_probe:
            return None
        for witness in _witnesses(visit, site):
            # A later version of the plan may have excluded it.
            if witness and not self._rules.scope.filters(witness, Kind.EMBED):
                return witness
        return None

    def judge(
        self, visit: Visit, failure: Failure, witness_answered: bool | None, now: float
    ) -> Outcome:
        """What becomes of the visit. `witness_answered` is None if no witness was asked for."""
        site, target = visit.lane.sites[visit.origin], visit.target
        if failure.reason == Reason.BAD_RESPONSE and failure.answered and witness_answered is None:
            failure = replace(failure, passing=True)  # nothing shows that only this URL is odd
        if witness_answered and site.outage is not None:
            site.note_answer()
            return POSTPONED  # the outage may have ended just after this probe
        if witness_answered:
            if site.failures + 1 >= site.check_after:
                site.check_after = min(2 * site.check_after, _LAST_CHECK)
            site.note_answer()
            return self._charge(target, failure)
        if not self._is_the_sites(visit, site, failure, witness_answered):
            if failure.passing:
                site.failures += 1
                site.charged.append(target)
            return self._charge(target, failure)
        if site.outage is not None and not visit.is_probe:
            return POSTPONED  # it was under way when the outage began
        # A URL that brings its server down must not be excused for ever.
        began_with_it = site.outage is None and not site.failures and not failure.of_site
        outage = self._extend_outage(visit, site, failure, now)
        if began_with_it and target.excused:
            return self._charge(target, failure)
        if began_with_it:
            target.excused = True
        return self._give_up_with_site(visit, outage, now) if outage.given_up else POSTPONED

    def _is_in_doubt(self, visit: Visit, site: SiteHealth, failure: Failure) -> bool:
        """Whether to ask if the site is at fault, before the URL is charged."""
        if site.outage is not None or site.failures + 1 >= site.check_after:
            return True
        return not failure.passing or self._is_last_chance(visit.target)

    def _is_last_chance(self, target: Target) -> bool:
        """A URL that was deferred with its site still has its retries in the last round."""
        settings = self._rules.settings
        if target.attempts < settings.retries:
            return False
        return target.last_try or not settings.retry_at_end

    def _is_the_sites(
        self, visit: Visit, site: SiteHealth, failure: Failure, witness_answered: bool | None
    ) -> bool:
        if failure.of_site or witness_answered is False:
            return True
        if site.outage is not None and not visit.is_probe:
            return failure.answered
        if site.outage is not None and failure.answered:
            return True  # a probe with no witness to ask shows nothing of its own URL
        # With no witness to ask, a site that has given nothing but errors gets the benefit.
        return failure.passing and self._is_in_doubt(visit, site, failure)

    def _charge(self, target: Target, failure: Failure) -> Outcome:
        """The failure is the URL's own."""
        settings = self._rules.settings
        is_final = not failure.passing or self._is_last_chance(target)
        target.attempts += 1
        if is_final:
            tries = f" It was tried {target.attempts} times." if target.attempts > 1 else ""
            return Outcome(Ending.FAILED, failure.reason, failure.detail + tries)
        if target.attempts <= settings.retries:
            return Outcome(Ending.RETRY, wait=back_off(settings.retry_delay, target.attempts))
        wait = back_off(settings.retry_delay, min(target.attempts, _LAST_WAIT))
        return Outcome(Ending.DEFERRED, wait=wait)

    def _extend_outage(
        self, visit: Visit, site: SiteHealth, failure: Failure, now: float
    ) -> Outage:
        """Begins an outage or counts a failed probe, and sets the time of the next probe."""
        settings = self._rules.settings
        if site.exists or _is_linked_from_its_site(visit):
            # Even a name that is not found, or a bad certificate, can pass on a site that worked.
            site.exists, failure = True, replace(failure, passing=True)
        elif failure.passing and (failure.answered or (visit.leased.past and visit.target.is_page)):
            site.exists = True
        if site.outage is None:
            _refund(site)
            outage = site.outage = Outage(failure, now)
        else:
            outage = site.outage
            outage.failure, outage.probes = failure, outage.probes + 1
        patience = settings.outage_patience
        if patience is None:
            patience = _USUAL_PATIENCE * settings.retry_delay
        left = outage.since + patience - now if site.exists else 0.0
        has_retries = outage.probes < settings.retries
        outage.given_up = not failure.passing or (not has_retries and left <= 0)
        wait = back_off(settings.retry_delay, outage.probes + 1)
        if outage.given_up:
            wait = back_off(settings.retry_delay, min(outage.probes + 1, _LAST_WAIT))
        elif not has_retries:
            wait = min(wait, max(left, settings.retry_delay))
        outage.next_probe = now + wait
        return outage

    def _give_up_with_site(self, visit: Visit, outage: Outage, now: float) -> Outcome:
        failure = outage.failure
        # "No such name" is also what some resolvers say while they are cut off.
        may_pass = failure.passing or failure.reason == Reason.DNS
        if may_pass and self._rules.settings.retry_at_end and not visit.target.last_try:
            # A little longer, since the state's clock and ours differ by the length of a call.
            return Outcome(Ending.DEFERRED, wait=max(0.0, outage.next_probe - now) + 0.1)
        return Outcome(Ending.FAILED, failure.reason, failure.detail)


def _witnesses(visit: Visit, site: SiteHealth) -> Iterator[str | None]:
    """The best first."""
    if site.witness_rank > _FILE:
        yield site.witness
    # After a restart nothing is remembered, but the page that linked here did answer.
    if _is_linked_from_its_site(visit) and not visit.target.redirects:
        yield visit.target.referrer
    if not visit.target.is_page:
        yield site.witness


def _is_linked_from_its_site(visit: Visit) -> bool:
    return (visit.target.referrer or "").startswith(visit.origin + "/")


def _refund(site: SiteHealth) -> None:
    """Gives back the tries that the start of an outage has cost."""
    for number, target in enumerate(site.charged):
        if number == 0 and target.excused:
            continue  # this is not the first outage that began with it
        if number == 0:
            target.excused = True
        target.attempts -= 1
    site.charged.clear()
    site.check_after = FIRST_CHECK
