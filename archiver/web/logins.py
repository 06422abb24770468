"""A browser's exported cookies, and the links that would end their session."""

import re
from collections import defaultdict

from archiver.errors import UsageError
from archiver.files import lines_of
from archiver.web.cookies import CookieJar
from archiver.web.urls import domain_of_host, split_url

_WORDS = (
    r"(?:log|sign)(?:[-_]|%20)?(?:out|off)|end[-_]?session|abmelden|ausloggen|uitloggen"
    r"|d(?:e|%C3%A9)connexion|cerrar[-_]?sesion"
)
# As a word of its own, or after a small letter as in doLogout. Not as in /blog-outline.
_LOG_OUT = re.compile(rf"(?:(?<![a-zA-Z])|(?<=[a-z])(?=[A-Z])|(?<=user))(?i:{_WORDS})(?![a-z])")
_FILE = re.compile(r"[^?]*\.(?:css|gif|ico|jpe?g|js|png|svg|webp)(?:\?|$)", re.I)


def is_log_out(url: str) -> bool:
    """Whether the URL's path or query names a log-out."""
    rest = split_url(url)[3]
    return _LOG_OUT.search(rest) is not None and not _FILE.match(rest)


def parse_cookies_txt(data: bytes) -> dict[str, CookieJar]:
    """The cookies that have not expired, by registered domain. No error shows a cookie."""
    jars: dict[str, CookieJar] = defaultdict(CookieJar)
    for number, line in enumerate(lines_of(data), 1):
        line = line.lstrip().removeprefix("#HttpOnly_")
        if not line or line.startswith("#"):
            continue
        parts = line.split("\t", 6) if "\t" in line else line.split(None, 6)  # pasting loses tabs
        if len(parts) < 6 or not re.fullmatch(r"-?[\d.]*", parts[4]) or "." * 2 in parts[4]:
            kind = "It is JSON" if line[0] in "[{" else f"Line {number} is not a cookie"
            raise UsageError(f"{kind}: export the cookies in the Netscape format, as cookies.txt")
        host, shared, path, secure, expires, name, value = [*parts, ""][:7]
        host, seconds = host.lstrip(".").lower(), int(expires.partition(".")[0].lstrip("-") or 0)
        # A browser keeps bytes, and the jar has each as one character.
        pair = f"{name}={value.strip()}".encode().decode("latin-1")
        jars[domain_of_host(host)].add(
            pair,
            host,
            path or "/",
            host_only=shared.upper() != "TRUE",
            secure=secure.upper() == "TRUE",
            expires=seconds if seconds > 1 else None,  # 0 and -1 stand for the session's end
        )
    return {domain: jar for domain, jar in jars.items() if jar}
