"""Plain words for codes, and addresses as people write them. Templates have them as filters."""

import re
from contextlib import suppress
from functools import cache
from http.client import responses
from urllib.parse import unquote

from archiver.archive.choice import redirect_target
from archiver.archive.crawls import CrawlRecord
from archiver.capture import Capture
from archiver.catalog.answers import ROBOTS
from archiver.display import readable_url
from archiver.policy.gaps import Gaps
from archiver.reasons import Reason, sentence_for
from archiver.web.urls import split_url

REASONS: dict[str, str] = {
    Reason.OUT_OF_SCOPE: "Outside the scope",
    Reason.OFFSITE_EMBED: "Embedded from another site",
    Reason.EXCLUDED: "Excluded by a pattern",
    Reason.NOT_INCLUDED: "Not included by any pattern",
    Reason.SLOW_PATTERN: "A pattern took too long",
    Reason.SCHEME: "Not a web address",
    Reason.INVALID_URL: "A malformed address",
    Reason.URL_TOO_LONG: "The address is too long",
    Reason.INVALID_SEED: "A malformed seed",
    Reason.NOFOLLOW: "Marked nofollow",
    Reason.ERROR_PAGE: "Linked from an error page",
    Reason.MEDIA_TYPE: "A type of file that is not kept",
    Reason.SITEMAPS_OFF: "Sitemaps are off",
    Reason.PRIVATE_ADDRESS: "On a private network",
    Reason.LOG_OUT: "A log-out link",
    Reason.BLOCKED: "Blocked by the archive's keepers",
    Reason.SESSION_ID: "A copy with a session id",
    Reason.NOT_DUE: "Not due yet",
    Reason.REDIRECT_LOOP: "Redirects in a circle",
    Reason.TOO_MANY_REDIRECTS: "Too many redirects",
    Reason.ROBOTS: "Forbidden by robots.txt",
    Reason.ROBOTS_ELSEWHERE: "robots.txt is on another host",
    Reason.CRAWL_DELAY: "The site asks for too slow a pace",
    Reason.RETRY_AFTER: "The site asks for too long a pause",
    Reason.MAX_DEPTH: "Too many links from a seed",
    Reason.EMBED_DEPTH: "Embedded too deeply",
    Reason.MAX_PAGES: "Past the crawl's limit of pages",
    Reason.MAX_BYTES: "Past the crawl's limit of size",
    Reason.MAX_TIME: "Past the crawl's limit of time",
    Reason.DOMAIN_MAX_PAGES: "Past the site's limit of pages",
    Reason.DOMAIN_MAX_BYTES: "Past the site's limit of size",
    Reason.DOMAIN_MAX_TIME: "Past the site's limit of time",
    Reason.SEED_MAX_PAGES: "Past the seed's limit of pages",
    Reason.SEED_MAX_BYTES: "Past the seed's limit of size",
    Reason.SEED_MAX_TIME: "Past the seed's limit of time",
    Reason.STOPPED: "Waiting when the crawl was stopped",
    Reason.RENDER_LIMIT: "Past the browser's limit",
    Reason.RENDER_FAILED: "The browser failed",
    Reason.RENDER_INCOMPLETE: "The browser missed a part",
    Reason.RENDER_REFUSED: "A request that a page may not send",
    Reason.BROKEN_LINK: "A broken link",
    Reason.ALSO_NEEDED: "A missing part of a page",
    Reason.SCRIPT_BUILT: "Built by scripts",
    Reason.TRAP_REPEAT: "A trap: the address repeats itself",
    Reason.TRAP_DEPTH: "A trap: a very deep path",
    Reason.TRAP_QUERY: "A trap: a runaway query",
    Reason.TRAP_GROWTH: "A trap: an ever longer address",
    Reason.TRAP_CALENDAR: "A trap: an endless calendar",
    Reason.ROBOTS_UNREACHABLE: "The site could not be reached",
    Reason.DNS: "The site's name was not found",
    Reason.CONNECT: "No connection",
    Reason.TLS: "No secure connection",
    Reason.CERTIFICATE: "A bad certificate",
    Reason.PROXY: "The proxy failed",
    Reason.TIMEOUT: "No answer in time",
    Reason.DISCONNECT: "The server hung up",
    Reason.BAD_RESPONSE: "A garbled answer",
    Reason.HEADER_SIZE: "Headers too large",
    Reason.FTP: "Refused by the FTP server",
    Reason.INTERNAL_ERROR: "A fault in the crawler",
    Reason.TRUNCATED_LENGTH: "Cut short: too large",
    Reason.TRUNCATED_TIME: "Cut short: too slow",
    Reason.TRUNCATED_DISCONNECT: "Cut short: the server hung up",
    Reason.DOWNLOAD_STOPPED: "Cut short by the project's code",
    Reason.DECODED_SIZE: "Too large to be read for links",
    Reason.UNDECODABLE: "A broken file",
    Reason.TOO_MANY_LINKS: "Too many links",
    Reason.NESTING: "Frames nested too deeply",
    Reason.EXTRACTOR_FAILED: "A link extractor failed",
    Reason.DROPPED: "Dropped by the project's code",
    Reason.REPLACED: "Replaced by the project's code",
    Reason.DIRECT_DOWNLOAD: "Fetched outside the queue",
    Reason.REQUEST_LOST: "The spider's request was lost",
}
# Where the commands' sentence would send a reader to an option or a command.
_EXPLANATIONS: dict[str, str] = {
    Reason.OUT_OF_SCOPE: "It is further than the crawl was told to follow links.",
    Reason.OFFSITE_EMBED: "It is on another site, and the crawl was told to leave those out.",
    Reason.EXCLUDED: "The crawl was told to leave out addresses like it.",
    Reason.NOT_INCLUDED: "The crawl was told to take only other kinds of address.",
    Reason.SLOW_PATTERN: "One of the crawl's patterns took too long on this address.",
    Reason.BLOCKED: "No crawl may fetch it.",
    Reason.MAX_DEPTH: "It is more links away from a seed than the crawl was told to go.",
    Reason.MAX_PAGES: "The crawl had as many pages as it was allowed.",
    Reason.MAX_BYTES: "The crawl had as much data as it was allowed.",
    Reason.MAX_TIME: "The crawl had run for as long as it was allowed.",
    Reason.STOPPED: "Somebody stopped the crawl before it came to this address.",
}
TYPES = {"html": "Web pages", "pdf": "PDF files", "text": "Plain text"}
TYPES |= {"image/*": "Images", "audio/*": "Audio", "video/*": "Video"}
_MEDIA_TYPES = {"text/html": "Web page", "application/pdf": "PDF", "text/plain": "Plain text"}
_MEDIA_TYPES |= {"text/css": "Style sheet", "text/javascript": "Script"}
_STATUSES = {200: "Saved", 206: "Saved in part", 304: "Unchanged"}
_ANSWERS = {"File": "Saved as a file", ROBOTS: "Rules for robots"}
_OUTCOMES = {
    "max-pages": "reached its page limit",
    "max-bytes": "reached its size limit",
    "max-time": "reached its time limit",
}
_STATUS = re.compile(r"(?:http-|HTTP )([0-9]{3})")
_PUNYCODE = re.compile(r"(?<![\w-])xn--[a-z0-9-]+")
_HOST = re.compile(r"(?:^|://)[\w.-]+")


