from typing import TYPE_CHECKING, Annotated, Any

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.display import human_size, plural
from archiver.errors import ColdError

if TYPE_CHECKING:
    from archiver.transfer.export.plan import ExportPlan

Text = str | None


def _restore(context: Context, plan: "ExportPlan") -> None:
    """Raises BudgetError, or ColdError once the restores are under way."""
    from archiver.store.prices import dollars
    from archiver.transfer.export.guard import approve
    from archiver.transfer.export.restore import request_restores

    store = context.archive().store
    request_restores(store, approve(store, context.settings, plan))
    if plan.restores:
        size, objects = human_size(plan.bytes_restored), plural(len(plan.restores), "object")
        note(f"Asked to restore {size} in {objects}, for {dollars(plan.cost_usd)}.")
    raise ColdError(
        f"Waiting for the restore of {plural(plan.objects, 'object')}, which takes up to "
        f"{plan.hours:g} hours: run `archiver extract` again then. Restored copies last "
        f"{plural(plan.days, 'day')}."
    )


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
    result: dict[str, Any] = {"extracted": outcome.extracted}
    result |= {"cold": len(outcome.cold), "damaged": len(outcome.damaged)}
    result |= {name: getattr(outcome, name) for name in ("updated", "outdated", "incomplete")}
    line = outcome.summary()
    if outcome.cold_objects.wanted():
        from archiver.store.prices import dollars
        from archiver.transfer.export.for_extract import plan_restores

        plan = plan_restores(archive, settings, outcome.cold_objects)
        result |= {"objects_to_restore": len(plan.restores), "cost_usd": plan.cost_usd}
        if plan.restores and not restore:
            objects = plural(len(plan.restores), "cold object")
            line += f" With --restore it would restore {objects}, for {dollars(plan.cost_usd)}."
    for cause in sorted(set(outcome.damaged.values()))[:10]:
        note(cause)
    if settings.json:
        say_json(result)
    else:
        say(line)
    if plan and restore:
        _restore(context, plan)
    return 1 if outcome.damaged else 0
