"""Removes what the controls of `serve --admin` keep in the work folder about erased captures."""

from archiver.config.settings import Settings
from archiver.upkeep.action_log import ActionLog
from archiver.upkeep.erase.plan import ErasurePlan
from archiver.upkeep.jobs import Job, Jobs


def admin_files(settings: Settings) -> tuple[Jobs, ActionLog]:
    """Neither exists until a server has been started with `--admin`."""
    folder = settings.work_folder / "admin"
    return Jobs(folder / "jobs"), ActionLog(folder / "actions.jsonl")


def affected_exports(settings: Settings, plan: ErasurePlan) -> list[Job]:
    """All that may hold an erased capture, which is any but those of other sites or collections."""
    if plan.erasure.retention:
        return []
    # The export of a revisit brings its original along.
    rows = [*plan.rows, *(change.row for change in plan.changes.values())]
    places = {(d, c) for row in rows for d in (row.domain, "") for c in (row.collection, "")}
    jobs = admin_files(settings)[0].listed("export")
    return [j for j in jobs if (j.about.get("domain", ""), j.about.get("collection", "")) in places]


def remove_admin_traces(settings: Settings, plan: ErasurePlan) -> None:
    """For when the catalog still has the erased rows, so that a second try finds the same."""
    jobs, log = admin_files(settings)
    exports = affected_exports(settings, plan)
    for job in exports:
        job.cancel()
        job.wait()
        jobs.remove(job)
    for job in jobs.listed("crawl", "patch", "stop"):  # their warnings name addresses
        if not job.is_running:
            jobs.remove(job)
    if log.path.exists():
        log.drop_typed_text(f"The details went with the erasure {plan.erasure.id}.")
        if exports:
            text = f"The erasure {plan.erasure.id} deleted exports ({len(exports):,})."
            log.add("", None, "removal/erase", "done", text)
