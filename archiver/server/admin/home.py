"""The first page of the controls, the log of actions, and signing out."""

from starlette.responses import RedirectResponse, Response

from archiver.archive.crawls import crawled_collections
from archiver.server.admin.collections import summary_of
from archiver.server.admin.context import Call
from archiver.server.admin.progress import under_way

_MOST_ENTRIES = 200


def home(call: Call) -> Response:
    """With no collection yet, it only asks for an address."""
    names = sorted({*call.configuration.collections, *crawled_collections(call.archive.store)})
    return call.page(
        "home.html",
        collections=[summary_of(call, name) for name in names],
        under_way=under_way(call),
    )


def log(call: Call) -> Response:
    """The latest actions."""
    actions = call.admin.log
    return call.page("log.html", entries=actions.latest(_MOST_ENTRIES), file=str(actions.path))


def sign_out(call: Call) -> Response:
    """Ends this browser's session."""
    response = RedirectResponse("/admin", 303)
    call.admin.access.sign_out(call.request, response)
    call.log("done", "Signed out.")
    return response
