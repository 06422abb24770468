"""The bucket's rules that move packs to cold storage.

S3 keeps one list of rules for a bucket, and a write replaces all of it. Ours are told apart by
their ids, which name the archive's prefix, so the rules of other archives and programs stay.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

from archiver.archive.layout import PACKS, RAW
from archiver.config.storage import StorageSettings
from archiver.errors import UsageError
from archiver.store.base import INTELLIGENT_TIERING, NEEDS_RESTORE, Store
from archiver.store.s3 import S3Store
from archiver.store.s3_client import S3Refusal

ABORT_DAYS = 7
_LEAST_SIZE = "TransitionDefaultMinimumObjectSize"
Rule = dict[str, Any]


@dataclass(frozen=True)
class Lifecycle:
    rules: list[Rule]  # ours, as they should be
    dropped: list[Rule]  # ours, installed and no longer wanted
    others: list[Rule]
    installed: bool
    warnings: list[str]
    moves_small_objects: bool  # those under 128 KB


def _rule_id(prefix: str, what: str) -> str:
    return f"scrapy-archiver-{hashlib.sha256(prefix.encode()).hexdigest()[:12]}-{what}"


def _wanted(prefix: str, settings: StorageSettings, raw: bool) -> list[Rule]:
    def rule(what: str, folder: str, **action: Any) -> Rule:
        where = {"Prefix": prefix + folder}
        return {"ID": _rule_id(prefix, what), "Status": "Enabled", "Filter": where, **action}

    move = [{"Days": settings.cold_days, "StorageClass": settings.cold_class}]
    return [
        rule("packs", PACKS, Transitions=move),
        *([rule("raw", RAW, Transitions=move)] if raw else []),
        rule("uploads", "", AbortIncompleteMultipartUpload={"DaysAfterInitiation": ABORT_DAYS}),
    ]


def _danger(rule: Rule, prefix: str) -> str | None:
    """What somebody else's rule would do to the archive."""
    where = rule.get("Filter", rule)
    where = where.get("And", where)
    covered = where.get("Prefix", "")
    overlaps = covered.startswith(prefix) or prefix.startswith(covered)
    if rule.get("Status") != "Enabled" or "Tag" in where or where.get("Tags") or not overlaps:
        return None
    name = f"The bucket's rule {rule.get('ID', '')!r}"
    if {"Days", "Date"}.intersection(rule.get("Expiration", {})):
        return f"{name} deletes objects under {covered!r}, where the archive lies."
    if covered.startswith((prefix + PACKS, prefix + RAW)):
        return None
    classes = {move["StorageClass"] for move in rule.get("Transitions", [])}
    if classes.intersection(NEEDS_RESTORE):
        return (
            f"{name} freezes objects under {covered!r}, but the catalog and sidecars must stay hot."
        )
    if INTELLIGENT_TIERING in classes:
        return (
            f"{name} moves objects under {covered!r} to Intelligent-Tiering. Turn its archive "
            f"tiers on only for {prefix + PACKS}: the catalog and sidecars must stay hot."
        )
    return None


def _cautions(settings: StorageSettings, raw: bool) -> list[str]:
    if settings.cold_class not in NEEDS_RESTORE:
        return []
    cold = (
        "Cold captures need a restore before they replay, and so do fresh revisits of cold "
        "originals. `archiver export` prices it and asks for it."
    )
    scattered = (
        "Cold segments hold many domains, so reading one can restore far more than it needs. "
        "Set rearrange_every to 0, and `tick` regroups only the segments that were restored."
    )
    return [cold, scattered] if raw else [cold]


def lifecycle(store: Store, settings: StorageSettings, *, raw: bool, apply: bool) -> Lifecycle:
    """The rules that the archive needs. If `apply`, it installs them beside any others."""
    if not isinstance(store, S3Store):
        raise UsageError(
            f"{store.location} is a folder, which has no cold storage: lifecycle rules need "
            "--archive s3://bucket/prefix"
        )
    try:
        found = store.client.call("get_bucket_lifecycle_configuration")
    except S3Refusal as refusal:
        if refusal.code != "NoSuchLifecycleConfiguration":
            raise
        found = {}
    ours, others = list[Rule](), list[Rule]()
    for rule in found.get("Rules", []):
        (ours if rule.get("ID", "").startswith(_rule_id(store.prefix, "")) else others).append(rule)
    wanted = _wanted(store.prefix, settings, raw)
    installed = len(ours) == len(wanted) and all(rule in ours for rule in wanted)
    if apply and not installed:
        store.client.call(
            "put_bucket_lifecycle_configuration",
            LifecycleConfiguration={"Rules": [*map(_with_filter, others), *wanted]},
            **{_LEAST_SIZE: found[_LEAST_SIZE]} if _LEAST_SIZE in found else {},  # or it is reset
        )
    dropped = [rule for rule in ours if all(rule["ID"] != other["ID"] for other in wanted)]
    dangers = [danger for rule in others if (danger := _danger(rule, store.prefix))]
    warnings = _cautions(settings, raw) + dangers
    moves_small = (
        found.get(_LEAST_SIZE) == "varies_by_storage_class" and settings.cold_class in NEEDS_RESTORE
    )
    if moves_small:
        warnings.append(
            f"The bucket's {_LEAST_SIZE} is varies_by_storage_class, so objects under 128 KB go "
            "cold too. Their fees can exceed what they save."
        )
    return Lifecycle(wanted, dropped, others, installed or apply, warnings, moves_small)


def _with_filter(rule: Rule) -> Rule:
    """S3 refuses a list that mixes filters with the older form, a bare prefix."""
    if "Filter" in rule:
        return rule
    rest = {name: value for name, value in rule.items() if name != "Prefix"}
    return rest | {"Filter": {"Prefix": rule.get("Prefix", "")}}
