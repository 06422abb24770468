"""The language of a text, and how much of the text bears that out.

resiliparse's detector takes a mixture of two languages for a third. So it is asked about short
passages from all over the text, and a language needs half of them: unsure is better than wrong.
"""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from resiliparse.parse.lang import detect_fast, supported_langs

_PASSAGE = 250  # characters
_PASSAGES = 16
_FEWEST_LETTERS = 100  # a shorter text does not show its language
_SURE = 0.5  # the share of the passages that a language needs, unless the page declares it
_DOUBTED = 0.25  # below this share, a declared language may give way
_CODE = re.compile(r"\s*([a-z]{2,3})(?![a-z])", re.I)
_KNOWN = frozenset(supported_langs())
_DETECTED_AS = {"nb": "no", "nn": "no", "iw": "he", "in": "id"}
_NO_LANGUAGE = ("und", "mul", "zxx")
_KANA = re.compile("[\u3041-\u30fa]")
_HANGUL = re.compile("[\uac00-\ud7a3]")
_HAN = re.compile("[\u4e00-\u9fff]")
_CJK = re.compile("[\u3041-\u30fa\u4e00-\u9fff\uac00-\ud7a3]+")


class Language(NamedTuple):
    code: str | None  # ISO 639
    confidence: float | None  # the share of the passages that are in it, if they could tell


def _vote(passage: str, east_asian: str) -> str:
    """One character of Chinese, Japanese or Korean says as much as three or four letters."""
    if east_asian and 4 * sum(map(len, _CJK.findall(passage))) >= len(passage):
        return east_asian
    code = str(detect_fast(passage)[0])
    return (east_asian or "unknown") if code in ("ja", "ko", "zh") else code


def _east_asian(sample: str) -> str:
    """Their scripts tell the three apart, which the detector cannot in a few words."""
    if sample.isascii() or not (letters := "".join(_CJK.findall(sample))):
        return ""
    counts = {"ja": 4 * len(_KANA.findall(letters)), "ko": 4 * len(_HANGUL.findall(letters))}
    counts["zh"] = len(_HAN.findall(letters))
    return max(counts, key=counts.__getitem__)


def _shares(text: str) -> dict[str, float]:
    """The share of each language, the greatest first. Passages of code or figures have no say."""
    step = max(_PASSAGE, len(text) // _PASSAGES)
    passages = [text[start : start + _PASSAGE] for start in range(0, len(text), step)]
    sample = "".join(passages)
    if len([*islice(filter(str.isalpha, sample), _FEWEST_LETTERS)]) < _FEWEST_LETTERS:
        return {}
    east_asian, votes = _east_asian(sample), Counter[str]()
    for passage in passages:
        votes[_vote(passage, east_asian)] += len(passage)
    undecided = votes.pop("unknown", 0)
    total = max(votes.total(), undecided // 2)  # a few stray votes among many blanks prove nothing
    return {code: round(count / total, 2) for code, count in votes.most_common()}


def language_of(text: str, declared: str | None = None) -> Language:
    """`declared` is a tag such as `de-AT`. It stands, except in two cases that templates cause.

    They say `en` whatever the page holds, and name a language that a page is yet to be put into.
    """
    named = _CODE.match(declared or "")
    code = named[1].lower() if named and named[1].lower() not in _NO_LANGUAGE else None
    shares = _shares(text)
    if not shares:
        return Language(code, None)
    best, share = next(iter(shares.items()))
    detected = Language(best, share) if share >= _SURE else Language(None, None)
    if code is None:
        return detected
    as_detected = _DETECTED_AS.get(code, code)
    if as_detected not in _KNOWN:
        return Language(code, None)
    own = shares.get(as_detected, 0.0)
    if own < _DOUBTED and (code == "en" or detected.code == "en"):
        return detected
    return Language(code, own)
