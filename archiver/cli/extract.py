from typing import TYPE_CHECKING, Annotated, Any

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.display import human_size, plural
from archiver.errors import ColdError

if TYPE_CHECKING:
    from archiver.search.extraction.outcome import Extracted
    from archiver.transfer.export.plan import ExportPlan

Text = str | None


def _pay(context: Context, plan: "ExportPlan", outcome: "Extracted") -> "Extracted":
    """Asks for the restores, and reads what needs only a fee. Raises BudgetError."""
    from archiver.archive import ledger
    from archiver.search.extract import extract
    from archiver.store.prices import dollars
    from archiver.transfer.export.guard import approve, reading_claim
    from archiver.transfer.export.restore import request_restores

    archive = context.archive()
    request_restores(archive.store, approve(archive.store, context.settings, plan))
    if plan.restores:
        size, objects = human_size(plan.bytes_restored), plural(len(plan.restores), "object")
        note(f"Asked to restore {size} in {objects}, for {dollars(plan.cost_usd)}.")
    paid = {info.key for info in outcome.cold_objects.wanted() if info.readable}
    if not paid:
        return outcome
    ledger.mark_spent(archive.store, [reading_claim(plan)])
    after = extract(archive, context.settings, paid=paid)
    after.extracted += outcome.extracted
    after.updated += outcome.updated
    return after


def _report(
    context: Context, outcome: "Extracted", plan: "ExportPlan | None", restore: bool
) -> None:
    from archiver.store.prices import dollars

    result: dict[str, Any] = {"extracted": outcome.extracted}
    result |= {"cold": len(outcome.cold), "damaged": len(outcome.damaged)}
    result |= {name: getattr(outcome, name) for name in ("updated", "outdated", "incomplete")}
    line = outcome.summary()
    if plan:
        result |= {"objects_to_restore": len(plan.restores), "cost_usd": plan.cost_usd}
        if not restore and (count := plan.objects - len(plan.pending)):
            verb, objects = "restore" if plan.restores else "read", plural(count, "cold object")
            line += f" With --restore it would {verb} {objects}, for {dollars(plan.cost_usd)}."
    for cause in sorted(set(outcome.damaged.values()))[:10]:
        note(cause)
    if context.settings.json:
        say_json(result)
    else:
        say(line)


def command(
    context: Context,
    processes: Annotated[Text, option("Local processes to use.", "N")] = None,
    dask: Annotated[Text, option("Run on this Dask scheduler.", "ADDRESS")] = None,
    restore: Annotated[bool, option("Restore what is cold and needed.", None, "--restore")] = False,
    tier: Annotated[Text, option("Bulk (the default) or Standard.", "NAME")] = None,
    max_cost: Annotated[Text, option("The most for these restores (5).", "USD")] = None,
    max_objects: Annotated[Text, option("The most objects to restore (1000).", "N")] = None,
    max_restore: Annotated[Text, option("The most bytes to restore (500GB).", "SIZE")] = None,
    max_monthly_cost: Annotated[Text, option("The most for this month (100).", "USD")] = None,
) -> int:
    """It writes the text, links and opt-outs of what is new. Only with --restore does it start a
    restore: it then exits 3 over a limit, and 4 while restores are under way."""
    from archiver.search.extract import extract

    archive, settings = context.archive(), context.settings
    outcome, plan = extract(archive, settings), None
    if outcome.cold_objects.wanted():
        from archiver.transfer.export.for_extract import plan_restores

        plan = plan_restores(archive, settings, outcome.cold_objects)
    try:
        if plan and restore:
            outcome = _pay(context, plan, outcome)
    finally:  # what was done is told even if the budget refuses the rest
        _report(context, outcome, plan, restore)
    if plan and restore and (waiting := len(plan.restores) + len(plan.pending)):
        raise ColdError(
            f"Waiting for the restore of {plural(waiting, 'object')}, which takes up to "
            f"{plan.hours:g} hours: run `archiver extract` again then. Restored copies last "
            f"{plural(plan.days, 'day')}."
        )
    return 1 if outcome.damaged else 0