def status_in(code: str) -> int | None:
    """The status in a reason such as `http-404`, or in an answer such as `HTTP 200`."""
    found = _STATUS.fullmatch(code)
    return int(found[1]) if found else None


def status(code: int | None) -> str:
    """`Not found (404)`."""
    if code is None:
        return _ANSWERS["File"]
    return f"{_STATUSES.get(code) or responses.get(code, 'Answer').capitalize()} ({code})"


def reason(code: str) -> str:
    """A few words for a reason or an answer. One that a project's rule made up stays as it is."""
    if number := status_in(code):
        return status(number)
    return REASONS.get(code) or _ANSWERS.get(code, code)


def explanation(code: str) -> str:
    """The reason's sentence, or nothing if it has none."""
    text = _EXPLANATIONS.get(code) or sentence_for(code) or ""
    return text.removesuffix(" See `traps`.").replace("`", "")


def outcome(record: CrawlRecord) -> str:
    """How a crawl ended."""
    if record.outcome == "finished" and Gaps.of(record.counts):
        return "finished with gaps"
    return _OUTCOMES.get(record.outcome or "", record.outcome or "unfinished")


def _in_unicode(label: re.Match[str]) -> str:
    with suppress(UnicodeError):
        if (text := label[0][4:].encode().decode("punycode")).isprintable() and not text.isascii():
            return text
    return label[0]


def address(text: str) -> str:
    """A URL, a host or a sentence with URLs, with `日本` for `%E6%97%A5…` and for `xn--…`."""
    return readable_url(_HOST.sub(lambda host: _PUNYCODE.sub(_in_unicode, host[0]), text))


def file_name(url: str) -> str:
    """What stands for a missing title: `Jahresbericht 2025.pdf`, or the host of a front page."""
    _, host, _, rest = split_url(url)
    name = rest.partition("?")[0].rstrip("/").rpartition("/")[2]
    if not name:
        return address(host or url)
    return name if "\ufffd" in (decoded := unquote(name)) else decoded


def destination(capture: Capture) -> str | None:
    """Where a redirect leads, with its fragment."""
    if not capture.location:
        return None
    target = redirect_target(capture.url, capture.location)
    return "".join([target, *capture.location.partition("#")[1:]]) if target else capture.location


def loss(capture: Capture) -> str:
    """What became of a page, by the answer that `lost_since` gives."""
    if capture.status in (404, 410):
        return "gone"
    return "redirected" if (capture.status or 0) < 400 else "failing"


def media_type(mime: str | None) -> str:
    """`PDF` for `application/pdf`. A rare type stays as it is."""
    kind, _, rest = (mime or "").partition("/")
    if kind == "image":
        return f"{rest.partition('+')[0].upper()} image"
    return _MEDIA_TYPES.get(mime or "", mime or "")


@cache
def languages() -> dict[str, str]:
    """The name of each language that can be detected, by its code, in the order of the names."""
    from archiver.search.language import language_names  # it loads the detector

    return dict(sorted(language_names().items(), key=lambda pair: pair[1]))


FILTERS = {
    "readable": address,
    "file_name": file_name,
    "status": status,
    "reason": reason,
    "explanation": explanation,
    "outcome": outcome,
    "destination": destination,
    "loss": loss,
    "media_type": media_type,
}
