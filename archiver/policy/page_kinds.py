"""What `--render auto` learns: which kinds of page hold more than their markup shows.

Each find earns its kind some more renderings. When those have found nothing, its pages stay plain,
but for a check now and then.
"""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

# The names of a crawl's counts
RENDERED, SCRIPT_BUILT = "rendered", "script-built"

_SAMPLE = 2
_SHELL_SAMPLE = 10
_AFTER_ONE_FIND = 3  # a first find is most often a file that all pages of the kind share
_FOR_EACH_FIND = 10
_MOST_PATIENCE = 200
_FIRST_CHECK, _LAST_CHECK = 50, 400  # plain pages between two checks
_FEWEST_WORDS = 3
_MOST_WORDS = 2000
_MOST_SEARCHED = 200
_WORD = re.compile(r"[^\W\d_]{2,}")


class Choice(Enum):
    RENDER = auto()
    PLAIN = auto()
    WAIT = auto()  # the renderings that are under way will decide


@dataclass(slots=True)
class PageKind:
    """The pages of one site that have the same scripts and template."""

    is_shell: bool
    earlier_finds: int | None  # None if no earlier crawl had such a page
    finds: int = 0  # the renderings that found something
    under_way: int = 0
    _since_find: int = 0  # renderings begun since the last find, or under way at it
    _plain: int = 0  # pages since the last rendering
    _check_after: int = _FIRST_CHECK
    _words: set[str] = field(default_factory=set)  # that scripts have added to its pages

    def _patience(self) -> int:
        """How many renderings in a row may find nothing."""
        finds = max(self.finds, self.earlier_finds or 0)
        if finds > 1:
            return min(finds * _FOR_EACH_FIND, _MOST_PATIENCE)
        if self.is_shell:
            return _SHELL_SAMPLE
        if self.earlier_finds is None:
            return _AFTER_ONE_FIND if finds else _SAMPLE
        return 1

    def choose(self) -> Choice:
        """For its next page. After RENDER, call `finish`."""
        if self._since_find >= self._patience():
            if self.under_way:
                return Choice.WAIT
            self._plain += 1
            if self._plain <= self._check_after:
                return Choice.PLAIN
            self._check_after = min(2 * self._check_after, _LAST_CHECK)
        self._since_find += 1
        self.under_way += 1
        self._plain = 0
        return Choice.RENDER

    def finish(self, found: bool | None) -> None:
        """`found` is None for a rendering that failed, and so shows nothing either way."""
        self.under_way -= 1
        if found:
            self.finds += 1
            self._since_find, self._check_after = self.under_way, _FIRST_CHECK
        elif found is None:
            self._since_find = max(0, self._since_find - 1)

    @property
    def lesson(self) -> int:
        """The next crawl's `earlier_finds`. What earlier crawls found counts for less each time."""
        return min(
            max(self.finds, (self.earlier_finds or 0) // 2), _MOST_PATIENCE // _FOR_EACH_FIND
        )

    @property
    def is_rewarding(self) -> bool:
        """Whether more than one of its pages has had something of its own to find."""
        return self.finds > 1

    def has_new_words(self, shown: str, plain: str) -> bool:
        """Whether scripts added text to a page, beyond what they add to the others of its kind."""
        plain = plain.casefold()
        words = {*_WORD.findall(shown.casefold())} - {*_WORD.findall(plain)}
        if not self.is_shell:
            words -= self._words
        # Tags were removed with nothing in their place, which joins the words of two cells.
        added = [word for word in sorted(words)[:_MOST_SEARCHED] if word not in plain]
        if len(self._words) < _MOST_WORDS:
            self._words.update(added)
        return len(added) >= (1 if self.is_shell else _FEWEST_WORDS)
