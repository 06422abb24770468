"""Exports: the form, the price, and the files that the jobs have written."""

from dataclasses import replace
from pathlib import Path

from starlette.responses import FileResponse, Response

from archiver.archive.crawls import crawled_collections
from archiver.config import values
from archiver.config.settings import Settings
from archiver.errors import BudgetError, MissingError, UsageError
from archiver.server.admin.context import Call
from archiver.server.admin.export_form import FIELDS, FORMAT_NAMES, ExportForm
from archiver.store.prices import dollars
from archiver.transfer.export import guard
from archiver.upkeep.jobs import Job

_MOST_RUNNING = 8
_LEEWAY = 1.1  # a crawl may add captures between the price and the export


def _form(call: Call) -> ExportForm:
    usual = {"format": ".wacz", "tier": call.configuration.settings.tier}
    return ExportForm({name: call[name] or usual.get(name, "") for name in FIELDS})


def _settings(call: Call, form: ExportForm) -> Settings:
    form.check()
    return replace(call.configuration.settings, tier=form.tier)


def file_of(job: Job) -> Path | None:
    """What an export has written, once it is whole."""
    path = job.folder / job.about["file"]
    return path if job.exit_code == 0 and path.exists() else None


def exports(call: Call, error: str | None = None) -> Response:
    """The form, which a link can fill in, and the earlier exports."""
    form = _form(call)
    names = crawled_collections(call.archive.store)
    names |= {*call.configuration.collections, call["collection"]}
    return call.page(
        "exports.html",
        400 if error else 200,
        error=error,
        fields=form.fields,
        formats=FORMAT_NAMES,
        collections=[(name, name) for name in sorted(names - {""})],
        is_billed=call.archive.store.billed,
        jobs=call.admin.jobs.listed("export"),
        file_of=file_of,
    )


def price(call: Call) -> Response:
    """What the export would hold and cost, and whether the budget allows it."""
    form, refusal = _form(call), None
    try:
        settings = _settings(call, form)
        plan = form.plan(call.archive, settings)
    except UsageError as error:
        return exports(call, str(error))
    try:
        guard.check(call.archive.store, settings, plan)
    except BudgetError as error:
        refusal = str(error)
    return call.page(
        "export_price.html",
        form=form,
        format=FORMAT_NAMES[form.fields["format"]][0],
        plan=plan,
        settings=settings,
        refusal=refusal,
    )


def _check_room(call: Call) -> None:
    if sum(job.is_running for job in call.admin.jobs.listed("export")) >= _MOST_RUNNING:
        raise UsageError(f"{_MOST_RUNNING} exports are under way. Wait for one, or cancel it.")


def start(call: Call) -> Response:
    """The job tests the budget itself. The price that was shown can only lower its limit."""
    form = _form(call)
    settings = _settings(call, form)
    try:
        shown = values.number(call["price"])
    except ValueError:
        raise UsageError("An export is started from the page that shows its price.") from None
    limit = min(settings.max_cost, shown * _LEEWAY + 0.01)
    with call.admin.starting:
        running = [job for job in call.admin.jobs.listed("export") if job.is_running]
        about = {"title": form.title, "file": form.file_name, **form.place}
        if any(about.items() <= job.about.items() for job in running):
            return call.done(f"The export of {form.title} is under way already.", "/admin/exports")
        _check_room(call)
        folder = call.admin.jobs.new_folder()
        arguments = ["export", "--json", "--wait", f"--max-cost={limit!r}"]
        arguments += [f"--output={folder / form.file_name}", *form.arguments()]
        is_cold = "yes" if call["is_cold"] else ""
        call.start_job(arguments, about | {"is_cold": is_cold}, folder)
    cost = f", for {dollars(shown)}" if shown >= 0.01 else ""
    return call.done(f"Started the export of {form.title}{cost}.", "/admin/exports")


def _job(call: Call) -> Job:
    return call.admin.jobs.get("export", call["job"])


def again(call: Call) -> Response:
    """Takes up an export that was cut off. Its restores are not paid for twice."""
    with call.admin.starting:
        job = _job(call)
        if job.is_running or file_of(job):
            raise UsageError("This export is under way, or done.")
        _check_room(call)
        # Today's budget holds, if the operator has lowered it since.
        budget, flag = call.configuration.settings.max_cost, "--max-cost="
        at = next(n for n, word in enumerate(job.arguments) if word.startswith(flag))
        arguments = [*job.arguments]
        arguments[at] = f"{flag}{min(budget, float(arguments[at].removeprefix(flag)))!r}"
        call.start_job(arguments, job.about, job.folder)
    return call.done(f"Took up the export of {job.about['title']} again.", "/admin/exports")


def cancel(call: Call) -> Response:
    """A restore that was asked for cannot be taken back."""
    job = _job(call)
    job.cancel()
    return call.done(f"Cancelled the export of {job.about['title']}.", "/admin/exports")


def delete(call: Call) -> Response:
    """Deletes the exported file. The archive is not touched."""
    with call.admin.starting:
        job = _job(call)
        if job.is_running:
            raise UsageError("This export is under way. Cancel it first.")
        call.admin.jobs.remove(job)
    return call.done(f"Deleted the export of {job.about['title']}.", "/admin/exports")


def download(call: Call) -> Response:
    """The file, always as an attachment."""
    job = _job(call)
    path = file_of(job)
    if path is None:
        raise MissingError("This export has no file.")
    call.log("done", f"Downloaded the export of {job.about['title']}.")
    return FileResponse(path, filename=path.name, media_type="application/octet-stream")
