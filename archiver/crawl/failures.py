"""Which errors and answers are failures, and whether they may pass."""

from archiver.crawl.download import Download
from archiver.frontier.denials import TEMPORARY_REDIRECTS
from archiver.frontier.health import Failure
from archiver.frontier.redirects import resolve_location
from archiver.frontier.visit import Ending, Outcome
from archiver.net.errors import FetchError
from archiver.reasons import Reason, status_reason
from archiver.times import now
from archiver.web.links import Kind
from archiver.web.urls import redact

_LASTING = (501, 505, 506, 508, 510, 511)  # the 5xx that say something of the request
RETRIED_STATUSES = frozenset({408, 429, *range(500, 600)} - {*_LASTING})
_BEFORE_ANY_URL = (Reason.DNS, Reason.TLS, Reason.CERTIFICATE)


def failure_of_error(error: FetchError) -> Failure:
    """A failure that came before the URL was even sent is its site's."""
    of_site = error.reason in _BEFORE_ANY_URL or (error.retry and not error.reached)
    return Failure(error.reason, error.detail, error.retry, of_site, error.reached)


def failure_of_answer(download: Download, total_timeout: float) -> Failure | None:
    """None for an answer that stands, as a 404 does."""
    exchange, status = download.exchange, download.status
    assert exchange is not None
    if status in RETRIED_STATUSES:
        return Failure(status_reason(status), f"The server answered {status}.", True)
    if exchange.truncated == "disconnect":
        return Failure(Reason.DISCONNECT, "The server hung up within its answer.", True)
    # A body that goes on to the deadline, as a live stream does, would only do so again.
    allowed = download.fetch.total_timeout or total_timeout
    if exchange.truncated == "time" and (now() - exchange.time).total_seconds() < 0.9 * allowed:
        return Failure(Reason.TIMEOUT, "The server fell silent within its answer.", True)
    return None


def denial_of(download: Download) -> Failure | None:
    """The failure that a 403 or a temporary redirect is, if the site gives it for every URL."""
    head = download.exchange.head if download.exchange else None
    if head is None:
        return None
    if head.status == 403:
        return Failure(status_reason(403), "The site answered 403, even for a known page.", True)
    location = head.get("location") if head.status in TEMPORARY_REDIRECTS else None
    url = resolve_location(location, download.target.url) if location else None
    if url is None:
        return None
    place = redact(url).partition("?")[0][:500]  # the query often names the page that was asked for
    return Failure(status_reason(head.status), f"The site redirected its pages to {place}", True)


def outcome_of_answer(download: Download, judged: Outcome) -> Outcome:
    """Adds to an outcome what the answer itself says. A cut body is still a capture."""
    exchange, status = download.exchange, download.status
    assert exchange is not None
    if judged.ending is Ending.FAILED and status >= 400:
        return judged
    if judged.ending not in (Ending.CAPTURED, Ending.FAILED):
        return judged
    if status >= 400 and download.target.kind is Kind.SEED:
        return Outcome(Ending.FAILED, status_reason(status), f"The server answered {status}.")
    if download.stop is not None:
        return Outcome(Ending.CAPTURED, Reason.DOWNLOAD_STOPPED)
    if exchange.truncated and exchange.truncated != "unspecified":
        reason = Reason(f"truncated-{exchange.truncated}")
        return Outcome(Ending.CAPTURED, reason, "Its start was captured.")
    return judged
