from dataclasses import fields
from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note
from archiver.cli.steering import CollectionOption, PatchOption, note_if_idle, report, steering
from archiver.config.places import PlaceSettings
from archiver.control.steering import describe_step, exceptions, registered_domain

_OF_THE_COMMAND = {"collection", *(field.name for field in fields(PlaceSettings))}


def command(
    context: Context,
    collection: CollectionOption = None,
    delay: Annotated[str | None, option("Between requests to a domain.", "SECONDS")] = None,
    domain: Annotated[str | None, option("The settings are for this domain.", "NAME")] = None,
    add_seed: Annotated[list[str] | None, option("One more seed.", "URL")] = None,
    add_exclude: Annotated[
        list[str] | None, option("From now on, no URLs that match.", "RE", "--exclude")
    ] = None,
    add_include: Annotated[
        list[str] | None, option("From now on, only pages that match.", "RE", "--include")
    ] = None,
    patch: PatchOption = False,
) -> None:
    """Changes hold for this crawl alone, on all its workers. --exclude and --include add to its
    patterns, and `-s exclude=` takes all of those away.
    """
    given = context.configuration.given
    settings = {name: value for name, value in given.items() if name not in _OF_THE_COMMAND}
    domain = None if domain is None else registered_domain(domain)
    with steering(context, patch=patch) as crawl:
        plan = crawl.steer(
            settings,
            domain=domain,
            seeds=add_seed or (),
            exclude=add_exclude or (),
            include=add_include or (),
        )
        note_if_idle(crawl, plan, domain)
        for sentence in exceptions(plan, settings, domain):
            note(sentence)
        report(context, crawl, plan, describe_step(plan.steering[-1]))
