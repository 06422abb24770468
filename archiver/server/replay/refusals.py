"""The pages that say why a capture is not shown."""

from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.payloads import ColdCaptureError
from archiver.server.context import notice, page, shared
from archiver.server.dashboard.whereabouts import Whereabouts, whereabouts
from archiver.transfer.export.command import export_command, query_of
from archiver.web.urls import domain_of


def hidden(request: Request) -> Response:
    """451, with no word of the block or of what it hides."""
    return notice(request, 451, "Withheld", "The archive's keepers have withheld this address.")


def not_captured(request: Request, url: str) -> Response:
    """404, with the reason from the crawl log if there is one."""
    own, domain, known, holdings = shared(request), domain_of(url), Whereabouts(), None
    # The log is not indexed, and a page can lack hundreds of images that nobody would read about.
    if "text/html" in request.headers.get("accept", "") or request.url.path == "/url":
        known, holdings = whereabouts(own, url), own.listings().holdings(0.1)
    has_site = domain in holdings.sites if holdings else None
    return page(
        request, "missing.html", 404, url=url, domain=domain, has_site=has_site, known=known
    )


def cold(request: Request, error: ColdCaptureError) -> Response:
    """503, with the command that restores the capture and, on a page, its price."""
    from archiver.transfer.export.plan import make_plan

    own, capture = shared(request), error.capture
    plan = None
    if request.headers.get("sec-fetch-dest", "document") in ("document", "iframe", "frame"):
        plan = make_plan(own.archive, own.settings, query_of(capture))
    command = export_command(own.archive.store.location, capture)
    return page(request, "cold.html", 503, capture=capture, plan=plan, command=command)
