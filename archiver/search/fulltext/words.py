"""Turns text into the words that are indexed and sought.

Pages, URLs and queries all pass through `fold`, and the engines only split its result at spaces,
so they cannot disagree about what a word is. A change here needs a new `backend.LAYOUT`.
"""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

# It goes on to the next ASCII letter, so that a sentence in Russian is one run and not ten.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f][^a-zA-Z]*")
# Normalising would join these to the word before them, as in `Java™` or a footnote's `word²`.
_RAISED = re.compile("[™℠¹²³⁰-⁹]")
# Accents, the vowel points of Hebrew and Arabic, the Arabic filler, and variation selectors.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a"
    "\u0640\u064b-\u065f\u0670\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f"
    "\U000e0100-\U000e01ef]"
)
# Scripts with no spaces between words: Thai, Lao, Myanmar, Khmer, Chinese and Japanese. Korean has
# spaces, but joins its particles to the noun. Each character is a word, and a query is a phrase.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
_EMOJI = re.compile("[\U0001f300-\U0001faff]")
# Letters that Unicode does not take apart, and what people type for them.
_TYPED_AS = {"æ": "ae", "œ": "oe", "þ": "th", "ʼ": " ", "ʻ": " ", "\u200c": " "}
_TYPED_AS |= dict(zip("øłđðħıŧیىکە", "olddhitييكه", strict=True))
_ASCII = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
_SHORT = 8  # characters of the longest run that is worth remembering
_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]*://(www\.)?", re.I)
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]{1,59})")


def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if _EMOJI.match(character) or (category[0] in "LMN" and _UNSPACED.match(character)):
        return f" {character} "
    if category[0] not in "LMN" and category != "Cf":
        return " "
    parts = _OPTIONAL.sub("", unicodedata.normalize("NFKD", character.casefold()))
    invisible = category == "Cf"  # such as a soft hyphen
    return "".join(_TYPED_AS.get(part, "" if invisible else part) for part in parts)


class _Folded(dict[int, str]):
    """A table for `str.translate`, which is filled as characters are met."""

    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_character(chr(code))
        return folded


_FOLDED = _Folded()


def _fold_characters(run: str) -> str:
    if _RAISED.search(run):  # `sub` is slow to start
        run = _RAISED.sub(r" \g<0> ", run)
    return unicodedata.normalize("NFKC", run).translate(_FOLDED)


_fold_short = lru_cache(maxsize=4096)(_fold_characters)  # most runs are one accent or quote


def _fold_run(found: re.Match[str]) -> str:
    run = found[0]
    return _fold_short(run) if len(run) <= _SHORT else _fold_characters(run)


def fold(text: str) -> str:
    """The text in lower case, with no accents, and with only spaces between its words.

    ASCII text keeps its length, so that a place in the result is a place in the text.
    """
    if not text.isascii():
        text = _BEYOND_ASCII.sub(_fold_run, text)
    return text.encode().translate(_ASCII).decode()


def words_of(text: str) -> tuple[str, ...]:
    """The words of a text, in order."""
    return tuple(fold(text).split())


def _decode_label(label: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return label[1].encode().decode("punycode")
    return label[0]


def fold_url(url: str) -> str:
    """As `fold`, of the URL as a browser shows it: decoded, and with no scheme or `www.`."""
    host, slash, rest = _SCHEME.sub("", url).partition("/")
    return fold(unquote(_PUNYCODE.sub(_decode_label, host) + slash + rest))
