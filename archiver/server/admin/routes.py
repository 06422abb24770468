"""The one door to the controls. No handler is called before every check here has passed."""

from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from archiver.display import human_size
from archiver.errors import ArchiverError, BudgetError, MissingError, UsageError, sentence
from archiver.server.admin import (
    access,
    collections,
    crawls,
    exports,
    home,
    quality,
    removal,
    waiting,
    watch,
)
from archiver.server.admin.context import (
    MOST_FORM,
    MOST_UPLOAD,
    Admin,
    Call,
    Upload,
    action_of,
    client_of,
)
from archiver.server.context import notice, origin, page, static_file
from archiver.server.guard import OWN_POLICY

Handler = Callable[[Call], Response]

PAGES: dict[str, Handler] = {  # by GET. None of them changes anything
    "/admin": home.home,
    "/admin/log": home.log,
    "/admin/collection": collections.show,
    "/admin/collection/edit": collections.edit,
    "/admin/crawl": watch.watch,
    "/admin/quality": quality.report,
    "/admin/quality.csv": quality.spreadsheet,
    "/admin/exports": exports.exports,
    "/admin/export/price": exports.price,
    "/admin/export/file": exports.download,
    "/admin/removal": removal.removal,
    "/admin/wait": waiting.wait,
    "/admin/answer": waiting.answer,
}
ACTIONS: dict[str, Handler] = {  # by POST
    "/admin/sign-out": home.sign_out,
    "/admin/archive-now": collections.archive_now,
    "/admin/collection/save": collections.save,
    "/admin/collection/exclude": collections.exclude,
    "/admin/collection/remove": collections.remove,
    "/admin/crawl/start": crawls.start,
    "/admin/crawl/pause": crawls.pause,
    "/admin/crawl/resume": crawls.resume,
    "/admin/crawl/steer": crawls.steer,
    "/admin/crawl/exclude": crawls.exclude,
    "/admin/crawl/stop": crawls.stop,
    "/admin/crawl/patch": crawls.patch,
    "/admin/export/start": exports.start,
    "/admin/export/again": exports.again,
    "/admin/export/cancel": exports.cancel,
    "/admin/export/delete": exports.delete,
    "/admin/removal/preview": removal.preview,
    "/admin/removal/hide": removal.hide,
    "/admin/removal/lift": removal.lift,
    "/admin/removal/erase": removal.erase,
    "/admin/removal/resume": removal.resume,
}
_SLOW = (exports.price, removal.preview, removal.hide, removal.erase)
_SIGN_IN, _WITH_UPLOAD = "/admin/sign-in", "/admin/collection/save"
_MOST_SIGN_IN, _MOST_FIELDS = 4096, 100
_STATUSES = {MissingError: 404, UsageError: 400, BudgetError: 400}
_HEADERS = {
    "Content-Security-Policy": f"{OWN_POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    # With `no-referrer`, a browser would send a form with `Origin: null`.
    "Referrer-Policy": "strict-origin",
}


class _RefusedError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def routes() -> list[Route]:
    """For an application whose `state.admin` is set."""
    return [
        Route("/admin/static/{name}", _static),
        *(Route(path, _door) for path in PAGES),
        *(Route(path, _door, methods=["POST"]) for path in (*ACTIONS, _SIGN_IN)),
    ]


def _static(request: Request) -> Response:
    return static_file("archiver.server.admin", request.path_params["name"])


async def _door(request: Request) -> Response:
    admin: Admin = request.app.state.admin
    try:
        if access.is_at_replay_domain(request):
            raise _RefusedError(
                403,
                "The controls are not offered at this host name, which archived pages share. "
                "Use the address that the server printed.",
            )
        if access.is_embedded_elsewhere(request):
            raise _RefusedError(403, "The controls cannot be part of another page.")
        response = await (_post if request.method == "POST" else _get)(request, admin)
    except _RefusedError as error:
        if request.method == "POST":
            admin.log.add_stranger(client_of(request), action_of(request), str(error))
        response = notice(request, error.status, "That was refused", str(error))
    response.headers.update(_HEADERS)
    return response


