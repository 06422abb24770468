"""Points the URLs of a page or a style sheet into the archive, and leaves the rest as written.

It works on tags and builds no tree, so the browser repairs sloppy markup as it did at the time.
Wherever the text is not read as markup (comments, scripts, values), a `<` that could open a tag is
escaped. So even where a browser reads the page otherwise, it meets only tags that were rewritten.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from html import escape

from archiver.web.css import css_urls
from archiver.web.elements import LAZY_ATTRIBUTES, URL_ATTRIBUTES, any_of, is_css, urls_in
from archiver.web.header_links import refresh_target
from archiver.web.limits import MAX_NESTING
from archiver.web.srcset import UrlSpan
from archiver.web.tags import NAME_ENDS, TOKEN, attributes_of, each_attribute, value_of
from archiver.web.urls import CONTROL_OR_SPACE, normalize

ARCHIVED = ("http://", "https://", "ftp://")
FRAMED = "if_"  # a page inside another, which gets no banner
SHEET = "cs_"  # a style sheet. The encoding of the page that uses it follows

_OPENS_TAG = re.compile(r"<(?=[a-zA-Z])")
# Elements whose content is no markup, and how a `<` is escaped in each.
_RAW_TEXT = {"script": r"\\x3c", "style": r"\\3c ", "textarea": "&lt;", "title": "&lt;"}
_RAW_END = {name: re.compile(rf"</{name}{NAME_ENDS}|\Z", re.I) for name in _RAW_TEXT}
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr|frame")
# A checksum would fail on a rewritten file, and a sandboxed page passes no CORS check.
_DROPPED = frozenset({"integrity", "crossorigin", "ping", "manifest", "attributionsrc"})
_SILENCING = ("http-equiv", "charset", "attributename")
# Attributes with none of this in them stay as they are, which spares most tags a closer look.
_NOTABLE = re.compile(
    any_of([*URL_ATTRIBUTES, *_DROPPED, *_SILENCING, r"url\(|image-set|\\|&|<"]), re.I
)
_CONSULTED = frozenset({"rel", "href", "content", "target", "class", *_SILENCING}).union(
    *LAZY_ATTRIBUTES.values()
)
_HINTS = re.compile("preconnect|prefetch|prerender|manifest|modulepreload|dictionary", re.I)
_UNLOADED = re.compile(r"(?<!\S)lazyload(?!\S)")  # sites keep this class invisible until it loads
_FRAMES = ("iframe", "frame", "object", "embed")
_LINKS = ("a", "area", "form", "button")
_UNSAFE_IN_CSS = re.compile(r"""["'()\\\s<>]""")


