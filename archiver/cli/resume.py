from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.steering import CollectionOption, PatchOption, report, steering
from archiver.control.steering import registered_domain


def command(
    context: Context,
    collection: CollectionOption = None,
    domain: Annotated[str | None, option("Only this domain.", "NAME")] = None,
    patch: PatchOption = False,
) -> None:
    """Without --domain it ends every pause of the crawl. It starts no worker."""
    domain = None if domain is None else registered_domain(domain)
    with steering(context, patch=patch) as crawl:
        report(context, crawl, crawl.resume(domain), f"resumed {domain}" if domain else "resumed")
