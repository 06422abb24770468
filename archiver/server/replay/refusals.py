"""The pages that say why a capture is not shown."""

from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.payloads import ColdCaptureError
from archiver.reasons import sentence_for
from archiver.server.context import notice, page, shared
from archiver.transfer.export.command import export_command, query_of
from archiver.web.urls import domain_of


def hidden(request: Request) -> Response:
    """451, with no word of the block or of what it hides."""
    return notice(request, 451, "Withheld", "The archive's keepers have withheld this address.")


def not_captured(request: Request, url: str) -> Response:
    """404, with the reason from the crawl log if there is one."""
    own, reason = shared(request), None
    # The log is not indexed, and a page can lack hundreds of images that nobody would read about.
    for_a_person = "text/html" in request.headers.get("accept", "")
    if for_a_person and (last := own.archive.log.last_of(url, own.reader.published.names)):
        reason = next(own.reader.visible_entries([last]), None)
    why = reason and sentence_for(reason.reason)
    return page(request, "missing.html", 404, url=url, domain=domain_of(url), entry=reason, why=why)


def cold(request: Request, error: ColdCaptureError) -> Response:
    """503, with the command that restores the capture and, on a page, its price."""
    from archiver.transfer.export.plan import make_plan

    own, capture = shared(request), error.capture
    plan = None
    if request.headers.get("sec-fetch-dest", "document") in ("document", "iframe", "frame"):
        plan = make_plan(own.archive, own.settings, query_of(capture))
    command = export_command(own.archive.store.location, capture)
    return page(request, "cold.html", 503, capture=capture, plan=plan, command=command)
