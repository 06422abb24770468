"""Who may use the controls: the token, the sessions that it opens, and where a request came from.

Archived pages run scripts close by, on sibling host names or in a sandbox on this one. So the
cookie is for this one host, no script can read it, and it alone never suffices for a change.
"""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import Response

from archiver.server.context import origin

SESSION_SECONDS = 7 * 86400
_MOST_SESSIONS = 1000


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


@dataclass
class Session:
    label: str = field(default_factory=lambda: secrets.token_hex(3))  # for the log; no secret
    csrf: str = field(default_factory=secrets.token_urlsafe, repr=False)
    ends: float = field(default_factory=lambda: time.time() + SESSION_SECONDS)
    messages: list[str] = field(default_factory=list)  # for the next page
    notes: list[str] = field(default_factory=list)  # for it too: what to beware of
    answers: dict[str, asyncio.Future[Response]] = field(default_factory=dict)  # see `waiting`

    def issued(self, csrf: str) -> bool:
        """Whether a form with this token came from a page that was made for this session."""
        return _is_same(csrf, self.csrf)


class Access:
    """Sessions are kept in memory, so a restart ends them all."""

    def __init__(self, token: str | None) -> None:
        self.token = token or secrets.token_urlsafe(24)
        self._sessions: dict[str, Session] = {}

    def is_token(self, given: str) -> bool:
        """Spaces that came with pasting do not count."""
        return _is_same(given.strip(), self.token)

    def session_of(self, request: Request) -> Session | None:
        """None unless the request's browser is signed in."""
        session = self._sessions.get(request.cookies.get(_cookie_name(request), ""))
        return session if session and time.time() < session.ends else None

    def sign_in(self, request: Request, response: Response) -> Session:
        """For a request that has shown the token."""
        key, session = secrets.token_urlsafe(), Session()
        self._sessions[key] = session
        for oldest in [*self._sessions][:-_MOST_SESSIONS]:
            self._sessions.pop(oldest, None)
        _set_cookie(request, response, key, SESSION_SECONDS)
        return session

    def sign_out(self, request: Request, response: Response) -> None:
        """A copy of the cookie stops working too."""
        self._sessions.pop(request.cookies.get(_cookie_name(request), ""), None)
        _set_cookie(request, response, "", 0)


def _cookie_name(request: Request) -> str:
    """Browsers let no sibling host set a `__Host-` cookie, and keep no cookies apart by port."""
    prefix = "__Host-" if request.url.scheme == "https" else ""
    return f"{prefix}archiver-admin-{request.scope['server'][1]}"


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    name, secure = _cookie_name(request), request.url.scheme == "https"
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="strict")


def is_from_own_page(request: Request) -> bool:
    """Whether the browser says that a POST was sent by a page of this very origin."""
    site = request.headers.get("sec-fetch-site", "same-origin")
    return site == "same-origin" and request.headers.get("origin") == origin(request)


def is_embedded_elsewhere(request: Request) -> bool:
    """Whether another origin's page asks for this as its frame, picture, script or data."""
    is_foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return is_foreign and request.headers.get("sec-fetch-dest") != "document"


def is_at_replay_domain(request: Request) -> bool:
    """The dashboard also answers there, but the archived sites can set that domain's cookies."""
    wildcards = request.app.state.wildcards
    return bool(wildcards) and (request.url.hostname or "").rstrip(".") in wildcards.domains
