"""Waits for a state that is out of reach, where a worker has no session to join again."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from archiver.state.base import UnreachableError

logger = logging.getLogger(__name__)

T = TypeVar("T")
_PAUSE = 0.2


def warn_of_wait(cause: Exception, patience: float) -> None:
    logger.warning("%s. Trying again for %.0f s.", str(cause).rstrip("."), patience)


def patiently(attempt: Callable[[], T], patience: float) -> T:
    """Runs `attempt` again until the state answers, or has been away for `patience` seconds."""
    deadline = None
    while True:
        try:
            return attempt()
        except UnreachableError as error:
            if deadline is None and patience:
                deadline = time.monotonic() + patience
                warn_of_wait(error, patience)
            if deadline is None or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE)
