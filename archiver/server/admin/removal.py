"""Hides and erases captures, each after a preview.

What is erased must leave no trace, so its pattern goes in no log and in no job's arguments.
"""

import hashlib
import re
from collections.abc import Iterable

from starlette.responses import Response

from archiver.archive import blocks
from archiver.archive.blocks import Blocks, check_pattern, compile_pattern
from archiver.archive.copies import MOST_HIDDEN, visible_copies
from archiver.archive.erasures import Erasure, list_erasures
from archiver.capture import CAPTURE_TYPES, Capture
from archiver.errors import BudgetError, UsageError
from archiver.server.admin import exclusions
from archiver.server.admin.context import Call
from archiver.server.context import url_asked_for
from archiver.transfer.export import guard
from archiver.upkeep.erase.admin_traces import affected_exports
from archiver.upkeep.erase.job import OUT_OF_REACH, order
from archiver.upkeep.erase.plan import ErasurePlan, plan_erasure
from archiver.upkeep.erase.selection import check_collections, new_erasure, selected
from archiver.web.seeds import parse_seed

_FIELDS = ("address", "extent", "reason", "from", "to", "collection", "copies")
_MOST_LETTERS = 9000
_SHOWN = 50


def _fields(call: Call) -> dict[str, str]:
    return {name: call[name] for name in _FIELDS}


def meaning_of(pattern: str) -> str:
    """What a block's pattern covers, in words."""
    is_exact = pattern.startswith("^") and pattern.endswith("$")
    url = exclusions.text_in(pattern[1:-1]) if is_exact else None
    return url or compile_pattern(pattern)[1]


def _pattern(call: Call) -> str:
    """The pattern that `block` and `erase` would be given. Raises UsageError."""
    address, extent = call["address"], call["extent"]
    if not address:
        raise UsageError("Give an address.")
    if any(len(value) > _MOST_LETTERS for value in _fields(call).values()):
        raise UsageError(f"A field may have at most {_MOST_LETTERS:,} characters.")
    if extent == "pattern":
        pattern = address
    elif extent == "under":
        pattern = parse_seed(address)
    else:
        pattern = f"^{re.escape(url_asked_for(call.request, address))}$"
    check_pattern(pattern)
    return pattern


def removal(call: Call, error: str | None = None) -> Response:
    """The form, what is hidden, and the erasures."""
    store = call.archive.store
    job = next(iter(call.admin.jobs.listed("erase")), None)  # first: it writes the erasures
    return call.page(
        "removal.html",
        400 if error else 200,
        error=error,
        fields=_fields(call),
        blocks=[block for block in reversed(Blocks.load(store).entries) if not block.erasure],
        erasures=list_erasures(store)[::-1][:_SHOWN],
        job=job,
        meaning_of=meaning_of,
    )


def preview(call: Call) -> Response:
    """By POST, which keeps the address out of the browser's history and a proxy's log."""
    try:
        if call["action"] == "erase":
            return _erasure_page(call, _plan(call))
        return _hiding_page(call)
    except UsageError as error:
        return removal(call, str(error))


def _copies(call: Call, pattern: str) -> list[str]:
    block = Blocks([blocks.Block(pattern, hide=True, since="")])
    return [url for url in visible_copies(call.archive, pattern) if not block.hides(url)]


def _hiding_page(call: Call) -> Response:
    pattern = _pattern(call)
    if call["from"] or call["to"] or call["collection"]:
        raise UsageError(
            "Hiding covers every capture of an address. Only an erasure can be limited to a "
            "period or a collection."
        )
    rows = selected(call.archive, new_erasure(pattern))
    return call.page(
        "hide.html",
        fields=_fields(call),
        meaning=meaning_of(pattern),
        captures=sorted((r for r in rows if r.type in CAPTURE_TYPES), key=lambda r: r.url),
        copies=_copies(call, pattern),
        most_copies=MOST_HIDDEN,
        most=_SHOWN,
    )


def hide(call: Call) -> Response:
    """As `archiver block --hide`."""
    store, pattern = call.archive.store, _pattern(call)
    copies = _copies(call, pattern) if call["copies"] else []
    if len(copies) > MOST_HIDDEN:
        raise UsageError(f"At most {MOST_HIDDEN:,} copies can be hidden along with an address.")
    blocks.add_block(store, pattern, hide=True, note=call["reason"] or None)
    if copies:
        blocks.hide_copies(store, pattern, copies)
    also = f", and its copies ({len(copies):,})" if copies else ""
    return call.done(f"Hidden and blocked: {meaning_of(pattern)}{also}", "/admin/removal")


def lift(call: Call) -> Response:
    """As `archiver block --lift --copies`."""
    pattern = call.fields.get("pattern", "")
    blocks.lift_block(call.archive.store, pattern, with_copies=True)
    return call.done(f"No longer blocked: {meaning_of(pattern)}", "/admin/removal")


def _plan(call: Call) -> ErasurePlan:
    erasure = new_erasure(
        _pattern(call),
        start=call["from"] or None,
        end=call["to"] or None,
        collections=[call["collection"]] if call["collection"] else [],
        copies=bool(call["copies"]),
        reason=call["reason"] or None,
    )
    check_collections(call.archive, erasure.collections)
    return plan_erasure(call.archive, call.configuration.settings, erasure)


def _fingerprint(erasure: Erasure, rows: Iterable[Capture]) -> str:
    records = sorted(f"{row.record_id} {row.url} {row.time}" for row in rows)
    return hashlib.sha256(ascii([erasure.pattern, records]).encode()).hexdigest()


def _refusal(call: Call, plan: ErasurePlan) -> str | None:
    try:
        guard.check(call.archive.store, call.configuration.settings, plan.price)
    except BudgetError as error:
        return str(error)
    return None


def _erasure_page(call: Call, plan: ErasurePlan, error: str | None = None) -> Response:
    return call.page(
        "erase.html",
        400 if error else 200,
        error=error,
        fields=_fields(call),
        meaning=meaning_of(plan.erasure.pattern or ""),
        plan=plan,
        fingerprint=_fingerprint(plan.erasure, plan.rows),
        refusal=_refusal(call, plan),
        out_of_reach=OUT_OF_REACH,
        exports=[job.about["file"] for job in affected_exports(call.configuration.settings, plan)],
        most=_SHOWN,
    )


def erase(call: Call) -> Response:
    """Orders exactly what the preview showed, which hides it at once. A job does the rest."""
    plan, error = _plan(call), None
    if call["fingerprint"] != _fingerprint(plan.erasure, plan.rows):
        error = "The archive has changed since the preview, so nothing was erased. Look again."
    elif call["confirmation"].lower() != "erase":
        error = "Nothing was erased. To confirm, type the word “erase”."
    elif not plan.rows or plan.problems or _refusal(call, plan):
        error = "Nothing was erased."
    if error:
        call.log("refused", error)
        return _erasure_page(call, plan, error)
    erasure = order(call.archive, plan.erasure)
    _carry_on(call)
    text = f"Ordered the erasure {erasure.id}. Its captures are hidden from now on."
    note = "A later crawl can capture these addresses again. Hiding them too prevents that."
    return call.done(text, "/admin/removal", note)


def _carry_on(call: Call) -> None:
    call.start_job(["erase", "--resume"], {})


def resume(call: Call) -> Response:
    """As `archiver erase --resume`."""
    with call.admin.starting:
        if not any(job.is_running for job in call.admin.jobs.listed("erase")):
            _carry_on(call)
    return call.done("Carrying on with the erasures that are pending.", "/admin/removal")
