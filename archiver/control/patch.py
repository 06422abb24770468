"""Sets up a patch, for workers to run."""

from collections.abc import Sequence
from dataclasses import replace

from archiver.archive.core import Archive
from archiver.archive.crawls import list_crawls
from archiver.errors import UsageError
from archiver.frontier.intervals import history_for
from archiver.frontier.patching import Patch, begin_patch
from archiver.frontier.plan import Order
from archiver.frontier.seeding import typed_seed
from archiver.frontier.start import Start, finish_earlier, start_crawl
from archiver.recording.recovery import recover
from archiver.state.locate import open_state


def start_patch(
    order: Order, urls: Sequence[str] = (), reasons: Sequence[str] = ()
) -> tuple[Patch, Start | None]:
    """As `begin_patch`. The start has the workers' order, and is None with nothing to fetch."""
    archive = Archive.open(order.settings.archive)
    order = replace(_with_collection(archive, order), patch=True)
    settings = order.settings
    urls = [typed_seed(url, settings) for url in urls]
    with open_state(settings, archive.id) as state:
        recover(settings.work_folder, archive, state, history_for(state, settings))
        finish_earlier(archive, state, order)
        patch = begin_patch(archive, state, order, urls, reasons)
    return patch, start_crawl(order, {}) if patch.urls or patch.resumed else None


def _with_collection(archive: Archive, order: Order) -> Order:
    """A collection need not be named if there is only one, or only one has a crawl of that id."""
    configuration = order.configuration
    if "collection" in configuration.given:
        return order
    records = list_crawls(archive.store)
    names = sorted({r.collection for r in records if order.crawl_id in (None, r.id)})
    if len(names) > 1 and order.collection.name not in names:
        raise UsageError(f"Give --collection: one of {', '.join(names)}")
    if len(names) != 1:
        return order
    given = configuration.given | {"collection": names[0]}
    return replace(order, configuration=replace(configuration, given=given))
