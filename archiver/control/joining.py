"""Tells a worker that joins a crawl which of its own settings do not hold for all of it."""

from archiver.config.settings import Settings
from archiver.frontier.admission import Admission
from archiver.frontier.plan import REVISABLE, Order
from archiver.state.base import State


def notices(state: State, order: Order, admission: Admission) -> list[str]:
    """Sentences for the user. There are none for a crawl that goes as the order says."""
    plan, given = admission.plan, order.configuration.given
    where = "" if plan.record.collection == "default" else f" --collection {plan.record.collection}"
    said = []
    if plan.pauses.whole or plan.pauses.domains:
        what = "The crawl" if plan.pauses.whole else ", ".join(plan.pauses.domains)
        said.append(f"{what} is paused, and waits for `archiver resume{where}`.")
    current = plan.revised(Settings(**plan.values))
    differing = [n for n in REVISABLE if n in given and given[n] != getattr(current, n)]
    has_others = bool(differing and admission.resumed and state.overview(plan.key, 1).workers)
    for name in differing:
        theirs, way = getattr(current, name), f"`archiver steer{where} -s {name}=VALUE`"
        if name in plan.changes:
            said.append(
                f"The crawl was steered to {name} = {theirs}, which holds. {way} changes it."
            )
        elif has_others:
            said.append(
                f"{name} = {given[name]} holds only for the domains that this worker gets. The "
                f"crawl began with {theirs}, and {way} changes it for all workers."
            )
    return said
