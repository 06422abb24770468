from pathlib import Path
from typing import Annotated, Any

from archiver.catalog.filters import build_query
from archiver.cli import filters
from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.config.values import positive, size
from archiver.display import human_size, plural
from archiver.errors import BudgetError, ColdError, UsageError
from archiver.store.prices import dollars
from archiver.transfer.dataset.filters import build_filters
from archiver.transfer.export import guard
from archiver.transfer.export.formats import FORMATS, format_of
from archiver.transfer.export.job import export
from archiver.transfer.export.plan import ExportPlan, make_plan

Text = str | None


def _cost(plan: ExportPlan) -> str:
    cost = plan.cost
    if not cost.total:
        return dollars(cost.total)
    early = f", early deletion {dollars(cost.early_deletion)}" if cost.early_deletion else ""
    return (
        f"{dollars(cost.total)} (retrieval {dollars(cost.retrieval)}, requests "
        f"{dollars(cost.requests)}, temporary copy {dollars(cost.temporary_copy)}, egress "
        f"{dollars(cost.egress)}{early}; prices of {plan.prices_date})"
    )


def describe_plan(plan: ExportPlan, cold_class: str) -> list[str]:
    lines = {"Captures": f"{plan.captures:,}"}
    if plan.originals:
        lines["Captures"] += f", with {plural(plan.originals, 'original')} for revisits"
    lines["Wanted"] = f"{human_size(plan.bytes_wanted)} in {plural(plan.objects, 'object')}"
    restores = plural(len(plan.restores), "object")
    lines["To restore"] = f"{human_size(plan.bytes_restored)} in {restores}"
    if plan.pending:
        lines["Under way"] = plural(len(plan.pending), "restore")
    if plan.hours:
        lines["Time"] = f"up to {plan.hours:g} hours ({plan.tier})"
    lines["Cost"] = _cost(plan)
    if plan.objects and not plan.hours:
        lines["If cold"] = f"{dollars(plan.cost_if_cold_usd)} from {cold_class}"
    if plan.hidden:
        lines["Withheld"] = f"{plural(plan.hidden, 'capture')}, hidden by a block"
    if plan.not_pages:
        lines["Left out"] = f"{plural(plan.not_pages, 'capture')} with no text"
    if counts := [f"{n:,} by --{name.replace('_', '-')}" for name, n in plan.left_out.items() if n]:
        lines["Filtered"] = ", ".join(counts)
    if plan.unjudged:
        lines["Not judged"] = f"{plural(plan.unjudged, 'capture')}, which a filter has yet to read"
    if plan.opted_out:
        lines["Opted out"] = f"{plural(plan.opted_out, 'capture')} (--skip-opt-outs omits them)"
    if plan.opt_outs_unknown:
        fate = "left out, since their" if plan.filters.skip_opt_outs else "whose"
        lines["Unchecked"] = (
            f"{plural(plan.opt_outs_unknown, 'capture')} {fate} opt-outs are not known: "
            "see `archiver extract`"
        )
    if plan.unresolved:
        lines["Unresolved"] = f"{plural(plan.unresolved, 'revisit')} with no original"
    if plan.lost:
        lines["Lost"] = f"{plural(plan.lost, 'capture')}, in objects that are missing"
    return [f"{name:<12}{text}" for name, text in lines.items()]


def _shard_size(text: Text) -> int | None:
    try:
        return None if text is None else int(positive(size)(text))
    except ValueError as error:
        raise UsageError(f"Bad value {text!r} for --shard-size: {error}") from None


def _written(plan: ExportPlan, is_sharded: bool) -> dict[str, Any]:
    """With shards, `output` is the manifest."""
    data = plan.files[:-1] if is_sharded else plan.files
    result = {"state": "written", "output": str(plan.files[-1]), "cursor": plan.cursor}
    shards = {"shards": [*map(str, data)]} if is_sharded else {}
    return result | shards | {"output_bytes": sum(path.stat().st_size for path in data)}


