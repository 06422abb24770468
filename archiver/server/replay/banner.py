"""The bar that tells a reader which capture this is, inside a page or above a frame."""

from dataclasses import dataclass
from datetime import datetime
from http.client import responses
from typing import NamedTuple

from archiver.archive.choice import is_good, lost_since
from archiver.archive.matching import Match
from archiver.capture import Capture
from archiver.server.context import replay_path, templates
from archiver.server.dashboard.labels import loss
from archiver.times import timestamp


class Step(NamedTuple):
    """Another capture that the banner leads to."""

    time: datetime
    path: str


@dataclass(frozen=True)
class Banner:
    """All that a banner shows. `banner_of` fills in what the archive knows."""

    url: str
    time: datetime
    number: int = 1  # among the captures of the URL
    total: int = 1  # 0 if the frame shows no capture
    earlier: Step | None = None
    later: Step | None = None
    inexact: str | None = None  # a sentence
    error: str | None = None  # such as `503 Service Unavailable`
    last_good: Step | None = None
    gone_since: datetime | None = None  # when its site was first found not to have it any more
    truncated: bool = False
    answers_form: bool = False
    forwards_to: str | None = None  # the path to which a meta refresh would lead
    scripts_off: bool = False  # the page has scripts, and they do not run
    switch: tuple[str, str] | None = None  # the words and the address of a link that changes that


def banner_of(match: Match) -> Banner:
    """The banner of a match. Its steps lead to `/web/`, each at the time of its own capture."""
    capture = match.capture
    # An address names a second, so that is the smallest step.
    by_second = {timestamp(other.time): other for other in match.versions}
    order = [*by_second.values()]
    at = [*by_second].index(timestamp(capture.time))
    status = capture.status or 0
    lost = lost_since(match.versions) if is_good(capture) else None
    return Banner(
        url=capture.url,
        time=capture.time,
        number=at + 1,
        total=len(order),
        earlier=_step(order[at - 1] if at else None),
        later=_step(order[at + 1] if at + 1 < len(order) else None),
        inexact=match.inexact.value if match.inexact else None,
        error=f"{status} {responses.get(status, '')}".strip() if status >= 400 else None,
        last_good=_step(match.last_good),
        gone_since=lost.time if lost and loss(lost) == "gone" else None,
        truncated=bool(capture.truncated),
    )


def _step(capture: Capture | None) -> Step | None:
    return Step(capture.time, replay_path(capture)) if capture else None


def render_banner(banner: Banner, *, in_flow: bool = False) -> str:
    """One `archiver-banner` element, in ASCII, so that it fits into a page of any encoding.

    It needs no script, and no style but its own. It floats at the foot of the window or, with
    `in_flow`, takes the height that it needs where it stands, and none once it is closed.
    """
    html = templates().get_template("banner.html").render(banner=banner, in_flow=in_flow)
    return html.encode("ascii", "xmlcharrefreplace").decode()
