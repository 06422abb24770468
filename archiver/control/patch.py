"""Sets up a patch, for workers to run."""

from collections.abc import Sequence
from dataclasses import replace

from archiver.archive.core import Archive
from archiver.archive.crawls import find_crawl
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
    given = order.configuration.given
    record = find_crawl(archive.store, given.get("collection"), order.crawl_id)
    configuration = replace(order.configuration, given=given | {"collection": record.collection})
    order = replace(order, configuration=configuration, crawl_id=record.id, patch=True)
    settings = order.settings
    urls = [typed_seed(url, settings) for url in urls]
    with open_state(settings, archive.id) as state:
        recover(settings.work_folder, archive, state, history_for(state, settings))
        finish_earlier(archive, state, order)
        patch = begin_patch(archive, state, order, record, urls, reasons)
    return patch, start_crawl(order, {}) if patch.urls or patch.resumed else None
