"""Parsers for setting values. Each takes text or a native value, and raises ValueError."""

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

Parser = Callable[[Any], Any]

_QUANTITY = re.compile(r"\s*(-?\d+(?:\.\d*)?(?:e[+-]?\d+)?|-?\.\d+)\s*([a-z]*)\s*", re.I)
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base ** (power + 1)
    for power, prefix in enumerate("kmgtp")
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS = {"": 1, "ms": 0.001} | {
    name: seconds
    for names, seconds in (
        ("s sec second seconds", 1),
        ("m min minute minutes", 60),
        ("h hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for name in names.split()
}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


def _quantity(value: Any, units: Mapping[str, float], expected: str) -> float:
    match = _QUANTITY.fullmatch(str(value))
    if match is None or match[2].lower() not in units:
        raise ValueError(f"expected {expected}")
    result = float(match[1]) * units[match[2].lower()]
    if not math.isfinite(result):
        raise ValueError(f"expected {expected}")
    if result < 0:
        raise ValueError("it cannot be negative")
    return result


def size(value: Any) -> int:
    return int(_quantity(value, _BYTES, "a size such as 300MB or 16MiB"))


def duration(value: Any) -> float:
    return _quantity(value, _SECONDS, "a time such as 1.5, 500ms, 10m, 6h or 30d")


def number(value: Any) -> float:
    return _quantity(value, {"": 1}, "a number")


def count(value: Any) -> int:
    result = _quantity(value, {"": 1}, "a whole number")
    if result != int(result):
        raise ValueError("expected a whole number")
    return int(result)


def positive(parse: Parser) -> Parser:
    def parse_positive(value: Any) -> Any:
        result = parse(value)
        if result <= 0:
            raise ValueError("it must be more than zero")
        return result

    return parse_positive


def at_most(most: float, parse: Parser) -> Parser:
    def parse_bounded(value: Any) -> Any:
        result = parse(value)
        if result > most:
            raise ValueError(f"it can be at most {most:.15g}")
        return result

    return parse_bounded


def flag(value: Any) -> bool:
    try:
        return _TRUTH[str(value).strip().lower()]
    except KeyError:
        raise ValueError("expected true or false") from None


def text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | Mapping):
        raise ValueError("expected text")
    result = str(value).strip()
    if not result:
        raise ValueError("it cannot be empty")
    if re.search(r"[\x00-\x1f\x7f]", result):
        raise ValueError("it cannot hold control characters")
    return result


def name(value: Any) -> str:
    """Names become parts of object keys, state keys and WARC fields."""
    result = text(value)
    if not re.fullmatch(r"\w[\w.-]{0,63}", result):
        raise ValueError("a name has at most 64 letters, digits, dots, dashes and underscores")
    return result


def nearest(wrong: str, right: list[str]) -> str:
    """The end of a sentence that suggests the likeliest of `right`."""
    from difflib import get_close_matches

    close = get_close_matches(wrong, right, n=1, cutoff=0.5)
    return f"; did you mean {close[0]}?" if close else ""


def choice(*options: str) -> Parser:
    def parse_choice(value: Any) -> str:
        for option in options:
            if option.lower() == str(value).lower():
                return option
        raise ValueError(f"expected one of {', '.join(options)}{nearest(str(value), [*options])}")

    return parse_choice


def regex(value: Any) -> str:
    try:
        return re.compile(text(value)).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not a regular expression ({error})") from None


def list_of(parse: Parser, *, commas: bool = True) -> Parser:
    """Text is a JSON list, or else items between commas (or one item, if they may hold commas)."""

    def parse_list(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            try:
                items = json.loads(value)
            except ValueError:
                items = None
            if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
                items = [i for i in (value.split(",") if commas else [value]) if i.strip()]
            value = items
        if not isinstance(value, list | tuple):
            raise ValueError("expected a list")
        return tuple(parse(item) for item in value)

    return parse_list


def table_of(parse_key: Parser, parse_value: Parser) -> Parser:
    """Text is a JSON object, or KEY=VALUE pairs between commas."""

    def parse_table(value: Any) -> dict[Any, Any]:
        if isinstance(value, str):
            value = json.loads(value) if value.lstrip().startswith("{") else value.split(",")
        if isinstance(value, list | tuple):
            if not all("=" in str(pair) for pair in value):
                raise ValueError("expected KEY=VALUE")
            value = dict(str(pair).split("=", 1) for pair in value)
        if not isinstance(value, Mapping):
            raise ValueError("expected a table of keys and values")
        return {parse_key(key): parse_value(item) for key, item in value.items()}

    return parse_table
