from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.steering import CollectionOption, report, steering
from archiver.control.steering import registered_domain


def command(
    context: Context,
    collection: CollectionOption = None,
    domain: Annotated[str | None, option("Only this domain.", "NAME")] = None,
) -> None:
    """Workers wait, and `tick` leaves the crawl alone. A pause does not count against max_time."""
    domain = None if domain is None else registered_domain(domain)
    with steering(context) as crawl:
        report(context, crawl, crawl.pause(domain), f"paused {domain}" if domain else "paused")
