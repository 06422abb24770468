from dataclasses import asdict

from archiver.cli.options import Context
from archiver.cli.output import say, say_json
from archiver.cli.steering import CollectionOption, PatchOption, steering
from archiver.control.status import split_counts
from archiver.display import plural
from archiver.reasons import Reason


def command(
    context: Context, collection: CollectionOption = None, patch: PatchOption = False
) -> None:
    """What was fetched is committed, and each URL that was waiting goes to the crawl log. The next
    crawl begins anew. To stop for a while, use `archiver pause`.
    """
    with steering(context, patch=patch) as crawl:
        record = crawl.stop(context.settings)
    counts = split_counts(record.counts)
    left = counts["skipped"].get(Reason.STOPPED, 0)
    if context.settings.json:
        say_json(asdict(record) | counts | {"crawl": record.id, "left": left})
        return
    say(
        f"Crawl {record.id} of {record.collection}: stopped after "
        f"{plural(counts['responses'], 'response')}. Left, and logged: {plural(left, 'URL')}."
    )