@dataclass
class Rewriter:
    """Rewrites one document. `mode` is the modifier under which that document was asked for."""

    base: str
    stamp: str
    mode: str = ""
    encoding: str = "utf-8"
    sheet_encoding: str = "utf-8"  # of the style sheets that it uses, unless they declare one
    scripts: bool = False  # whether they will run, and so must stay exactly as written
    depth: int = 0
    has_scripts: bool = False
    forwards_to: str | None = None  # where a meta refresh would lead
    owner: str = ""  # what follows the mode in an embed's address. It is empty for a program
    frames: list[str] = field(default_factory=list)  # the URLs of its frames and plug-ins
    steers_frames: bool = False  # whether it has a frame that links can aim at, or such a link
    base_target: str = ""

    @property
    def for_browser(self) -> bool:
        return bool(self.owner)

    def url(self, url: str, mode: str = "") -> str:
        """Where the archive serves a URL. One that leads to no server is left as it is."""
        bare = url.strip(CONTROL_OR_SPACE)  # as browsers: any other space starts a relative URL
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
        """A style sheet, or the value of a `style` attribute, with its URLs rewritten."""

        mode = self._mode_of_sheets() if "@import" in text.lower() else ""
        mode += self.owner

        def rewritten(url: str) -> str:
            return _UNSAFE_IN_CSS.sub(lambda match: f"\\{ord(match[0]):06x}", self.url(url, mode))

        spans = (span for span in css_urls(text) if not span.url.startswith(("data:", "#")))
        return _spliced(text, spans, rewritten)

    def markup(self, text: str, *, xml: bool = False, xhtml: bool = False) -> str:
        """With `xml` the result is XML again; with `xhtml` it is fit to be read as HTML."""
        self._find_base(text)
        pieces, at = [], 0
        while token := TOKEN.search(text, at):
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
            if local == "script":
                self.has_scripts = True
            self._note_frames(local, rest)
            pieces.append(f"<{name}{self._attributes(local, rest)}>")
            if closed and xhtml and not _VOID.fullmatch(local):
                pieces[-1] = f"{pieces[-1].removesuffix('/>')}></{name}>"
            elif local in _RAW_TEXT and not closed and (local == "style" or not xml):
                end = _RAW_END[local].search(text, at)
                stop = end.start() if end else len(text)
                pieces.append(self._raw_text(local, text[at:stop]))
                at = stop
        else:
            pieces.append(text[at:])
        return "".join(pieces)

    def _note_frames(self, tag: str, rest: str) -> None:
        if tag in _FRAMES:
            known = attributes_of(rest, ("name", "data", "src", *LAZY_ATTRIBUTES["src"]))
            if known.pop("name", None) or tag == "frame":
                self.steers_frames = True
            urls = (normalize(url, self.base, self.encoding) for url in known.values())
            self.frames += (url for url in urls if url and url.startswith(ARCHIVED))
        elif self.mode == FRAMED and tag in (*_LINKS, "base"):
            target = attributes_of(rest, ("target",)).get("target", "").lower()
            if tag == "base":
                self.base_target = self.base_target or target
            if target not in ("", "_self", "_blank", "_top"):
                self.steers_frames = True

    def _raw_text(self, tag: str, content: str) -> str:
        if tag == "script" and self.scripts:
            return content
        if tag == "style":
            content = self.css(content)
        return _OPENS_TAG.sub(_RAW_TEXT[tag], content)

    def _find_base(self, text: str) -> None:
        if not re.search("<base", text, re.I):
            return
        for token in TOKEN.finditer(text):
            if (token["name"] or "").lower() == "base":
                href = attributes_of(token["rest"], _CONSULTED).get("href")
                if href is not None:
                    base = normalize(href, self.base, self.encoding) or ""
                    if base.startswith(ARCHIVED):
                        self.base = base
                    return

    def _attributes(self, tag: str, rest: str) -> str:
        """The text between a tag's name and its `>`, rewritten."""
        if not _NOTABLE.search(rest):
            return rest
        known = attributes_of(rest, _CONSULTED)
        if self._silenced(tag, known):
            return " /" if rest.endswith("/") else ""
        mode = self._mode_of_target(tag, known)
        added = self._set_by_scripts(tag, rest, known, mode)
        pieces = [f' {name}="{escape(value)}"' for name, value in added.items()]
        at = 0
        for attribute in each_attribute(rest):
            pieces.append(rest[at : attribute.start()])
            at = attribute.end()
            name = attribute["name"].lower()
            if name in _DROPPED or name in added or (tag == "base" and name == "href"):
                continue
            old = value_of(attribute)
            new = self._value(name, old, mode)
            if new == old and "<" not in attribute[0]:
                pieces.append(attribute[0])
            else:
                pieces.append(f'{attribute["name"].replace("<", "_")}="{escape(new)}"')
        return "".join([*pieces, rest[at:]])

    def _mode_of_sheets(self) -> str:
        return "" if self.sheet_encoding == "utf-8" else SHEET + self.sheet_encoding

    def _mode_of_target(self, tag: str, known: dict[str, str]) -> str:
        """FRAMED if it points into a frame, or a style sheet's mode. An embed adds the owner."""
        if tag == "link" and "stylesheet" in known.get("rel", "").lower():
            return self._mode_of_sheets() + self.owner
        if tag in _FRAMES:
            return FRAMED + self.owner
        if tag not in _LINKS:
            return self.owner
        target = known.get("target", self.base_target).lower()
        if self.mode != FRAMED or tag == "button" or target in ("_top", "_blank"):
            return ""
        # The parent may be the tab. If it is a frame, the browser's request says so.
        return "" if target == "_parent" and self.for_browser else FRAMED

    def _silenced(self, tag: str, known: dict[str, str]) -> bool:
        """Whether all that a tag does is open connections, leave the page or restrict it."""
        if tag == "meta":
            equivalent = known.get("http-equiv", "").strip().lower()
            if self.for_browser and equivalent in ("", "content-type"):
                return False  # it keeps its encoding, and so the tag that names it
            if equivalent == "refresh":
                target = refresh_target(known.get("content", ""))
                self.forwards_to = self.forwards_to or (target and self.url(target, self.mode))
            return "http-equiv" in known or "charset" in known
        if tag == "link":
            rel = known.get("rel", "").lower()
            return _HINTS.search(rel) is not None and "stylesheet" not in rel
        return "href" in known.get("attributename", "")  # an SVG animation that sets a link

    def _set_by_scripts(
        self, tag: str, rest: str, known: dict[str, str], mode: str
    ) -> dict[str, str]:
        """The attributes that a lazy loader would have set, had it run."""
        if tag == "link" and "this.media" in rest:  # a style sheet that `onload` switches on
            return {"media": "all"}
        added = {}
        if tag in ("img", "source", "iframe", "video", "audio"):
            for real, stand_ins in LAZY_ATTRIBUTES.items():
                for name in stand_ins:
                    value = known.get(name)
                    if value and not is_css(name, value) and any(urls_in(name, value)):
                        added[real] = self._value(real, value, mode)
                        break
        if added and not self.scripts and _UNLOADED.search(known.get("class", "")):
            added["class"] = _UNLOADED.sub("lazyloaded", known["class"])
        return added

    def _value(self, name: str, value: str, mode: str) -> str:
        if name.startswith("xmlns"):  # a namespace only looks like a URL
            return value
        name = name.rpartition(":")[2]
        if name == "rel":
            return _HINTS.sub("", value)
        if is_css(name, value):
            return self.css(value)
        if name == "srcdoc":
            inner = replace(self, mode=FRAMED, encoding="utf-8", depth=self.depth + 1)
            return inner.markup(value) if self.depth < MAX_NESTING else ""
        return _spliced(value, urls_in(name, value), lambda url: self.url(url, mode))


def _spliced(text: str, spans: Iterable[UrlSpan], change: Callable[[str], str]) -> str:
    """The text, with each span replaced by what `change` makes of its URL."""
    pieces, at = [], 0
    for span in spans:
        pieces += [text[at : span.start], change(span.url)]
        at = span.end
    return "".join([*pieces, text[at:]])
