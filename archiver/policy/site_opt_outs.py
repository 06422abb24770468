"""The opt-outs that a site declares for its URLs, in robots.txt and in tdmrep.json."""

import json
from collections import defaultdict

from archiver.policy.robots import Robots, content_signals, named_agents, only_under, robots_text
from archiver.web.opt_outs import ADDRESSED, AI_AGENTS, AI_CRAWLERS, TDM_RESERVED, signals_in


class RobotsOptOuts:
    """What a robots.txt says by `Content-Signal`, and by rules for AI crawlers that it names."""

    def __init__(self, body: bytes) -> None:
        text = robots_text(body)
        # A file mostly gives many crawlers the same rules, which are then matched once.
        self._rules: dict[str, tuple[Robots, list[str]]] = {}
        for agent in named_agents(text) & AI_AGENTS:
            rules = Robots.from_text(text, agent)
            self._rules.setdefault(rules.text, (rules, []))[1].append(agent)
        # For each group's agents: the signals for each path. Those with no path are under "".
        groups: dict[frozenset[str], dict[str, dict[str, bool]]] = defaultdict(dict)
        last, heeded = None, frozenset[str]()
        for agents, value in content_signals(text):
            if agents is not last:
                last, heeded = agents, ADDRESSED & agents if agents else frozenset("*")
            if heeded:
                path = value.split()[0] if value.startswith("/") else ""
                groups[heeded].setdefault(path, {}).update(signals_in(value[len(path) :]))
        self._signals = [
            [(only_under(path or "/"), paths[path]) for path in sorted(paths, key=len)]
            for paths in groups.values()
        ]

    def crawlers_kept_from(self, url: str) -> list[str]:
        """The AI crawlers that are named, and may not fetch the URL."""
        kept = (agents for rules, agents in self._rules.values() if not rules.allows(url))
        return [agent for agents in kept for agent in agents]

    def of(self, url: str) -> set[str]:
        """The names of the opt-outs for a URL. Within a group, the longest path decides."""
        found = {AI_CRAWLERS} if self.crawlers_kept_from(url) else set()
        for group in self._signals:
            said: dict[str, bool] = {}
            for path, signals in group:
                if not path.allows(url):
                    said |= signals
            found.update(name for name, is_made in said.items() if is_made)
        return found


class TdmRules:
    """A tdmrep.json, by the W3C's TDM Reservation Protocol. What is no such file says nothing."""

    def __init__(self, body: bytes) -> None:
        try:
            listed = json.loads(body)
        except (ValueError, RecursionError):
            listed = []
        self._rules = [
            (only_under(rule["location"]), rule.get("tdm-reservation") in (1, "1"))
            for rule in (listed if isinstance(listed, list) else [listed])
            if isinstance(rule, dict) and isinstance(rule.get("location"), str)
        ]

    def of(self, url: str) -> set[str]:
        """The names of the opt-outs for a URL. The first rule that matches decides."""
        is_reserved = next((says for path, says in self._rules if not path.allows(url)), False)
        return {TDM_RESERVED} if is_reserved else set()
