"""What a crawl did, and what to try next."""

import shlex
from typing import Any

from archiver.archive.crawls import read_crawl
from archiver.cli.output import say, say_json
from archiver.config.settings import Settings
from archiver.control.status import split_counts
from archiver.display import human_size, human_time, plural
from archiver.frontier.admission import Admission, outcome_of
from archiver.frontier.plan import STOPPED, Plan
from archiver.frontier.start import Start
from archiver.policy.gaps import Gaps
from archiver.state.base import CrawlInfo
from archiver.state.patience import patiently

_ENDINGS = {"finished": "Finished", "interrupted": "Stopped", STOPPED: "Stopped for good"}


def say_reasons(counts: dict[str, Any], indent: str = "  ") -> None:
    titles = {
        "skipped": "Skipped",
        "failed": "Failed",
        "partial": "Partial",
        "status": "HTTP errors",
    }
    for group, title in titles.items():
        if reasons := counts[group]:
            listed = ", ".join(f"{reason} ({count:,})" for reason, count in reasons.items())
            say(f"{indent}{title}: {listed}")


def summarise(start: Start, admission: Admission, seconds: float) -> None:
    plan, settings = admission.plan, admission.settings
    record = read_crawl(start.archive.store, plan.record.collection, plan.record.id)
    # Someone who has stopped the crawl is not kept waiting for its figures.
    patience = settings.state_patience if record and record.ended else 0
    info = patiently(start.state.crawls, patience)[plan.slot]
    outcome = _outcome(start, plan, info)
    over, counts = outcome != "interrupted", split_counts(info.counts)
    if settings.json:
        names = {"collection": plan.record.collection, "crawl": plan.record.id}
        say_json(names | {"outcome": outcome, "clean": plan.record.clean} | counts)
        return
    ending = _ENDINGS.get(outcome, f"Reached {outcome}")
    gaps = Gaps.of(info.counts)
    ending += " with gaps" if gaps else ""
    revisits = f" ({counts['revisits']:,} as references)" if counts["revisits"] else ""
    responses = plural(counts["responses"], "response")
    say(
        f"{ending} after {human_time(seconds)}: {responses}{revisits}, "
        f"{human_size(counts['bytes'])} fetched, {human_size(counts['stored'])} stored in "
        f"{settings.archive}"
    )
    _say_rendering(counts["rendered"], counts["script_built"])
    say_reasons(counts)
    if over:
        _say_next_steps(settings, plan.example, has_left_out=bool(counts["skipped"] or gaps))
    else:
        say("What was fetched is committed. Run the same command again to resume.")
    if gaps:
        say(str(gaps))


def _outcome(start: Start, plan: Plan, info: CrawlInfo) -> str:
    if not info.over and info.key == plan.key:
        return STOPPED if Plan.of(info).is_stopped else "interrupted"
    record = read_crawl(start.archive.store, plan.record.collection, plan.record.id)
    if record and record.steering and record.steering[-1]["action"] == "stop":
        return STOPPED
    return outcome_of(info.counts, feed=plan.feed or bool(plan.patch))


def _say_rendering(rendered: int, script_built: int) -> None:
    if rendered:
        say(f"  Rendered: {plural(rendered, 'page')}")
    if script_built:
        verb = "looks" if script_built == 1 else "look"
        say(
            f"  {plural(script_built, 'page')} {verb} script-built, and what scripts would load is "
            "missing. To capture it, crawl with --render auto."
        )


def _say_next_steps(settings: Settings, example: str, *, has_left_out: bool) -> None:
    where = "" if settings.archive == "./archive" else f" --archive {shlex.quote(settings.archive)}"
    steps = {f"ls{where}": "list the captures", f"serve{where}": "browse them"}
    if example:
        steps[f"get {shlex.quote(example)}{where}"] = "print a page"
    if has_left_out:
        steps[f"why URL{where}"] = "see why a URL was left out"
    say("Try next:")
    for step, purpose in steps.items():
        say(f"  archiver {step:<{max(map(len, steps))}}  # {purpose}")
