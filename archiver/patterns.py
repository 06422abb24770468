"""Runs a user's regular expressions, so that none can take long over one text.

Python's `re` can need years for a short URL, and cannot be interrupted. So it is given only the
texts on which even its worst case is quick, which for ordinary patterns is any ordinary URL. The
rest go to the `regex` package, which takes a deadline but is ten times slower to call.
"""

import logging
import math
import re
import time
from collections.abc import Iterable
from functools import cached_property
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from archiver.display import printable
from archiver.errors import UsageError

logger = logging.getLogger(__name__)

_QUICK_STEPS = 5_000_000
_LENGTHS = (8192, 2048, 512, 256, 128)
# Every text gets _SHARE seconds. One that needs more draws on a reserve, which each answer refills
# by a share. So one hard text is allowed for, and a thousand do not cost a thousand reserves.
_SHARE = 0.01
_RESERVE = 1.0
# `regex` compiles `x{1000}` to a thousand nodes, with no deadline.
_MOST_UNROLLED = 20_000
# The last two are plain text to `re`, but begin fuzzy matching and POSIX classes in `regex`.
_TOKEN = re.compile(r"\\N\{[^}]*\}|\\.|\{(?:\d+|\d*,\d*)\}|(\{)|(\[)(?=:)", re.S)


class SlowPatternError(UsageError):
    """A pattern ran out of time, so it is not known whether it matches."""


class Pattern:
    """A regular expression in Python's dialect. Any thread may use it."""

    def __init__(self, source: str) -> None:
        """Raises ValueError, with the cause, if it is no regular expression."""
        try:
            self._plain = re.compile(source)
            tree = _parser.parse(source)
            self._size = _size(tree)
            quick = (n for n in _LENGTHS if n * _paths(tree, n) * self._size <= _QUICK_STEPS)
            self._longest_quick = next(quick, -1)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(str(error)) from None
        self.source = source
        self._reserve = _RESERVE
        self._warned = False

    def search(self, text: str) -> bool:
        """Whether it matches anywhere in the text. Raises SlowPatternError."""
        if len(text) <= self._longest_quick:
            return self._plain.search(text) is not None
        return self._with_deadline("search", text)

    def match(self, text: str) -> bool:
        """Whether it matches at the start of the text. Raises SlowPatternError."""
        if len(text) <= self._longest_quick:
            return self._plain.match(text) is not None
        return self._with_deadline("match", text)

    def warn(self, consequence: str) -> None:
        """Logs, once, that it ran out of time and what the caller does about that."""
        if not self._warned:
            self._warned = True
            logger.warning("%s. %s", self._too_slow("some URLs"), consequence)

    def _too_slow(self, where: str) -> str:
        return (
            f"The pattern {printable(self.source)} takes too long on {where}: "
            "write it without a repeat or a choice inside a repeat"
        )

    @cached_property
    def _timed(self) -> Any:
        import regex

        if self._size > _MOST_UNROLLED + len(self.source):
            return None
        try:
            return regex.compile(_TOKEN.sub(_escape, self.source), regex.V0, cache_pattern=False)
        except (regex.error, RecursionError):
            return None

    def _with_deadline(self, method: str, text: str) -> bool:
        found = self._attempt(method, text, _SHARE)
        if found is None and self._reserve > _SHARE:
            started = time.thread_time()
            found = self._attempt(method, text, self._reserve)
            self._reserve = max(self._reserve - (time.thread_time() - started), 0)
        if found is None:
            # The text may be hidden, so the message does not repeat it.
            raise SlowPatternError(self._too_slow(f"a text of {len(text):,} characters"))
        self._reserve = min(self._reserve + _SHARE, _RESERVE)
        return found

    def _attempt(self, method: str, text: str, seconds: float) -> bool | None:
        """None if the time ran out. Other threads go on during a long attempt."""
        if self._timed is None:
            return None
        run = getattr(self._timed, method)
        try:
            return run(text, timeout=seconds, concurrent=seconds > _SHARE) is not None
        except (TimeoutError, MemoryError):
            return None


def search_any(patterns: Iterable[Pattern], text: str, consequence: str | None = None) -> bool:
    """Whether any matches. Raises SlowPatternError only if the answer depends on a slow one.

    With `consequence`, that pattern also warns.
    """
    slow = None
    for pattern in patterns:
        try:
            if pattern.search(text):
                return True
        except SlowPatternError as error:
            slow = pattern, error
    if slow is None:
        return False
    if consequence:
        slow[0].warn(consequence)
    raise slow[1]


def _escape(token: re.Match[str]) -> str:
    if token[1]:
        return r"\{"
    return "[\\" if token[2] else token[0]


def _parts(argument: Any) -> list[Any]:
    """The expressions directly inside one node of `re`'s tree."""
    if isinstance(argument, _parser.SubPattern):
        return [argument]
    if isinstance(argument, tuple | list):
        return [part for item in argument for part in _parts(item)]
    return []


def _size(tree: Any) -> int:
    """The number of nodes, with what must be repeated written out."""
    total = 1
    for kind, argument in tree:
        inside = sum(map(_size, _parts(argument)))
        if kind.name.endswith("_REPEAT"):
            inside *= argument[0] + 1
        total += max(inside, 1)
    return total


def _paths(tree: Any, length: int) -> float:
    """No fewer than the ways that `re` can try, from one place in a text of this length."""
    total = 1.0
    for kind, argument in tree:
        inside = max(sum(_paths(part, length) for part in _parts(argument)), 1)
        if kind.name == "GROUPREF":
            inside = length
        elif kind.name.endswith("_REPEAT"):
            least, most, _ = argument
            if inside == 1:
                inside = min(most - least, length) + 1
            else:
                inside = inside + 1 if most == 1 else math.inf
        total *= inside
    return total
