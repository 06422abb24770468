"""Pauses, resumes, steers and stops a crawl. Its workers obey at their next sync."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from archiver.archive.core import Archive
from archiver.archive.crawls import CrawlRecord, read_crawl
from archiver.config.collection import NOT_FOR_PATTERNS, Override
from archiver.config.settings import DECLARED, Settings, parse_value
from archiver.config.values import nearest
from archiver.errors import UsageError
from archiver.frontier.plan import Plan, patch_slot
from archiver.frontier.revision import Change, change_plan, record_steering, unfinished_plan
from archiver.frontier.seeding import typed_seed
from archiver.frontier.stopping import end_stopped
from archiver.state.base import State
from archiver.web.seeds import parse_seed
from archiver.web.urls import domain_of

_FOR_A_DOMAIN = (*NOT_FOR_PATTERNS, "max_depth")
_PACE = ("delay", "per_domain")
_LIMITS = ("max_pages", "max_bytes", "max_time")


def choose_collection(state: State | None, named: str | None, *, patch: bool = False) -> str:
    """The named collection, or else the only one with an unfinished crawl or patch.

    A patch goes by the name that `patch_slot` gives. With `patch`, only patches count.
    """
    crawls, suffix = state.crawls() if state else {}, patch_slot("")
    names = sorted(name for name, info in crawls.items() if not info.over)
    if patch:
        names = [name for name in names if name.endswith(suffix)]
    if named not in names and patch_slot(named or "") in names:
        return patch_slot(named or "")
    if named in names or (named is None and len(names) == 1):
        return named or names[0]
    if named is None and names:
        listed = ", ".join(name.replace(suffix, " --patch") for name in names)
        raise UsageError(f"Several crawls are unfinished: give --collection ({listed})")
    hint = nearest(named or "", [name.removesuffix(suffix) for name in names])
    hint = hint or ". Is this the same --archive and --redis as the crawl's?"
    what = "patch" if patch else "crawl"
    raise UsageError(f"There is no unfinished {what}{f' of {named}' if named else ''}{hint}")


def options_for(plan: Plan) -> str:
    """What names this crawl or patch to a steering command."""
    return f"--collection {plan.record.collection}" + (" --patch" if plan.patch else "")


def registered_domain(text: str) -> str:
    """The domain of a host or URL. All its sites share one queue, so they are steered together."""
    try:
        return domain_of(parse_seed(text))
    except UsageError:
        raise UsageError(f"--domain takes a name such as example.org, not {text!r}") from None


@dataclass(frozen=True)
class Steering:
    """Each method acts on the collection's unfinished crawl, and raises UsageError with none."""

    archive: Archive
    state: State
    collection: str

    def _change(self, decide: Callable[[Plan], Change | None]) -> Plan:
        plan = change_plan(self.state, self.collection, decide)
        record_steering(self.archive, plan)
        return plan

    def _now(self, plan: Plan) -> float:
        return self.state.overview(plan.key, 1).now / 1000

    def has_workers(self, plan: Plan) -> bool:
        """False for a crawl that waits to be run again."""
        return bool(self.state.overview(plan.key, 1).workers)

    def has_urls(self, plan: Plan, domain: str) -> bool:
        """False for a domain that is done, has not come up yet, or is misspelt."""
        return any(self.state.waiting(plan.key, domain)) or any(
            leased == domain for _, _, leased, _ in self.state.leases(plan.key)
        )

    def pause(self, domain: str | None = None) -> Plan:
        """No request starts, to this registered domain or to any, until `resume`."""

        def decide(plan: Plan) -> Change | None:
            pauses = plan.pauses.begun(domain, self._now(plan))
            told = {"domain": domain} if domain else {}
            return None if pauses == plan.pauses else Change("pause", told, pauses=pauses)

        return self._change(decide)

    def resume(self, domain: str | None = None) -> Plan:
        """Ends one domain's pause, or all pauses."""

        def decide(plan: Plan) -> Change | None:
            if domain and domain not in plan.pauses.domains:
                whole = " by name: the whole crawl is" if plan.pauses.whole else ""
                hint = whole or nearest(domain, plan.pauses.domains)
                raise UsageError(f"{domain} is not paused{hint}")
            pauses = plan.pauses.ended(domain, self._now(plan))
            told = {"domain": domain} if domain else {}
            return None if pauses == plan.pauses else Change("resume", told, pauses=pauses)

        return self._change(decide)

    def steer(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        domain: str | None = None,
        seeds: Sequence[str] = (),
        exclude: Sequence[str] = (),
        include: Sequence[str] = (),
    ) -> Plan:
        """Gives the crawl other `settings`, which are parsed values, and more seeds and patterns.

        With a `domain`, the settings are for it alone. A limit that is new counts from now.
        """
        settings = dict(settings or {})
        patterns = {"exclude": exclude, "include": include}
        added = {n: parse_value(DECLARED[n], [*v], f"--{n}") for n, v in patterns.items() if v}
        if not (settings or seeds or added):
            raise UsageError("Name a change: --delay, --add-seed, --exclude, --include or -s")
        if domain and (seeds or added or not settings.keys() <= {*_FOR_A_DOMAIN}):
            raise UsageError(f"--domain goes only with the settings {', '.join(_FOR_A_DOMAIN)}")

        def decide(plan: Plan) -> Change:
            current = plan.revised(Settings(**plan.values))
            urls = [typed_seed(seed, current) for seed in seeds]
            told = {"domain": domain, "settings": settings, "seeds": urls, **added}
            change = Change("steer", {name: value for name, value in told.items() if value})
            if domain:
                override = Override(domain, **settings)  # the first that sets a key wins
                return replace(change, overrides=(override, *plan.overrides))
            lists = {
                name: tuple(dict.fromkeys([*settings.get(name, getattr(current, name)), *more]))
                for name, more in added.items()
            }
            return replace(change, settings=settings | lists, seeds=urls)

        return self._change(decide)

    def stop(self, settings: Settings) -> CrawlRecord:
        """Ends the crawl once its workers have committed, and logs each URL that was left."""
        plan = unfinished_plan(self.state, self.collection)
        if not plan.is_stopped:
            plan = self._change(lambda last: None if last.is_stopped else Change("stop"))
        end_stopped(self.archive, self.state, settings, plan)
        record = read_crawl(self.archive.store, plan.record.collection, plan.record.id)
        assert record is not None
        return record


