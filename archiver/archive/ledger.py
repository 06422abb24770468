"""The ledger of what exports have cost, which all machines share.

Money is entered before it is spent, so a kill can overstate a month and never understate it. Each
entry is also a claim: an export that is run again finds its unspent claims, and is not charged
twice. A claim lapses when what it paid for could have been bought, used up and bought again.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from archiver.errors import DamageError
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document
from archiver.times import iso, now

KEY = "ledger.json"
_KEPT = timedelta(days=3)  # a copy's days start only when its restore ends


def _checked(found: Any) -> Any:
    """A ledger that cannot be trusted stops all spending."""
    ledger = {"months": {}, "claims": {}} if found is None else found
    try:
        amounts = [*ledger["months"].values(), *(c["usd"] for c in ledger["claims"].values())]
        if all(0 <= amount < float("inf") for amount in amounts):
            return ledger
    except (KeyError, TypeError, AttributeError):
        pass
    raise DamageError(KEY, 0, "it is not a ledger of amounts")


def _due(ledger: Any, items: Mapping[str, float], planned: datetime) -> dict[str, float]:
    since, present, due = iso(planned), iso(now()), {}
    for name, usd in items.items():
        claim = ledger["claims"].get(name)
        # What was spent before the plan was made, and is in the plan, has to be bought again.
        holds = claim and claim["until"] > present and claim.get("spent", since) >= since
        if not holds or usd > claim["usd"]:
            due[name] = usd - claim["usd"] if holds else usd
    return due


def outlook(store: Store, items: Mapping[str, float], planned: datetime) -> tuple[float, float]:
    """The dollars of this month so far, and those that `charge` would add."""
    ledger = _checked(read_document(store, KEY))
    return ledger["months"].get(f"{now():%Y-%m}", 0.0), sum(_due(ledger, items, planned).values())


def charge(
    store: Store,
    items: Mapping[str, float],
    planned: datetime,
    days: int,
    allow: Callable[[float, float], None],
) -> float:
    """Enters the items that no claim covers, unless `allow(so far, more)` raises. Gives `more`."""
    more = 0.0

    def enter(found: Any) -> Any:
        nonlocal more
        ledger, month = _checked(found), f"{now():%Y-%m}"
        due, so_far = _due(ledger, items, planned), ledger["months"].get(month, 0.0)
        more = sum(due.values())
        allow(so_far, more)
        oldest, until = iso(now() - _KEPT), iso(now() + timedelta(days=days))
        claims = {name: c for name, c in ledger["claims"].items() if c["until"] > oldest}
        claims |= {name: {"usd": items[name], "until": until} for name in due}
        return {"months": ledger["months"] | {month: so_far + more}, "claims": claims}

    update_document(store, KEY, enter)
    return more


def mark_spent(store: Store, names: Iterable[str]) -> None:
    """Notes that what these claims paid for was bought, so that buying it again costs again."""
    spent, time = set(names), iso(now())

    def mark(found: Any) -> Any:
        ledger = _checked(found)
        for name in spent.intersection(ledger["claims"]):
            ledger["claims"][name].setdefault("spent", time)
        return ledger

    if spent:
        update_document(store, KEY, mark)


def claimed(store: Store, prefix: str) -> list[str]:
    """The keys of objects whose restored copies may still exist."""
    claims, oldest = _checked(read_document(store, KEY))["claims"], iso(now() - _KEPT)
    return sorted(
        key for key, c in claims.items() if key.startswith(prefix) and c["until"] > oldest
    )
