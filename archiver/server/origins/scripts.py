"""Our scripts that run in archived pages and workers, and how a file is made to load one."""

import hashlib
import json
import re
from functools import cache
from importlib.resources import files

from archiver.server.origins.names import OWN, Site, Wildcard

_COMMON = ("changes", "urls", "clock", "requests")
_PARTS = {
    "page.js": (*_COMMON, "elements", "cookies", "navigation", "pdfs", "page"),
    "worker.js": (*_COMMON, "worker"),
}
NAMES = tuple(_PARTS)
_STRICT = re.compile(r"""(?:\s++|//[^\n]*+|/\*.*?\*/)*+(["'])use strict\1""", re.S)


def _part(name: str) -> str:
    return files("archiver.server.origins").joinpath(f"static/{name}.js").read_text("utf-8")


@cache
def _source(name: str) -> str:
    return "\n".join(map(_part, _PARTS[name]))


@cache
def of_frame_page() -> str:
    """The script of the page around the frame. It stands in that page, which saves a round trip."""
    return _part("frame")


@cache
def version() -> str:
    """Changes with the scripts, so that browsers may keep them for good."""
    return hashlib.sha256("".join(map(_source, NAMES)).encode()).hexdigest()[:12]


def script(name: str, wildcard: Wildcard, site: Site, shift: int) -> str:
    """One of `NAMES`, for a site. A worker's clock is `shift` milliseconds from the real one."""
    given = site._asdict() | {"host": wildcard.host(site), "suffix": wildcard.suffix}
    argument = json.dumps(given | {"shift": shift})
    return f'((site) => {{\n"use strict";\n{_source(name)}}})({argument});'


def clock(shift: int) -> str:
    """For exact replay: a script that only moves the clock, by `shift` milliseconds."""
    source = "\n".join(map(_part, ("changes", "clock", "exact")))
    return f'((shift) => {{\n"use strict";\n{source}}})({shift});'


def tag(wildcard: Wildcard, site: Site, **data: object) -> str:
    """The tag that loads a page's script. `data` are for `page.js`, and are not escaped."""
    attributes = "".join(f' data-{name}="{value}"' for name, value in data.items())
    return f'<script src="//{wildcard.host(site)}{OWN}page.js?{version()}"{attributes}></script>'


def in_worker(text: str, module: bool, shift: int) -> str:
    """A worker's script, which now loads ours first."""
    ours = f'"{OWN}worker.js?shift={shift}"'
    first = f"import {ours};" if module else f"importScripts({ours});"
    text = re.sub(r"\A(?:\udcef\udcbb\udcbf)?(#!)?", lambda start: "//" if start[1] else "", text)
    return f'"use strict";{first}{text}' if _STRICT.match(text) else first + text
