"""The segments that a DASH manifest names (ISO/IEC 23009-1), for every representation.

A period, an adaptation set and a representation each inherit from the element around them.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from xml.etree.ElementTree import Element, ParseError, fromstring

from archiver.reasons import Reason
from archiver.web.found import Document
from archiver.web.limits import MAX_URL_LENGTH
from archiver.web.urls import normalize

_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]++|#x[0-9a-fA-F]++);)")
_NUMBER = re.compile(r"\s*+-?[0-9]{1,20}\s*+")
_DURATION = re.compile(
    r"P(?:0+Y)?(?:0+M)?(?:([0-9]{1,9})D)?"
    r"(?:T(?:([0-9]{1,9})H)?(?:([0-9]{1,9})M)?(?:([0-9]{1,12}(?:\.[0-9]{1,20})?)S)?)?"
)
_PLACEHOLDER = re.compile(r"\$(RepresentationID|Number|Bandwidth|Time|)(?:%0?([0-9]{0,2})[diu])?\$")
_FILE_ATTRIBUTES = ("sourceURL", "media", "index")
_TEMPLATE = (
    *("media", "initialization", "startNumber", "endNumber"),
    *("duration", "timescale", "presentationTimeOffset"),
)
_LONGEST_ID = 256


@dataclass(frozen=True)
class _Inherited:
    """What an element and those around it have said about their segments."""

    base: str
    template: dict[str, str] = field(default_factory=dict)  # a SegmentTemplate's attributes
    timeline: list[Element] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # named one by one, as in a SegmentList


def read_manifest(text: str, document: Document) -> None:
    """Adds the segments as embeds. Of a live stream, it finds only those that are listed."""
    try:
        # Escaping also disarms entities, which could expand without bound.
        root = fromstring(_BARE_AMPERSAND.sub("&amp;", text.lstrip()))
    except (ParseError, ValueError):
        document.note(Reason.UNDECODABLE)
        return
    document.add_each(document.embeds, _urls(root, document.base))


def _urls(root: Element, url: str) -> Iterator[str]:
    top = _inherit(_Inherited(url), root)
    for period, seconds in _periods(root):
        of_period = _inherit(top, period)
        for group in period.findall("{*}AdaptationSet"):
            of_group = _inherit(of_period, group)
            for representation in group.findall("{*}Representation"):
                own = _inherit(of_group, representation)
                for href in _files(own, representation, seconds):
                    yield normalize(href, own.base) or href


def _inherit(outer: _Inherited, element: Element) -> _Inherited:
    inner = outer
    # Several of these are mirrors of one another.
    if base := (element.findtext("{*}BaseURL") or "").strip():
        resolved = normalize(base, outer.base) or outer.base
        inner = replace(inner, base=resolved[: MAX_URL_LENGTH + 1])
    if (template := element.find("{*}SegmentTemplate")) is not None:
        timeline = template.findall("{*}SegmentTimeline/{*}S") or outer.timeline
        said = {name: template.attrib[name] for name in _TEMPLATE if name in template.attrib}
        inner = replace(inner, template=outer.template | said, timeline=timeline)
    files = [
        href
        for holder in ("SegmentBase", "SegmentList", "SegmentTemplate")
        for child in element.findall(f"{{*}}{holder}/*")
        for name in _FILE_ATTRIBUTES
        if (href := child.get(name))
    ]
    return replace(inner, files=[*dict.fromkeys(files)]) if files else inner


def _periods(root: Element) -> Iterator[tuple[Element, Fraction | None]]:
    """Each period with its length in seconds, if that is known."""
    periods = root.findall("{*}Period")
    ends = [*(period.get("start") for period in periods[1:]), root.get("mediaPresentationDuration")]
    start = Fraction(0)
    for period, written_end in zip(periods, ends, strict=False):
        start = _seconds(period.get("start")) or start
        length, end = _seconds(period.get("duration")), _seconds(written_end)
        if length is None and end is not None:
            length = end - start
        yield period, length
        start += length or 0


def _files(own: _Inherited, representation: Element, seconds: Fraction | None) -> Iterator[str]:
    values = {
        "": "$",
        "RepresentationID": representation.get("id", "")[:_LONGEST_ID],
        "Bandwidth": str(_number(representation.get("bandwidth"), 0)),
    }
    if start := own.template.get("initialization"):
        yield _filled(start, values)
    yield from own.files
    media = own.template.get("media")
    if not media:
        if not own.base.endswith("/"):  # one file, which a player reads in ranges
            yield own.base
        return
    first = _number(own.template.get("startNumber"), 1)
    last = _number(own.template.get("endNumber"), -1)
    for number, time in enumerate(_times(own, seconds), first):
        if 0 <= last < number:
            return
        yield _filled(media, values | {"Number": str(number), "Time": str(time)})


def _times(own: _Inherited, seconds: Fraction | None) -> Iterator[int]:
    """When each segment starts, in the template's own units."""
    time = _number(own.template.get("presentationTimeOffset"), 0)
    scale = _number(own.template.get("timescale"), 1)
    end = time + math.ceil((seconds or 0) * scale)
    if not own.timeline:
        step = _number(own.template.get("duration"), 0)
        yield from range(time, end, step) if step > 0 else [time]
        return
    time = 0
    for at, entry in enumerate(own.timeline, 1):
        time, step = _number(entry.get("t"), time), max(_number(entry.get("d"), 1), 1)
        count = _number(entry.get("r"), 0) + 1
        if count <= 0:  # it repeats until the next entry, or to the period's end
            until = _number(own.timeline[at].get("t"), end) if at < len(own.timeline) else end
            count = max(math.ceil(Fraction(until - time, step)), 1)
        yield from range(time, time + count * step, step)
        time += count * step


def _filled(template: str, values: dict[str, str]) -> str:
    def value(placeholder: re.Match[str]) -> str:
        return values.get(placeholder[1], placeholder[0]).zfill(int(placeholder[2] or 0))

    return _PLACEHOLDER.sub(value, template[: MAX_URL_LENGTH + 1])


def _number(text: str | None, default: int) -> int:
    return int(text) if text and _NUMBER.fullmatch(text) else default


def _seconds(duration: str | None) -> Fraction | None:
    """For a duration such as `PT1M30.5S`."""
    match = _DURATION.fullmatch((duration or "").strip())
    if match is None:
        return None
    days, hours, minutes, seconds = map(Fraction, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