async def _get(request: Request, admin: Admin) -> Response:
    if request.url.path == "/admin" and "token" in request.query_params:
        return _sign_in(request, admin, request.query_params["token"])
    session = admin.access.session_of(request)
    if session is None:
        return _ask_for_token(request, None)
    call = Call(request, admin, session, _checked(dict(request.query_params)))
    return await _run(PAGES[request.url.path], call)


async def _post(request: Request, admin: Admin) -> Response:
    path = request.url.path
    if not access.is_from_own_page(request):
        raise _RefusedError(
            403,
            f"The form was not sent by a page of {origin(request)}. A proxy in front of this "
            "server must pass on the headers Host and X-Forwarded-Proto.",
        )
    if path == _SIGN_IN:
        fields, _ = await _form(request, _MOST_SIGN_IN, 0)
        return _sign_in(request, admin, fields.get("token", ""))
    session = admin.access.session_of(request)
    if session is None:
        admin.log.add_stranger(client_of(request), action_of(request), "Not signed in.")
        return _ask_for_token(request, "You are not signed in, so nothing was changed.")
    fields, upload = await _form(request, MOST_FORM, MOST_UPLOAD if path == _WITH_UPLOAD else 0)
    if not session.issued(fields.pop("csrf", "")):
        raise _RefusedError(403, "The form is out of date. Go back, reload it, and try again.")
    call = Call(request, admin, session, fields, upload)
    return await _run(ACTIONS[path], call)


async def _form(request: Request, most: int, upload: int) -> tuple[dict[str, str], Upload | None]:
    """The fields, and a file of at most `upload` bytes. The length is judged before any is read."""
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise _RefusedError(411, "A form must state its length.")
    too_large = f"A form may have at most {human_size(most)}"
    too_large += f", and a file {human_size(upload)}." if upload else "."
    if len(length) > 18 or int(length) > most + upload:
        raise _RefusedError(413, too_large)
    fields, found = {}, None
    try:
        async with request.form(
            max_files=1 if upload else 0, max_fields=_MOST_FIELDS, max_part_size=most
        ) as form:
            for name, value in form.multi_items():
                if isinstance(value, str):
                    fields[name] = value
                elif value.filename:
                    found = Upload(value.filename[:100], await value.read())
    except HTTPException as error:
        raise _RefusedError(400, f"The form cannot be read: {error.detail}") from None
    except (ClientDisconnect, ValueError):
        raise _RefusedError(400, "The form did not arrive whole.") from None
    if sum(map(len, fields.values())) > most or (found and len(found.data) > upload):
        raise _RefusedError(413, too_large)
    return _checked(fields), found


def _checked(fields: dict[str, str]) -> dict[str, str]:
    if any("\0" in value for value in fields.values()):
        raise _RefusedError(400, "A field holds a null character.")
    return fields


async def _run(handler: Handler, call: Call) -> Response:
    work = run_in_threadpool(_handle, handler, call)
    return await (waiting.answer_soon(call, work) if handler in _SLOW else work)


def _handle(handler: Handler, call: Call) -> Response:
    is_action = call.request.method == "POST"
    try:
        if is_action:
            call.admin.log.check()
        return handler(call)
    except (ArchiverError, OSError) as error:
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
        if is_action:
            with suppress(OSError):  # the log itself may be the trouble
                call.log("refused", sentence(error))
        return call.page("problem.html", status, error=sentence(error), is_action=is_action)


def _ask_for_token(request: Request, error: str | None) -> Response:
    is_linked = request.headers.get("sec-fetch-site") == "cross-site"
    return page(request, "admin/sign_in.html", 403, error=error, is_linked=is_linked)


def _sign_in(request: Request, admin: Admin, token: str) -> Response:
    if not admin.access.is_token(token):
        admin.log.add_stranger(client_of(request), "sign-in", "A wrong token was given.")
        return _ask_for_token(request, "That is not the token. A restart may have changed it.")
    response = RedirectResponse("/admin", 303)  # which takes the token out of the address bar
    session = admin.access.sign_in(request, response)
    admin.log.add(client_of(request), session.label, "sign-in", "done", "Signed in.")
    return response
