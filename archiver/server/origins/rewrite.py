"""Points a file's absolute URLs at the origins that serve them, and leaves every other byte.

Relative URLs work as they are, since a site keeps its paths. A URL that is missed here is refused
by the browser (see `policy`), so it is a gap in the page and no leak.
"""

import codecs
import json
import re
from collections.abc import Iterable
from html import escape
from typing import Any

from w3lib.encoding import html_to_unicode, read_bom

from archiver.server.origins.names import OWN, Site, Wildcard
from archiver.web.css import css_urls
from archiver.web.elements import STYLE_ATTRIBUTES, urls_in
from archiver.web.limits import MAX_NESTING
from archiver.web.srcset import UrlSpan
from archiver.web.tags import NAME_ENDS, TOKEN, attributes_of, each_attribute, value_of

_RAW_END = {
    name: re.compile(rf"</{name}{NAME_ENDS}|\Z", re.I)
    for name in ("script", "style", "textarea", "title", "xmp")
}
_BEFORE_OUR_SCRIPT = ("html", "head", "meta", "title")  # so that a charset stays near the start
_LOADED = frozenset(
    {"href", "src", "srcset", "imagesrcset", "poster", "background", "data", "action", "formaction"}
    | {*STYLE_ATTRIBUTES}
)
_DROPPED = ("integrity", "ping", "referrerpolicy")  # a checksum would fail on a rewritten file
_CONSULTED = ("rel", "type", "name", "http-equiv", "src", "data")
_ALWAYS_READ = ("meta", "link", "script", "embed", "object", "iframe", "frame")
_NOTABLE = re.compile(r"//|[\\&]|referrerpolicy")
_HINTS = re.compile("preconnect|dns-prefetch|prerender", re.I)
_REFRESH = re.compile(r"""[\s\d.]*+[;,\s]*+(?:url\s*+=\s*+)?+['"]?+""", re.I)
_QUOTED_SERVER = re.compile(r"""["'`]((?:https?:)?//[\w.:\[\]-]{1,300}+)""", re.A)
# What stands before the URL in `import("…")`, `import "…"` and `import { a } from "…"`.
_IMPORT = re.compile(
    r"(?:(?<![\w$.])import\s*+\(\s*+(?:/\*[^*]*+\*/\s*+)?"
    r"|(?:\A|[;}\n/])\s*+(?:import|(?:import|export)\b[\w$*{},\s]*\bfrom)\s*+)\Z"
)
_MAY_END_IMPORT = re.compile(r"(?:import\s*+\(?|from|\*/)\s*+\Z")
_LONGEST_IMPORT = 2000
_MOST_MAPPED = 200  # origins in an import map


def as_text(data: bytes) -> str:
    """Text in which ASCII can be edited, whatever the encoding. `as_bytes` gives the rest back."""
    encoding, mark = read_bom(data)
    if encoding and mark and encoding != "utf-8":
        data = codecs.BOM_UTF8 + data[len(mark) :].decode(encoding, "replace").encode()
    return data.decode("ascii", "surrogateescape")


def as_bytes(text: str) -> bytes:
    """The reverse of `as_text`."""
    return text.encode("utf-8", "surrogateescape")


