"""Every reason why a URL is missing from a crawl, with the sentence that tells a user."""

from enum import StrEnum


class Reason(StrEnum):
    """The value is what the crawl log stores and `--json` prints, so it never changes."""

    sentence: str

    def __new__(cls, code: str, sentence: str = "") -> "Reason":
        member = str.__new__(cls, code)
        member._value_ = code
        member.sentence = sentence
        return member

    # Scope
    OUT_OF_SCOPE = "out-of-scope", "It is outside the crawl's scope. --scope widens that."
    OFFSITE_EMBED = "offsite-embed", "It is on another site, and --no-offsite-embeds was given."
    EXCLUDED = "excluded", "It matches --exclude."
    NOT_INCLUDED = "not-included", "It matches no --include."
    SLOW_PATTERN = "slow-pattern", "A pattern of --include, --exclude or a block took too long."
    SCHEME = "scheme", "Only http, https and ftp URLs are fetched."
    INVALID_URL = "invalid-url", "A browser could not parse it."
    URL_TOO_LONG = "url-too-long", "It is longer than 8,192 characters."
    INVALID_SEED = "invalid-seed", "It was pushed to Redis, and is no seed."
    NOFOLLOW = "nofollow", "Its link is marked nofollow, and obey_nofollow is on."
    ERROR_PAGE = "error-page", "It is linked from an error page, whose links are not followed."
    MEDIA_TYPE = "media-type", "The crawl does not keep its media type."
    SITEMAPS_OFF = "sitemaps-off", "It is a sitemap, and `sitemaps` is off."
    PRIVATE_ADDRESS = "private-address", "It is at a private address that no seed or setting names."
    LOG_OUT = "log-out", "It looks like a log-out link, and the crawl is logged in to its site."
    BLOCKED = "blocked", "It is blocked. See `archiver block --list`."
    SESSION_ID = "session-id", "It differs from a captured URL only by a session id."
    NOT_DUE = "not-due", "The crawl is adaptive, and its interval had not passed."
    REDIRECT_LOOP = "redirect-loop", "A redirect led back to it."
    TOO_MANY_REDIRECTS = (
        "too-many-redirects",
        "It is at the end of more than max_redirects redirects.",
    )

    # What the site asks for
    ROBOTS = "robots", "The site's robots.txt disallows it."
    ROBOTS_ELSEWHERE = (
        "robots-elsewhere",
        "Its site's robots.txt redirects to a host that the crawl may not ask.",
    )
    CRAWL_DELAY = "crawl-delay", "The site's Crawl-delay is longer than max_crawl_delay."
    RETRY_AFTER = "retry-after", "The site asked for a pause that is longer than max_pause."

    # Limits
    MAX_DEPTH = "max-depth", "It is more links away from a seed than --max-depth."
    EMBED_DEPTH = "embed-depth", "It is more than 8 embeds away from a page."
    MAX_PAGES = "max-pages", "The crawl had reached --max-pages."
    MAX_BYTES = "max-bytes", "The crawl had reached --max-bytes."
    MAX_TIME = "max-time", "The crawl had reached --max-time."
    DOMAIN_MAX_PAGES = "domain-max-pages", "Its domain had reached its limit of pages."
    DOMAIN_MAX_BYTES = "domain-max-bytes", "Its domain had reached its limit of bytes."
    DOMAIN_MAX_TIME = "domain-max-time", "Its domain had reached its limit of time."
    SEED_MAX_PAGES = "seed-max-pages", "Its seed had reached its limit of pages."
    SEED_MAX_BYTES = "seed-max-bytes", "Its seed had reached its limit of bytes."
    SEED_MAX_TIME = "seed-max-time", "Its seed had reached its limit of time."
    STOPPED = "stopped", "It was still waiting when `archiver stop` ended the crawl."

    # Rendering
    RENDER_LIMIT = "render-limit", "A rendered page went past its limit of time, requests or bytes."
    RENDER_FAILED = (
        "render-failed",
        "The browser crashed or hung on the page, so only its plain capture is kept.",
    )
    RENDER_INCOMPLETE = (
        "render-incomplete",
        "A request of the page failed, so its scripts may have loaded less than they would.",
    )
    RENDER_REFUSED = (
        "render-refused",
        "A rendered page asked for what it may not send or have, such as a form or a WebSocket.",
    )

    # Notes for the quality report
    BROKEN_LINK = "broken-link", "It answered with an error, which was captured."
    ALSO_NEEDED = "also-needed", "It is a missing embed, and this page needs it too."
    SCRIPT_BUILT = "script-built", "It looks like a page that scripts build, and was not rendered."

    # Traps
    TRAP_REPEAT = "trap-repeat", "Its path or query repeats itself, as in a trap. See `traps`."
    TRAP_DEPTH = "trap-depth", "Its path is very deep, as in a trap. See `traps`."
    TRAP_QUERY = "trap-query", "Its query runs away, as in a trap. See `traps`."
    TRAP_GROWTH = "trap-growth", "It only lengthens its page's URL, as in a trap. See `traps`."
    TRAP_CALENDAR = (
        "trap-calendar",
        "It is far along what looks like an endless calendar. See `traps`.",
    )

    # Failures. An HTTP status is written as `http-503`.
    ROBOTS_UNREACHABLE = (
        "robots-unreachable",
        "The site's robots.txt never answered, so nothing was fetched there.",
    )
    DNS = "dns", "Its host's name was not found."
    CONNECT = "connect", "No connection to its server could be made."
    TLS = "tls", "The TLS handshake with its server failed."
    CERTIFICATE = "certificate", "Its certificate could not be verified, and strict_tls is on."
    PROXY = "proxy", "The proxy failed, or refused the request."
    TIMEOUT = "timeout", "Its server did not answer in time."
    DISCONNECT = "disconnect", "Its server hung up without an answer."
    BAD_RESPONSE = "bad-response", "Its server's answer could not be understood."
    HEADER_SIZE = "header-size", "Its headers are larger than max_header_size."
    FTP = "ftp", "The FTP server refused it."
    INTERNAL_ERROR = "internal-error", "It brought out a fault in the crawler or in a middleware."

    # Captured in part, or not read to its end
    TRUNCATED_LENGTH = "truncated-length", "It is larger than max_size, so only its start was kept."
    TRUNCATED_TIME = "truncated-time", "Its download took too long, so only its start was kept."
    TRUNCATED_DISCONNECT = (
        "truncated-disconnect",
        "Its server hung up early, so only its start was kept.",
    )
    DOWNLOAD_STOPPED = "download-stopped", "A signal handler of the project stopped its download."
    DECODED_SIZE = "decoded-size", "It is too large to be read to its end, so links may be missing."
    UNDECODABLE = (
        "undecodable",
        "Its content coding or its format is broken, so links may be missing.",
    )
    TOO_MANY_LINKS = "too-many-links", "It has more links than are followed from one page."
    NESTING = "nesting", "Its inline frames nest too deeply, so links may be missing."
    EXTRACTOR_FAILED = "extractor-failed", "A link extractor of the project raised an error on it."

    # A Scrapy project's own code
    DROPPED = "dropped", "A middleware or pipeline of the project dropped it."
    REPLACED = "replaced", "A middleware of the project asked for another URL in its place."
    DIRECT_DOWNLOAD = "direct-download", "It was given to engine.download(), which skips the queue."
    REQUEST_LOST = (
        "request-lost",
        "The spider's request for it was in the memory of another process.",
    )


def status_reason(status: int) -> str:
    """The reason for a URL that failed with this HTTP status."""
    return f"http-{status}"


def sentence_for(code: str) -> str | None:
    """None for a reason that a project's own scope rule made up."""
    if code.startswith("http-"):
        return f"Its server answered with the status {code.removeprefix('http-')}."
    try:
        return Reason(code).sentence
    except ValueError:
        return None
