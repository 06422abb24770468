"""The opt-outs that header fields and `meta` elements declare, and their names in the tables."""

import re
from collections.abc import Iterable

NOAI, NOINDEX, NOARCHIVE = "noai", "noindex", "noarchive"
TDM_RESERVED = "tdm-reservation"
TDM_ALLOWED = "tdm-allowed"  # no opt-out: it lifts a reservation that the site made
AI_CRAWLERS = "ai-crawlers"
SIGNALS = ("ai-train=no", "ai-input=no", "search=no")
TDMREP_PATH = "/.well-known/tdmrep.json"

# Crawlers that gather data for AI, and names that exist only to refuse that use. Those that fetch
# a page when a person asks, or for a search engine alone, are not here.
AI_AGENTS = frozenset(
    [
        *("ai2bot", "ai2bot-dolma", "amazonbot", "anthropic-ai", "applebot-extended"),
        *("bytespider", "ccbot", "claude-web", "claudebot", "cohere-ai"),
        *("cohere-training-data-crawler", "deepseekbot", "diffbot", "facebookbot"),
        *("google-cloudvertexbot", "google-extended", "gptbot", "imagesiftbot", "img2dataset"),
        *("meta-externalagent", "omgili", "omgilibot", "pangubot", "perplexitybot", "timpibot"),
        *("webzio-extended", "youbot"),
    ]
)
# Whose instructions count. One for Googlebot alone says nothing of archives or data sets.
ADDRESSED = AI_AGENTS | {"*", "robots", "scrapy-archiver"}

# The names that each header field can give.
FIELDS = {
    "x-robots-tag": (NOAI, NOINDEX, NOARCHIVE),
    "tdm-reservation": (TDM_RESERVED, TDM_ALLOWED),
    "content-signal": SIGNALS,
}
_DIRECTIVES = {NOAI: NOAI, NOINDEX: NOINDEX, "none": NOINDEX, NOARCHIVE: NOARCHIVE}
_WORD = re.compile(r"([\w*-]++)\s*+(:?)")
_HAS_A_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
_SIGNAL = re.compile(r"(?<![\w-])(ai-train|ai-input|search)\s*+=\s*+(yes|no)\b", re.I)


def _directives(value: str, agent: str, is_image: bool) -> set[str]:
    """In `googlebot: noindex, noarchive`, the name holds for all that follows it."""
    found = set()
    is_value = False
    for word, colon in _WORD.findall(value.lower()):
        if is_value or word[0].isdigit():  # such as the `none` of `max-image-preview: none`
            is_value = False
        elif colon:
            is_value = word in _HAS_A_VALUE
            agent = agent if is_value else word
        elif word == NOAI or (is_image and word == "noimageai"):
            found.add(NOAI)
        elif word in _DIRECTIVES and agent in ADDRESSED:
            found.add(_DIRECTIVES[word])
    return found


def signals_in(value: str) -> dict[str, bool]:
    """For each use that a `Content-Signal` speaks of, its opt-out and whether that is made."""
    return {f"{use.lower()}=no": said.lower() == "no" for use, said in _SIGNAL.findall(value)}


def declared(fields: Iterable[tuple[str, str]], *, is_image: bool = False) -> set[str]:
    """The names that these header fields give, or these names and contents of `meta` elements."""
    found: set[str] = set()
    for given, value in fields:
        name = given.strip().lower()
        if name == "x-robots-tag" or name in ADDRESSED:
            found |= _directives(value, "*", is_image)
        elif name == "content-signal":
            found.update(signal for signal, is_made in signals_in(value).items() if is_made)
        elif name == "tdm-reservation" and (said := value.strip(" \t\r\n\"'")[:1]) in ("0", "1"):
            found.add(TDM_RESERVED if said == "1" else TDM_ALLOWED)
    return found
