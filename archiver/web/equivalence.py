"""Which URLs and request bodies ask for the same thing.

An index key is too coarse for that: it ignores the case of a path, and most of a JSON body's shape.
A wrong "same" shows a reader another resource, so each rule here needs evidence, and doubt says no.
"""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter
from urllib.parse import unquote, unquote_plus

from archiver.web.head import media_type
from archiver.web.request_key import multipart_fields
from archiver.web.urls import normalize, split_url, without_session

Fields = tuple[tuple[str, str], ...]

_WWW = re.compile(r"^www[0-9]*\.")
# Names that never choose the content, whatever their value.
_IDLE_NAME = re.compile(
    r"_+|_*(?:cache[_-]?(?:bust(?:er)?|break(?:er)?)|no[_-]?cache|prevent[_-]?cache|bust(?:er)?)"
    r"|_+(?:cb|dc|r|rnd|t|ts)|utm_[a-z]+|fbclid|gclid|msclkid"
)
# Names that may also choose a topic or a video, so the value must look like a clock's or a die's.
_CLOCK_NAME = re.compile(r"_*(?:|t|ts|time|time_?stamp|stamp|now|cache|r|z|v|ver|version)")
_RANDOM_NAME = re.compile(r"_*(?:cb|rand|random|rnd|nonce)")
_CLOCK = re.compile(r"1[0-9]{9}(?:[0-9]{3})?(?:\.[0-9]+)?|2[0-9]{9}(?:[0-9]{3})?")
_ISO_CLOCK = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}Z")
_FRACTION = re.compile(r"0\.[0-9]{8,}")
_RANDOM = re.compile(r"[a-z.-]*+[0-9][0-9a-z.-]*+", re.I)
# A time under one of these names selects something, even if it is the present.
_SELECTING_NAME = re.compile(
    r".*(?:id|key|from|to|start|end|since|until|before|after|cursor|offset|min|max)", re.S
)
_FILE = re.compile(r".*\.(?:css|m?js|json|wasm|woff2?|[ot]tf|eot|svg|png|jpe?g|gif|webp|avif|ico)")
_VERSION_NAME = re.compile(r"v|ver|version|rev|build|hash|digest")
_HASH = re.compile(r"[0-9a-f]{6,}|v?[0-9]+(?:\.[0-9]+)+")
_CLOCK_SLACK = 600  # seconds between a script reading the clock and its request being captured


def place_of(url: str) -> tuple[str, ...]:
    """A URL up to its query, less its scheme, `www.`, a last slash, and how escapes are spelled."""
    _, host, port, rest = split_url(without_session(normalize(url) or url))
    steps = rest.partition("?")[0].removesuffix("/").split("/")
    return _WWW.sub("", host.rstrip(".")), port, *(unquote(step, "latin-1") for step in steps)


def query_of(url: str) -> Fields:
    """A URL's parameters by name, less session ids. One with no `=` is a value with no name."""
    return _form_fields(without_session(normalize(url) or url).partition("?")[2])


def same_resource(one: str, other: str) -> bool:
    """Whether two URLs are forms of one address. The case of a path or a query tells them apart."""
    return one == other or (place_of(one), query_of(one)) == (place_of(other), query_of(other))


def body_fields(body: bytes, content_type: str) -> Fields:
    """A request's body as named values, which are equal only if a server would read the same.

    So a multipart boundary, and the spacing and the order of keys in JSON, make no difference.
    """
    mime = media_type(content_type) or ""
    try:
        if mime.startswith("multipart/"):
            parts = multipart_fields(body, content_type)
            return _by_name((name, value.decode("latin-1")) for name, value in parts)
        if body.lstrip().startswith((b"{", b"[")):  # scripts send JSON under any type
            return _json_fields(json.loads(body))
    except (ValueError, RecursionError):
        pass
    if mime == "application/x-www-form-urlencoded":
        return _form_fields(body.decode("latin-1"))
    return (("=", body.decode("latin-1")),) if body else ()


def differ_only_by_noise(asked: Fields, held: Fields, url: str, captured: datetime) -> bool:
    """Whether a request differs from a captured one only by cache busters and readings of a clock.

    `url` is what both went to, and `captured` is the time of the one that is held.
    """
    is_file = _FILE.fullmatch(url.partition("?")[0].lower()) is not None
    # Whatever its name, a parameter that held the time of its own capture was the clock.
    clocks = {name for name, value in held if _was_clock(name, value, captured)}

    def meant(fields: Fields) -> list[tuple[str, str]]:
        return [
            (name, value)
            for name, value in fields
            if not _is_noise(name.lower(), value, is_file)
            and not (name in clocks and _CLOCK.fullmatch(value))
        ]

    return meant(asked) == meant(held)


def _is_noise(name: str, value: str, is_file: bool) -> bool:
    if _IDLE_NAME.fullmatch(name):
        return True
    if _RANDOM_NAME.fullmatch(name):
        return _RANDOM.fullmatch(value.strip('"')) is not None
    if is_file and (_VERSION_NAME.fullmatch(name) or (not name and _HASH.fullmatch(value))):
        return True
    shapes = (_CLOCK, _ISO_CLOCK, _FRACTION)
    return bool(_CLOCK_NAME.fullmatch(name)) and any(shape.fullmatch(value) for shape in shapes)


def _was_clock(name: str, value: str, captured: datetime) -> bool:
    if not _CLOCK.fullmatch(value) or _SELECTING_NAME.fullmatch(name.lower()):
        return False
    return abs(int(value[:10]) - captured.timestamp()) <= _CLOCK_SLACK


def _by_name(fields: Iterable[tuple[str, str]]) -> Fields:
    """The values of one name keep their order, which a server can see."""
    return tuple(sorted(fields, key=itemgetter(0)))


def _form_fields(text: str) -> Fields:
    fields = []
    for pair in filter(None, text.split("&")):
        name, value = pair.split("=", 1) if "=" in pair else ("", pair)
        fields.append((unquote_plus(name, "latin-1"), unquote_plus(value, "latin-1")))
    return _by_name(fields)


def _json_fields(document: object) -> Fields:
    """Only a member at the top can be noise. Deeper down, a time is likelier to be an argument."""
    if not isinstance(document, dict):
        return (("=", json.dumps(document, sort_keys=True)),)
    fields = []
    for name, value in document.items():
        is_reading = isinstance(value, str) and (_CLOCK.fullmatch(value) or _ISO_CLOCK.match(value))
        fields.append((name, value if is_reading else json.dumps(value, sort_keys=True)))
    return _by_name(fields) or (("=", "{}"),)
