"""Answers at once where the real answer takes a look through the whole archive.

The work goes on, and the browser is sent to a page that waits for it. That page's address has only
a random id, so what was typed in a form stays out of the browser's history.
"""

import asyncio
import secrets
from collections.abc import Awaitable

from starlette.responses import RedirectResponse, Response

from archiver.errors import MissingError
from archiver.server.admin.context import Call
from archiver.server.context import link, page

PATIENCE = 0.3
_KEPT_SECONDS = 300  # an answer may list addresses that are erased next


async def answer_soon(call: Call, work: Awaitable[Response]) -> Response:
    """The work's answer if it is quick, and otherwise a redirect to the waiting page."""
    task = asyncio.ensure_future(work)
    await asyncio.wait([task], timeout=PATIENCE)
    if task.done():
        return task.result()
    answers, name, loop = call.session.answers, secrets.token_urlsafe(9), task.get_loop()
    answers[name] = task
    task.add_done_callback(lambda _: loop.call_later(_KEPT_SECONDS, answers.pop, name))
    return RedirectResponse(link("/admin/wait", id=name), 303)


def _answer(call: Call) -> asyncio.Future[Response]:
    found = call.session.answers.get(call["id"])
    if found is None:
        raise MissingError("This page is no longer kept. The log says whether anything was done.")
    return found


def wait(call: Call) -> Response:
    """It leads on once the work is done."""
    if _answer(call).done():
        return RedirectResponse(link("/admin/answer", id=call["id"]), 303)
    # Not `call.page`, which would use up the message that the work leaves for the page after this.
    return page(call.request, "admin/waiting.html", id=call["id"], csrf=call.session.csrf)


def answer(call: Call) -> Response:
    """What the first request would have got, had it waited."""
    found = _answer(call)
    return found.result() if found.done() else wait(call)
