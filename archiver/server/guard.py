"""Keeps other sites out of the server, and archived pages inside it."""

import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")
OWN_POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'"
)
_ALWAYS = {
    "Content-Security-Policy": OWN_POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",  # a new block must take effect
}
_SANDBOX = (
    "sandbox allow-forms allow-popups allow-downloads allow-top-navigation-by-user-activation "
    "allow-popups-to-escape-sandbox"  # a new tab may hold a PDF file. A page gets its own sandbox
)


def replay_policy(host: str, *, sandbox: bool = True, scripts: bool = False) -> str:
    """An archived page gets an origin of its own, and loads only other captures.

    No policy can stop a script from leaving for the live web by navigating, or through WebRTC, so
    scripts run only where the operator asked for them.
    """
    # A policy has no way to name an IPv6 address, or a host with an underscore.
    web = "'self'" if re.search(r"[\[_]", host) else f"http://{host}/web/ https://{host}/web/"
    sources = f"{web} 'unsafe-inline' 'unsafe-eval'" if scripts else "'none'"
    policy = (
        f"default-src {web} data:; style-src {web} data: 'unsafe-inline'; form-action {web}; "
        f"script-src {sources}; connect-src 'none'; base-uri 'none'"
    )
    if not scripts:  # a document in a `data:` URL is not rewritten, so its links would be live
        policy += f"; frame-src {web}; object-src {web}"
    return f"{_SANDBOX}{' allow-scripts' * scripts}; {policy}" if sandbox else policy


class Guard:
    """Refuses unknown host names, and adds the protective headers that a handler did not set.

    A site can point a name of its own at this server's address, and its scripts could then read
    the archive. An address or `localhost` in the Host header cannot come from that trick.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", *(name.lower().partition(":")[0] for name in names)}

    def _knows(self, host: str) -> bool:
        match = _HOST.fullmatch(host.lower())
        if match is None:
            return False
        try:
            ipaddress.ip_address(match[1] or match[2])
        except ValueError:
            return (match[2] or "[").rstrip(".") in self._names
        return True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _ALWAYS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        if not self._knows(Headers(scope=scope).get("host", "")):
            text = "This server does not answer to that host name: add it with `--name NAME`.\n"
            app = PlainTextResponse(text, 421)
        await app(scope, receive, protected)