def exceptions(plan: Plan, settings: Iterable[str], domain: str | None = None) -> list[str]:
    """Sentences on the overrides that hold in spite of these settings, which were just steered."""
    said = []
    for setting in settings:
        name = setting.removeprefix("domain_")
        own = [override for override in plan.overrides if getattr(override, name, None) is not None]
        if domain:  # which wins over all but the limits of its seeds
            seeds = (o.seed for o in own if o.seed and name in _LIMITS)
            owners = [seed for seed in seeds if registered_domain(seed) == domain]
        else:
            owners = [*dict.fromkeys(o.domain or o.seed or o.match or "" for o in own)]
        if owners:
            more = f" and {len(owners) - 3:,} more" if len(owners) > 3 else ""
            way = " `--domain` changes it for one domain." if name in _PACE else ""
            said.append(f"These keep their own {name}: {' '.join(owners[:3])}{more}.{way}")
    return said


def describe_step(step: Mapping[str, Any]) -> str:
    """One entry of a crawl's `steering`, for people."""
    parts = [f"{name} = {_shown(value)}" for name, value in step.get("settings", {}).items()]
    for key, verb in (("seeds", "add the seed"), ("exclude", "exclude"), ("include", "include")):
        parts += [f"{verb} {value}" for value in step.get(key, ())]
    if "urls" in step:
        return f"patch {step['urls']:,} URLs"
    if not parts:
        return f"{step['action']} {step.get('domain', '')}".strip()
    return ", ".join(parts) + (f" for {step['domain']}" if "domain" in step else "")


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
