"""The one place that decides which failures of S3 pass, and how long they are waited for.

Both boto3's calls and deltalake's go through it. A caller that can wait longer, as a crawl can,
catches the OutageError that is left and tries again by itself.
"""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from archiver.errors import OutageError

T = TypeVar("T")

ATTEMPTS = 10
FIRST_WAIT = 0.1  # doubled after each failure, which makes about 30 seconds in all
_LONGEST_WAIT = 8.0
_MOST_SECONDS = 60.0  # after the first failure: attempts that time out are slow themselves
# These come with a 4xx status: a request that was spoilt on its way, clashed, or was one too many.
_PASSING_CODES = (
    "BadDigest",
    "ConditionalRequestConflict",
    "IncompleteBody",
    "InternalError",
    "KMS.ThrottlingException",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
)
_NOT_IMPLEMENTED, _OUT_OF_STORAGE = 501, 507


def may_pass(status: int, code: str) -> bool:
    """Whether the same request could succeed later, with nobody mending anything."""
    if status >= 500:
        return status not in (_NOT_IMPLEMENTED, _OUT_OF_STORAGE)
    return status in (408, 429) or code in _PASSING_CODES


class Backoff:
    """The waits between the attempts of one operation."""

    def __init__(self) -> None:
        self._failures = 0
        self._deadline = 0.0

    def wait(self, error: OutageError) -> None:
        """Sleeps until the next attempt is due, or raises the error if there is to be none."""
        if self._failures == 0:
            self._deadline = time.monotonic() + _MOST_SECONDS
        self._failures += 1
        if error.waited_for or self._failures >= ATTEMPTS or time.monotonic() > self._deadline:
            error.waited_for = True
            raise error
        seconds = min(FIRST_WAIT * 2 ** (self._failures - 1), _LONGEST_WAIT)
        time.sleep(seconds * random.uniform(0.75, 1.25))  # so that workers fall out of step


def retry(attempt: Callable[[], T]) -> T:
    """Runs `attempt` until it raises no OutageError. It must be safe to run again."""
    backoff = Backoff()
    while True:
        try:
            return attempt()
        except OutageError as error:
            backoff.wait(error)
