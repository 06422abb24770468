from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.steering import CollectionOption, PatchOption, note_if_idle, report, steering
from archiver.control.steering import registered_domain


def command(
    context: Context,
    collection: CollectionOption = None,
    domain: Annotated[str | None, option("Only this domain.", "NAME")] = None,
    patch: PatchOption = False,
) -> None:
    """Workers wait, and `tick` leaves the crawl alone. A pause does not count against max_time."""
    domain = None if domain is None else registered_domain(domain)
    with steering(context, patch=patch) as crawl:
        plan = crawl.pause(domain)
        note_if_idle(crawl, plan, domain)
        report(context, crawl, plan, f"paused {domain}" if domain else "paused")
