"""The language of a text, and how much of the text bears that out.

CLD2 divides a mixed text among its languages, and says when it is guessing. A language needs half
of the text: unsure is better than wrong.
"""

import re
from itertools import islice
from typing import NamedTuple

import pycld2

_PASSAGE = 250  # characters
_PASSAGES = 16
_FEWEST_LETTERS = 100  # a shorter text does not show its language
_SURE = 0.5  # the share of the text that a language needs, unless the page declares it
_DOUBTED = 0.25  # below this share, a declared language may give way
_CODE = re.compile(r"\s*([a-z]{2,3})(?![a-z])", re.I)
_NO_LANGUAGE = ("und", "mul", "zxx", "un", "xx", "xxx")
_RENAMED = {"iw": "he", "jw": "jv"}  # CLD2 has the older codes
_DETECTED_AS = {"nb": "no", "fil": "tl"}


class Language(NamedTuple):
    code: str | None  # ISO 639
    confidence: float | None  # the share of the text that is in it, if the text could tell


def _code(tag: str) -> str | None:
    found = _CODE.match(tag)
    code = found[1].lower() if found else None
    return None if code is None or code in _NO_LANGUAGE else _RENAMED.get(code, code)


_KNOWN = {_code(tag) for name, tag in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}


def language_names() -> dict[str, str]:
    """The English name of each language that can be detected, by its code."""
    names: dict[str, str] = {}
    for name, tag in pycld2.LANGUAGES:
        if name in pycld2.DETECTED_LANGUAGES and name[:2] != "X_" and (code := _code(tag)):
            names.setdefault(code, name.replace("_", " ").title())
    return names


def _shares(text: str) -> dict[str, float]:
    """The share of each language in passages from all over the text. Empty if it cannot tell."""
    step = max(_PASSAGE, len(text) // _PASSAGES)
    sample = "".join(text[start : start + _PASSAGE] for start in range(0, len(text), step))
    sample = " ".join(sample.split())
    if len([*islice(filter(str.isalpha, sample), _FEWEST_LETTERS)]) < _FEWEST_LETTERS:
        return {}
    if not sample.isprintable():  # CLD2 refuses control characters
        sample = "".join(filter(str.isprintable, sample))
    is_reliable, _, found = pycld2.detect(sample, isPlainText=True)
    percents: dict[str, int] = {}
    for _, tag, percent, _ in found if is_reliable else ():
        if code := _code(tag):  # the two scripts of Chinese add up
            percents[code] = percents.get(code, 0) + percent
    return {code: percent / 100 for code, percent in percents.items()}


def language_of(text: str, declared: str | None = None) -> Language:
    """`declared` is a tag such as `de-AT`. It stands, except in two cases that templates cause.

    They say `en` whatever the page holds, and name a language that a page is yet to be put into.
    """
    code, shares = _code(declared or ""), _shares(text)
    if not shares:
        return Language(code, None)
    best = max(shares, key=shares.__getitem__)
    detected = Language(best, shares[best]) if shares[best] >= _SURE else Language(None, None)
    if code is None:
        return detected
    as_detected = _DETECTED_AS.get(code, code)
    if as_detected not in _KNOWN:
        return Language(code, None)
    own = shares.get(as_detected, 0.0)
    if own < _DOUBTED and "en" in (code, detected.code):
        return detected
    return Language(code, own)
