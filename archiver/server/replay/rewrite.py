"""Points the URLs of a page or a style sheet into the archive, and leaves the rest as written.

It works on tags and builds no tree, so the browser repairs sloppy markup as it did at the time.
Wherever the text is not read as markup (comments, scripts, values), a `<` that could open a tag is
escaped. So even where a browser reads the page otherwise, it meets only tags that were rewritten.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from html import escape

from archiver.web.css import css_urls
from archiver.web.elements import STYLE_ATTRIBUTES, attributes_of
from archiver.web.header_links import refresh_target
from archiver.web.limits import MAX_NESTING
from archiver.web.srcset import UrlSpan, srcset_urls
from archiver.web.urls import normalize

ARCHIVED = ("http://", "https://", "ftp://")
FRAMED = "if_"  # a page inside another, which gets no banner

_S = r"\t\n\f\r "
_PAIR = rf"""([^{_S}/>][^{_S}/>=]*+)([{_S}]*+=[{_S}]*+(?:"[^"]*+"?|'[^']*+'?|[^{_S}>]*+)|)"""
_ATTRIBUTE = re.compile(_PAIR)
_TOKEN = re.compile(
    rf"<(?:(?P<name>[^\W\d][^{_S}/>]*+|\?xml-stylesheet)"
    rf"(?P<rest>(?>[{_S}/]*+{_PAIR})*+[{_S}/]*+)(?P<end>>?)"
    r"|(?P<comment>!--(?:-?>|.*?(?:--!?>|\Z))))",
    re.S,
)
_OPENS_TAG = re.compile(r"<(?=[a-zA-Z])")
_RAW_TEXT = {"script": r"\\x3c", "style": r"\\3c ", "textarea": "&lt;", "title": "&lt;"}
_RAW_END = {name: re.compile(rf"</{name}[{_S}/>]|\Z", re.I) for name in _RAW_TEXT}
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr|frame")
_URLS = frozenset(
    {"href", "src", "lowsrc", "poster", "background", "data", "action", "formaction", "cite"}
    | {"longdesc", "data-src"}
)
_SETS = frozenset({"srcset", "imagesrcset", "data-srcset"})
# A checksum would fail on a rewritten file, and a sandboxed page passes no CORS check.
_DROPPED = frozenset({"integrity", "crossorigin", "ping", "manifest", "attributionsrc"})
_NOTABLE = re.compile(
    "|".join([*_URLS, *_DROPPED, r"url\(|image-set|\\|&|<|http-equiv|charset|attributename"]), re.I
)
_ASKED = frozenset({"rel", "href", "http-equiv", "content", "target", "attributename", "charset"})
_HINTS = re.compile("preconnect|prefetch|prerender|manifest|modulepreload|dictionary", re.I)
_FRAMES = ("iframe", "frame", "object", "embed")
_LAZY = (("data-src", "src"), ("data-srcset", "srcset"))
_LAZY_NAMES = frozenset(name for pair in _LAZY for name in pair)
_UNSAFE_IN_CSS = re.compile(r"""["'()\\\s<>]""")


@dataclass
class Rewriter:
    """Rewrites one document. `mode` is the modifier under which that document was asked for."""

    base: str
    stamp: str
    mode: str = ""
    encoding: str = "utf-8"
    scripts: bool = False  # whether they will run, and so must stay exactly as written
    depth: int = 0
    has_scripts: bool = False
    forwards_to: str | None = None  # where a meta refresh would lead

    def url(self, url: str, mode: str = "") -> str:
        bare = url.strip()
        if not bare or bare.startswith(("#", "data:")):
            return url
        target = normalize(url, self.base, self.encoding)
        if target is None:
            return "about:invalid"
        if not target.startswith(ARCHIVED):
            return url
        _, mark, fragment = bare.partition("#")
        return f"/web/{self.stamp}{mode}/{target}{mark}{fragment}"

    def css(self, text: str) -> str:
        def rewritten(url: str) -> str:
            return _UNSAFE_IN_CSS.sub(lambda match: f"\\{ord(match[0]):06x}", self.url(url))

        spans = (span for span in css_urls(text) if not span.url.startswith(("data:", "#")))
        return _spliced(text, spans, rewritten)

    def markup(self, text: str, *, xml: bool = False, xhtml: bool = False) -> str:
        """With `xml` the result is XML again; with `xhtml` it is fit to be read as HTML."""
        self._find_base(text)
        pieces, at = [], 0
        while token := _TOKEN.search(text, at):
            pieces.append(text[at : token.start()])
            at = token.end()
            if token["comment"]:
                pieces.append(_OPENS_TAG.sub("&lt;", token[0]))
                continue
            if not token["end"]:
                break  # the document ends inside this tag, and browsers drop it
            name, rest = token["name"], token["rest"]
            if "<" in name:  # no tag, so look for one inside it
                pieces.append("&lt;")
                at = token.start() + 1
                continue
            local, closed = name.rpartition(":")[2].lower(), rest.endswith("/")
            self.has_scripts |= local == "script"
            pieces.append(f"<{name}{self._attributes(local, rest)}>")
            if closed and xhtml and not _VOID.fullmatch(local):
                pieces[-1] = f"{pieces[-1].removesuffix('/>')}></{name}>"
            elif local in _RAW_TEXT and not closed and (local == "style" or not xml):
                end = _RAW_END[local].search(text, at)
                stop = end.start() if end else len(text)
                content = self.css(text[at:stop]) if local == "style" else text[at:stop]
                runs = self.scripts and local == "script"
                pieces.append(content if runs else _OPENS_TAG.sub(_RAW_TEXT[local], content))
                at = stop
        else:
            pieces.append(text[at:])
        return "".join(pieces)

    def _find_base(self, text: str) -> None:
        if not re.search("<base", text, re.I):
            return
        for token in _TOKEN.finditer(text):
            if (token["name"] or "").lower() == "base":
                href = attributes_of(token["rest"], _ASKED).get("href")
                if href is not None:
                    base = normalize(href, self.base, self.encoding) or ""
                    self.base = base if base.startswith(ARCHIVED) else self.base
                    return

    def _attributes(self, tag: str, rest: str) -> str:
        if not _NOTABLE.search(rest):
            return rest
        asked = attributes_of(rest, _ASKED)
        if self._silenced(tag, asked):
            return " /" if rest.endswith("/") else ""
        mode = FRAMED if tag in _FRAMES else ""
        if tag in ("a", "area", "form") and self.mode == FRAMED:
            mode = "" if asked.get("target", "").lower() in ("_top", "_blank") else FRAMED
        lazy = self._lazy_sources(rest, mode) if tag in ("img", "source", "iframe") else {}
        if tag == "link" and "this.media" in rest:  # a style sheet that a script would switch on
            lazy = {"media": "all"}

        def rewritten(pair: re.Match[str]) -> str:
            name = pair[1].lower()
            local = name.rpartition(":")[2]
            if name in _DROPPED or name in lazy or (tag == "base" and name == "href"):
                return ""
            old = attributes_of(pair[0], frozenset([name])).get(name, "")
            new = old if name.startswith("xmlns") else self._value(local, old, mode)
            if new == old and "<" not in pair[0]:
                return pair[0]
            return f'{pair[1].replace("<", "_")}="{escape(new)}"'

        added = "".join(f' {name}="{escape(value)}"' for name, value in lazy.items())
        return added + _ATTRIBUTE.sub(rewritten, rest)

    def _silenced(self, tag: str, asked: dict[str, str]) -> bool:
        """Whether all that a tag does is open connections, leave the page or restrict it."""
        if tag == "meta":
            if asked.get("http-equiv", "").strip().lower() == "refresh":
                target = refresh_target(asked.get("content", ""))
                self.forwards_to = self.forwards_to or (target and self.url(target, self.mode))
            return "http-equiv" in asked or "charset" in asked
        if tag == "link":
            rel = asked.get("rel", "").lower()
            return _HINTS.search(rel) is not None and "stylesheet" not in rel
        return "href" in asked.get("attributename", "")  # an SVG animation that sets a link

    def _lazy_sources(self, rest: str, mode: str) -> dict[str, str]:
        """What a lazy loader's script would have set."""
        found = attributes_of(rest, _LAZY_NAMES) if "data-src" in rest else {}
        return {real: self._value(real, found[key], mode) for key, real in _LAZY if found.get(key)}

    def _value(self, name: str, value: str, mode: str) -> str:
        if name in _URLS:
            return self.url(value, mode)
        if name == "rel":
            return _HINTS.sub("", value)
        if name in _SETS:
            return _spliced(value, srcset_urls(value), self.url)
        if name in STYLE_ATTRIBUTES:
            return self.css(value)
        if name == "srcdoc":
            inner = replace(self, mode=FRAMED, encoding="utf-8", depth=self.depth + 1)
            return inner.markup(value) if self.depth < MAX_NESTING else ""
        return value


def _spliced(text: str, spans: Iterable[UrlSpan], change: Callable[[str], str]) -> str:
    pieces, at = [], 0
    for span in spans:
        pieces += [text[at : span.start], change(span.url)]
        at = span.end
    return "".join([*pieces, text[at:]])