def _summary(plan: ExportPlan, written: dict[str, Any]) -> str:
    what = written["output"]
    if "shards" in written:
        what = f"{plural(len(written['shards']), 'shard')} and {what}"
    size = human_size(written["output_bytes"])
    line = f"Wrote {what} ({size}) from {plural(plan.captures, 'capture')}."
    if plan.not_pages:
        line += f" Left out {plural(plan.not_pages, 'capture')} with no text."
    if plan.cold:
        files = plural(plan.cold, "file")
        line += f" No text for {files} in cold storage: see `archiver extract --restore`."
    if plan.opted_out:
        line += f" Includes {plural(plan.opted_out, 'capture')} that opted out."
    return f"{line} Next cursor: {plan.cursor}"


def command(
    context: Context,
    url: filters.Url = None,
    domain: filters.Domain = None,
    start: filters.Start = None,
    end: filters.End = None,
    match: filters.Match = None,
    in_collection: filters.InCollection = None,
    in_crawl: filters.InCrawl = None,
    mime: filters.Mime = None,
    domains: filters.Domains = None,
    status: filters.Status = None,
    latest: filters.Latest = False,
    language: filters.Language = None,
    words: filters.Words = None,
    skip_opt_outs: filters.SkipOptOuts = False,
    unique: filters.Unique = None,
    since: filters.Since = None,
    output: Annotated[
        Text, option(f"Ends in {', '.join(FORMATS)}.", "FILE", "-o", "--output")
    ] = None,
    shard_size: Annotated[Text, option("Split it into files of this size.", "SIZE")] = None,
    dry_run: Annotated[bool, option("Print the plan, and stop.", None, "--dry-run")] = False,
    wait: Annotated[bool, option("Wait for restores.", None, "--wait")] = False,
    partial: Annotated[bool, option("Go without lost objects.", None, "--partial")] = False,
    tier: Annotated[Text, option("Bulk (the default) or Standard.", "NAME")] = None,
    max_cost: Annotated[Text, option("The most for this export (5).", "USD")] = None,
    max_objects: Annotated[Text, option("The most objects to restore (1000).", "N")] = None,
    max_restore: Annotated[Text, option("The most bytes to restore (500GB).", "SIZE")] = None,
    max_monthly_cost: Annotated[Text, option("The most for this month (100).", "USD")] = None,
) -> None:
    """It plans and prices first. Over a limit it exits 3 and restores nothing. While restores are
    under way it exits 4: run it again, and it carries on."""
    query = build_query(
        url, domain, start, end, match, in_collection, in_crawl, mime, context.url_meant
    )
    chosen = build_filters(
        domains=domains,
        status=status,
        latest=latest,
        language=language,
        words=words,
        skip_opt_outs=skip_opt_outs,
        unique=unique,
        since=since,
        matcher=lambda words: filters.matcher(context, words),
    )
    if output is None and not dry_run:
        raise UsageError("Name the output with -o FILE, or ask for the plan with --dry-run")
    path = Path(output or "export.warc.gz").expanduser()
    limit = _shard_size(shard_size)
    form, settings, archive = format_of(path, limit), context.settings, context.archive()
    result: dict[str, Any] = {}

    def show(plan: ExportPlan) -> None:
        result.update(plan.to_json())
        if not settings.json:
            for line in describe_plan(plan, settings.cold_class):
                (say if dry_run else note)(line)

    try:
        if dry_run:
            plan = make_plan(archive, settings, query, chosen, form)
            show(plan)
            guard.check(archive.store, settings, plan)
            result["state"] = "planned"
        else:
            plan = export(
                archive,
                settings,
                query,
                path,
                filters=chosen,
                shard_size=limit,
                wait=wait,
                partial=partial,
                planned=show,
            )
            result |= plan.to_json() | _written(plan, limit is not None)
            if not settings.json:
                say(_summary(plan, result))
    except (BudgetError, ColdError) as error:
        result["state"] = "refused" if isinstance(error, BudgetError) else "waiting"
        raise
    finally:
        if settings.json and "state" in result:
            say_json(result)
