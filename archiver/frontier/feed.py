"""Seeds that are pushed to Redis, in scrapy-redis's two formats."""

import json
import logging
import re
from dataclasses import dataclass
from time import monotonic
from urllib.parse import urlencode

from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.outbox import Outbox
from archiver.frontier.seeding import typed_seed
from archiver.frontier.target import Target, link_for, root_entry
from archiver.policy.overrides import Overrides
from archiver.policy.rules import SEED_ROOT
from archiver.reasons import Reason
from archiver.state.base import Link, Session, State
from archiver.web.links import Kind

logger = logging.getLogger(__name__)

_INTERVAL = 0.2
_BATCH = 500
_USERINFO = re.compile(r'[^/"]*@')


@dataclass(frozen=True)
class FeedOptions:
    key: str
    kind: str  # list, set or zset
    encoding: str
    max_idle: float  # 0 stays up for ever


def _url_in(text: str) -> str:
    if not text.lstrip().startswith("{"):
        return text
    try:
        fields = json.loads(text)
    except ValueError:
        raise UsageError("It is neither a URL nor a JSON object.") from None
    url, method = fields.pop("url", None), fields.pop("method", "GET")
    fields.pop("meta", None)
    if not isinstance(url, str):
        raise UsageError('It has no "url".')
    if str(method).upper() != "GET":
        raise UsageError("Only GET requests are archived.")
    if not fields:
        return url
    # scrapy-redis sends the other keys as a form, which for GET replaces the query.
    return f"{url.partition('#')[0].partition('?')[0]}?{urlencode(fields, doseq=True)}"


class Feed:
    """Runs on the state's thread, as a step of each sync."""

    def __init__(
        self, state: State, options: FeedOptions, settings: Settings, overrides: Overrides
    ) -> None:
        from archiver.state.redis import RedisState

        assert isinstance(state, RedisState)
        self._state, self._options = state, options
        self._settings, self._overrides = settings, overrides
        self._next = 0.0

    def take(self, session: Session, outbox: Outbox) -> None:
        """Moves a batch of pushed seeds into the crawl, and logs the invalid ones."""
        if monotonic() < self._next:
            return
        key, kind = self._options.key, self._options.kind
        entries: list[tuple[bytes, list[Link], list[tuple[int, str]]]] = []
        problems = {}
        for number, raw in enumerate(self._state.peek(key, kind, _BATCH)):
            text = raw.decode(self._options.encoding, "replace")
            try:
                url = typed_seed(_url_in(text), self._settings)
            except (UsageError, ValueError, RecursionError) as error:
                problem = (
                    str(error) if isinstance(error, UsageError) else "It is not valid JSON text."
                )
                problems[number] = _USERINFO.sub("", text[:2000])[:500], problem
                entries.append((raw, [], []))
            else:
                link = link_for(Target(url, Kind.SEED), self._overrides)
                entries.append((raw, [link], [root_entry(SEED_ROOT, url)]))
        taken = self._state.consume(session, key, kind, entries) if entries else []
        for number, (text, problem) in problems.items():
            if taken[number]:
                logger.warning("Left out the pushed seed %r: %s", text, problem)
                outbox.log("skipped", text, "", Reason.INVALID_SEED, problem, None)
        self._next = monotonic() + (0 if len(entries) == _BATCH else _INTERVAL)