class Rewriter:
    """Rewrites one file of a site. `content_type` helps to read host names that are not ASCII."""

    def __init__(self, wildcard: Wildcard, site: Site, content_type: str, data: bytes) -> None:
        self._wildcard = wildcard
        self._site = site
        self._content_type = content_type
        self._data = data
        self._encoding: str | None = None
        self._depth = 0
        self.frames: list[str] = []  # the URLs of a page's frames, as they are written

    def url(self, url: str) -> str:
        """Where a URL is served."""
        server = re.match(r"[^/]*+//[^/?#]*+", url)
        if server and re.search("[\udc80-\udcff]", server[0]):
            self._encoding = self._encoding or html_to_unicode(self._content_type, self._data)[0]
            url = as_bytes(server[0]).decode(self._encoding, "replace") + url[server.end() :]
        return self._wildcard.served(url, self._site)

    def css(self, text: str) -> str:
        """A style sheet, or the value of a `style` attribute."""
        return self._spliced(text, css_urls(text)) if "//" in text else text

    def script(self, text: str) -> str:
        """Only the servers in a script's imports change. No script of ours can step in there."""

        def changed(match: re.Match[str]) -> str:
            at = match.start()
            if not _MAY_END_IMPORT.search(text, max(at - 40, 0), at):
                return match[0]
            if not _IMPORT.search(text, max(at - _LONGEST_IMPORT, 0), at):
                return match[0]
            if not text.startswith("/", match.end()):  # a script completes the server's name
                return match[0]
            return match[0][0] + self.url(match[1]).removesuffix("/")

        return _QUOTED_SERVER.sub(changed, text) if "import" in text or "export" in text else text

    def page(self, text: str, our_script: str, scheme: str) -> str:
        """HTML, with `our_script` before any of its own. `scheme` is the one it is served by."""
        return self._markup(text, our_script, self._import_map(text, scheme))

    def xml(self, text: str) -> str:
        """SVG, or any other XML."""
        return self._markup(text, "", {}, xml=True)

    def _markup(self, text: str, ours: str, imports: dict[str, str], xml: bool = False) -> str:
        pieces: list[str] = []
        at, place = 0, None
        while (token := TOKEN.search(text, at)) and (token["comment"] or token["end"]):
            pieces.append(text[at : token.start()])
            at = token.end()
            if token["comment"]:
                pieces.append(token[0])
                continue
            tag, rest = token["name"].lower(), token["rest"]
            if place is None and tag not in _BEFORE_OUR_SCRIPT:
                place = len(pieces)
            if tag in _ALWAYS_READ or _NOTABLE.search(rest):
                pieces.append(f"<{token['name']}{self._attributes(tag, rest)}>")
            else:
                pieces.append(token[0])
            if tag in _RAW_END and not (
                rest.endswith("/") and (xml or "xml" in self._content_type)
            ):
                end = _RAW_END[tag].search(text, at)
                content, at = text[at : end.start() if end else None], end.start() if end else 0
                kind = attributes_of(rest, _CONSULTED).get("type", "").strip().lower()
                if tag == "style":
                    content = self.css(content)
                elif tag == "script" and kind == "importmap":
                    content, imports = self._own_import_map(content, imports), {}
                elif tag == "script" and (kind in ("", "module") or "javascript" in kind):
                    content = self.script(content)
                pieces.append(content)
        pieces.append(text[at:])
        if imports:
            ours = f'<script type="importmap">{_json({"imports": imports})}</script>{ours}'
        pieces.insert(len(pieces) if place is None else place, ours)
        return "".join(pieces)

    def _attributes(self, tag: str, rest: str) -> str:
        known = attributes_of(rest, _CONSULTED) if tag in _ALWAYS_READ else {}
        if tag in ("iframe", "frame") and "src" in known:
            self.frames.append(known["src"])
        equivalent = known.get("http-equiv", "").strip().lower()
        if tag == "meta" and (
            equivalent.startswith(("content-security-policy", "x-dns-prefetch-control"))
            or known.get("name", "").lower() == "referrer"
        ):
            return " /"
        pieces, at = [], 0
        if tag in ("embed", "object") and _is_pdf(known):
            # A sandbox starts no plug-in. As a page, it gets the stand-in for a PDF file.
            pieces.append(' type="text/html"')
        dropped = (*_DROPPED, "type") if pieces else _DROPPED
        for attribute in each_attribute(rest):
            pieces.append(rest[at : attribute.start()])
            at = attribute.end()
            name, old = attribute["name"].lower().removeprefix("xlink:"), value_of(attribute)
            if name in dropped:
                continue
            if name == "content" and equivalent == "refresh":
                new = self.refresh(old)
            else:
                new = self._value(name, old)
            pieces.append(attribute[0] if new == old else f'{attribute["name"]}="{_escaped(new)}"')
        return "".join([*pieces, rest[at:]])

    def refresh(self, value: str) -> str:
        """The value of a Refresh header, or of its `meta` tag."""
        delay = _REFRESH.match(value)
        assert delay is not None  # every part of it is optional
        return delay[0] + self.url(value[delay.end() :])

    def _value(self, name: str, value: str) -> str:
        if name == "rel":
            return _HINTS.sub("", value)
        if name == "srcdoc" and self._depth < MAX_NESTING:
            self._depth += 1
            value = self._markup(value, f'<script src="{OWN}page.js"></script>', {})
            self._depth -= 1
            return value
        return self._spliced(value, urls_in(name, value)) if name in _LOADED else value

    def _spliced(self, text: str, spans: Iterable[UrlSpan]) -> str:
        pieces, at = [], 0
        for span in spans:
            written = text[span.start : span.end]
            if (new := self.url(written)) == written:
                if (new := self.url(span.url)) == span.url:
                    continue
                new = re.sub(r"""["'()\\\s]""", lambda c: f"%{ord(c[0]):02X}", new)  # had escapes
            pieces += [text[at : span.start], new]
            at = span.end
        return "".join([*pieces, text[at:]])

    def _import_map(self, text: str, scheme: str) -> dict[str, str]:
        """Where `import()` finds the URLs that a script puts together."""
        if not re.search("<script", text, re.I):
            return {}
        servers = dict.fromkeys([self._site.origin, *_QUOTED_SERVER.findall(text)])
        imports = {f"{server}/": self.url(f"{server}/") for server in [*servers][:_MOST_MAPPED]}
        # A rule for our own scheme would also catch the URLs that are served already.
        other = "https" if scheme == "http" else "http"
        return imports | {f"{other}://": f"//{self._wildcard.host(self._site)}{OWN}to/{other}/"}

    def _own_import_map(self, content: str, ours: dict[str, str]) -> str:
        def served(value: Any) -> Any:
            if isinstance(value, dict):
                inner = {key: served(item) for key, item in value.items()}
                return inner | {self.url(key): item for key, item in inner.items()}
            return self.url(value) if isinstance(value, str) else value

        try:
            own = json.loads(content)
            merged = {"imports": ours | served(own.get("imports", {}))}
            return _json(merged | {"scopes": served(own.get("scopes", {}))})
        except (ValueError, TypeError, AttributeError, RecursionError):
            return content  # the browser refuses it too


def _is_pdf(attributes: dict[str, str]) -> bool:
    path = re.split("[?#]", attributes.get("src") or attributes.get("data", ""))[0]
    return "pdf" in attributes.get("type", "").lower() or path.lower().endswith(".pdf")


def _escaped(value: str) -> str:
    """Bytes stay as they were. Other characters came from references, and become those again."""
    return re.sub("[^\0-\x7f\udc80-\udcff]", lambda c: f"&#{ord(c[0])};", escape(value))


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")
    return re.sub("[^\0-\x7f\udc80-\udcff]", lambda c: json.dumps(c[0])[1:-1], text)
