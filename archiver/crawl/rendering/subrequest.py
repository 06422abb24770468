"""A rendered page's request as it waits in a domain's queue, and the reply that the page gets."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from archiver.render.network import Answer, BrowserRequest
from archiver.warc.describe import HTML
from archiver.web.coding import decode
from archiver.web.head import Head, media_type
from archiver.web.urls import domain_of, origin_of

MOST_BODY = 32 << 20  # a larger file is captured, and the browser does without it
METHODS = ("GET", "POST", "HEAD", "OPTIONS")  # the others are meant to change something

# We send our own, or none: a file is always fetched whole.
_NOT_SENT = frozenset(
    {
        *("host", "connection", "keep-alive", "content-length", "transfer-encoding", "te"),
        *("upgrade", "expect", "user-agent", "accept-encoding", "accept-language", "range"),
        *("if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since"),
    }
)
# The browser writes these by itself, as it does those that begin with `Sec-`.
_OF_THE_BROWSER = frozenset(
    {"origin", "referer", "priority", "pragma", "cache-control", "upgrade-insecure-requests"}
)
_USUAL_ACCEPTS = ("*/*", "text/html", "text/css", "image/")  # how the browser's own values begin
_TURNED_DOWN = (400, 401, 403, 406)  # a token, a key or a cookie may get another answer
_OF_THE_CODING = ("content-encoding", "content-length", "x-crawler-transfer-encoding")
_ALLOW_ORIGIN = "access-control-allow-origin"
_RESOURCE_POLICY = "cross-origin-resource-policy"
_ONLY_SHOWN = ("image/", "video/", "audio/", "text/css")

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Subrequest:
    id: str  # names its reply
    method: str
    headers: Headers
    body: bytes
    fresh: bool  # an earlier reply will not do

    @classmethod
    def of(cls, request: BrowserRequest, *, fresh: bool) -> "Subrequest":
        """It has no id yet."""
        headers = tuple(
            (name, value)
            for name, value in request.headers
            if name.lower() not in _NOT_SENT and not name.lower().startswith("sec-ch-")
        )
        return cls("", request.method, headers, request.body, fresh)

    def pack(self) -> str:
        """One line, for `Target.subrequest`."""
        body = self.body.decode("latin-1")
        facts = self.id, self.method, self.headers, body, self.fresh
        return json.dumps(facts, separators=(",", ":"))

    @classmethod
    def unpack(cls, text: str) -> "Subrequest":
        """The reverse of `pack`."""
        name, method, headers, body, fresh = json.loads(text)
        return cls(name, method, tuple(map(tuple, headers)), body.encode("latin-1"), fresh)

    def header(self, name: str) -> str | None:
        """`name` is in lower case."""
        return next((value for key, value in self.headers if key.lower() == name), None)

    def key(self, url: str) -> str:
        """The same for requests that one reply can serve. For a GET, it is the URL."""
        if self.method == "GET":
            return url
        asks = [self.header(f"access-control-request-{name}") for name in ("method", "headers")]
        return f"{url} {self.method} {hashlib.sha256(self.body).hexdigest()} {asks}"

    def foreign_origin(self, url: str) -> str | None:
        """The page's origin, if the browser will want the server's leave to read the answer."""
        origin = self.header("origin")
        return origin if origin != origin_of(url) else None

    def is_from(self, domain: str) -> bool:
        """False if a frame of another domain made it. With no Origin, none can read its answer."""
        origin = self.header("origin")
        return origin is None or ("://" in origin and domain_of(origin + "/") == domain)

    @property
    def choices(self) -> Headers:
        """The cookies and the headers that a script set: each name, with a digest of its value."""
        fields = ((name.lower(), value) for name, value in self.headers)
        return tuple(
            (name, hashlib.sha256(value.encode()).hexdigest()[:16])
            for name, value in fields
            if not (name in _OF_THE_BROWSER or name.startswith("sec-"))
            and not (name == "accept" and value.startswith(_USUAL_ACCEPTS))
        )


@dataclass(frozen=True, slots=True)
class Reply:
    """With no status there is nothing to give: it was refused, or failed, or is too large."""

    status: int = 0
    headers: Headers = ()
    body: bytes = b""
    coding: str = ""
    failed: bool = False  # the server has not given its real answer
    has_login: bool = False  # it was fetched with the collection's credentials
    by_browser: bool = False  # a page asked for it, so a link to it needs no request of its own
    is_borrowed: bool = False  # another worker fetched it, and may die before it is stored
    original: str = ""  # after a 304, the capture that has its headers and body, as JSON
    choices: Headers = ()  # those of the request that it answered

    @classmethod
    def of(cls, head: Head, coding: str, size: int, chunks: Iterable[bytes]) -> "Reply":
        """`chunks` still have their content coding."""
        if size > MOST_BODY:
            return cls()
        return cls(head.status, tuple(head.fields), b"".join(chunks), coding)

    def pack(self) -> bytes:
        """For the cache and the state."""
        flags = self.failed, self.has_login, self.by_browser, self.is_borrowed
        facts = self.status, self.headers, self.coding, *flags, self.original, self.choices
        return json.dumps(facts).encode() + b"\n" + self.body

    @classmethod
    def unpack(cls, data: bytes) -> "Reply":
        """The reverse of `pack`."""
        facts, _, body = data.partition(b"\n")
        status, headers, *others, choices = json.loads(facts)
        reply = cls(status, tuple(map(tuple, headers)), body, *others)
        return replace(reply, choices=tuple(map(tuple, choices)))

    def header(self, name: str) -> str | None:
        """`name` is in lower case."""
        return next((value for key, value in self.headers if key.lower() == name), None)

    def without(self, *names: str) -> "Reply":
        """The same reply with none of these headers, whose names are in lower case."""
        return replace(self, headers=tuple(h for h in self.headers if h[0].lower() not in names))

    @property
    def is_html(self) -> bool:
        return media_type(self.header("content-type")) in HTML

    @property
    def is_only_shown(self) -> bool:
        """Whether it is a picture, a film, a sound or a style sheet."""
        return (media_type(self.header("content-type")) or "").startswith(_ONLY_SHOWN)

    @property
    def varies_by(self) -> set[str]:
        """The request headers on which the server says that its answer depends."""
        values = (value for name, value in self.headers if name.lower() == "vary")
        return {name.strip() for value in values for name in value.lower().split(",")}

    def suits(self, request: Subrequest) -> bool:
        """False if the server may answer this request otherwise, for the headers that it has."""
        differing = {name for name, _ in {*self.choices} ^ {*request.choices}}
        if self.status in _TURNED_DOWN:
            return not differing
        return not (differing - {"cookie"}) & self.varies_by

    def serves(self, request: Subrequest) -> bool:
        """Whether the request need not be sent.

        A page is not asked for in another form, which would become its URL's newest capture.
        """
        return self.suits(request) or (self.status == 200 and self.is_html)

    def is_open_to(self, origin: str | None) -> bool:
        """Whether a page there may read it. Many servers say so only to a request that asks."""
        return origin is None or not self.status or self.header(_ALLOW_ORIGIN) in ("*", origin)

    def closed_to_others(self) -> "Reply":
        """The same reply, which a page of another site can show, and can neither read nor run."""
        if self.is_only_shown:
            return self.without(_ALLOW_ORIGIN)
        headers = self.without(_ALLOW_ORIGIN, _RESOURCE_POLICY).headers
        return replace(self, headers=(*headers, (_RESOURCE_POLICY, "same-site")))

    def decoded(self) -> bytes:
        """The body with no content coding, or as much of it as can be decoded."""
        return decode([self.body], self.coding, 2 * MOST_BODY).data if self.coding else self.body

    def answer(self) -> Answer:
        """Decoded, since the browser refuses a coding that it did not ask for itself."""
        body = self.decoded()
        return Answer(self.status, self.without(*_OF_THE_CODING).headers, len(body), [body])
