"""A collection's `retention`: from which age on it keeps fewer captures, or none."""

import re
from collections.abc import Mapping
from typing import Any

from archiver.config import values as v

# Each age in days, rising, with what is kept of the captures that are older.
Retention = tuple[tuple[int, str], ...]

PERIODS = {"day": "%Y-%m-%d", "week": "%G-%V", "month": "%Y-%m", "year": "%Y"}
_KEEPS = (*PERIODS, "none")
# Months and years are rounded up, so that nothing goes early. A bare number or `m` could be
# meant in several ways, and a wrong guess would destroy captures.
_DAYS = {"d": 1, "day": 1, "w": 7, "week": 7, "mo": 31, "month": 31, "y": 366, "year": 366}
_MOST_DAYS = 500 * 366


def _age(value: Any) -> int:
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*([a-z]+?)s?\s*", str(value).lower())
    if not found or found[2] not in _DAYS or not 0 < int(found[1]) * _DAYS[found[2]] <= _MOST_DAYS:
        raise ValueError("expected an age in whole days, weeks, months or years: 90d, 6mo or 5y")
    return int(found[1]) * _DAYS[found[2]]


def retention(value: Any) -> Retention:
    """An age, or a table of ages and periods. Raises ValueError."""
    table = value if isinstance(value, Mapping) else {str(value): "none"}
    rules = tuple(sorted((_age(age), v.choice(*_KEEPS)(keep)) for age, keep in table.items()))
    ages, ranks = [age for age, _ in rules], [_KEEPS.index(keep) for _, keep in rules]
    if not rules or len({*ages}) < len(ages) or ranks != sorted(ranks):
        raise ValueError('each greater age must keep less, as in { 1y = "month", 10y = "none" }')
    return rules


def describe_retention(rules: Retention) -> str:
    """The rules in words."""
    return ", ".join(
        f"{'nothing' if keep == 'none' else f'one version a {keep}'} after {days:,} days"
        for days, keep in rules
    )
