"""Joins neighbouring spans into few ranged reads."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_GAP = 16 << 10  # reading over this costs about as much as another request
_MOST_ITEMS = 4096


@dataclass(slots=True)
class Range(Generic[T]):
    key: str
    start: int
    end: int
    items: list[T]


def ranges(items: Iterable[T], span: Callable[[T], tuple[str, int, int]]) -> Iterator[Range[T]]:
    """`span` gives an item's object, offset and length. Rows of a dense frame share one span."""
    held: Range[T] | None = None
    last = None
    for item in items:
        key, start, length = place = span(item)
        near = held and held.key == key and 0 <= start - held.end <= _GAP
        if held and (place == last or (near and len(held.items) < _MOST_ITEMS)):
            held.end = start + length
            held.items.append(item)
        else:
            if held:
                yield held
            held = Range(key, start, start + length, [item])
        last = place
    if held:
        yield held
