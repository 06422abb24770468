"""What an archived origin answers in place of a capture."""

from markupsafe import Markup
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from archiver.errors import ColdError, HiddenError, MissingError, UsageError
from archiver.server.context import templates
from archiver.server.origins import scripts
from archiver.server.origins.asked import Asked

# The link leads to the dashboard's page for the address, which can say more.
_REFUSALS = {
    HiddenError: (451, "Withheld", ""),
    ColdError: (503, "This capture is in cold storage", "See how to restore it, and the price"),
    MissingError: (404, "Not in the archive", "See why, and what else there is from this site"),
    UsageError: (400, "That cannot be looked up", ""),
    Exception: (500, "The archive could not be read", "See why"),
}


def refusal(asked: Asked, error: Exception) -> Response:
    """Says why there is no capture to give, with the status that `/web/` has for it."""
    status, heading, more = next(v for kind, v in _REFUSALS.items() if isinstance(error, kind))
    if asked.for_frame and not asked.pdf:
        return _page(asked, status, heading, more, refused="")
    return PlainTextResponse(f"{heading}.\n", status, asked.cors())


def for_pdf(asked: Asked) -> Response:
    """A page over which `static/pdfs.js` has the file laid."""
    return _page(asked, 200, "A PDF file", "Open it in a new tab", pdf="")


def _page(asked: Asked, status: int, heading: str, more: str, **data: str) -> Response:
    if asked.sends_form:
        data["form"] = "exact"
    script = Markup(scripts.tag(asked.wildcard, asked.site, **data))
    template = templates().get_template("in_frame.html")
    form = asked.sends_form and status == 404
    html = template.render(heading=heading, url=asked.url, more=more, form=form, script=script)
    return HTMLResponse(html, status, {"Vary": "sec-fetch-dest, accept"})
