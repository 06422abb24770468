"""A schedule as a form has it, such as "every week, on Monday, at 03:00", and as a cron line."""

import re
from collections.abc import Mapping

from cronsim import CronSim

from archiver.config.settings import DECLARED, parse_value
from archiver.errors import UsageError
from archiver.times import now

_BLANK = {"repeat": "never", "at": "03:00", "weekday": "1", "day": "1", "cron": ""}
_SIMPLE = re.compile(r"(\d\d?) (\d\d?) (?:\* \* \*|\* \* ([0-6])|([1-9]|1\d|2[0-8]) \* \*)")


def fields_of(schedule: str | None) -> dict[str, str]:
    """The fields that show a cron line."""
    if schedule is None:
        return dict(_BLANK)
    simple = _SIMPLE.fullmatch(schedule)
    if simple is None:
        return _BLANK | {"repeat": "cron", "cron": schedule}
    minute, hour, weekday, day = simple.groups()
    repeat = "weekly" if weekday else "monthly" if day else "daily"
    at = f"{int(hour):02}:{int(minute):02}"
    return _BLANK | {"repeat": repeat, "at": at, "weekday": weekday or "1", "day": day or "1"}


def schedule_of(fields: Mapping[str, str]) -> str | None:
    """The cron line. Raises UsageError."""
    repeat = fields["repeat"]
    if repeat == "never":
        return None
    line = fields["cron"]
    if repeat != "cron":
        at = re.fullmatch(r"([01]?[0-9]|2[0-3])[:.]([0-5][0-9])", fields["at"])
        if at is None:
            raise UsageError("Give the time of day as in 03:00 or 22:30.")
        days = {"daily": "* * *", "weekly": f"* * {fields['weekday']}"}
        days["monthly"] = f"{fields['day']} * *"
        line = f"{int(at[2])} {int(at[1])} {days.get(repeat, '')}"
    return str(parse_value(DECLARED["schedule"], line, "the schedule"))


def in_words(schedule: str) -> str:
    """Such as "At 03:00 on Monday"."""
    return CronSim(schedule, now()).explain()
