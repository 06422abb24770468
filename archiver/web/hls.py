"""The playlists, segments and keys that an HLS playlist names (RFC 8216)."""

import re

from archiver.web.found import Document
from archiver.web.limits import MAX_URL_LENGTH

_LINE = re.compile(r"[^\s\ufeff][^\r\n]*+")
_ATTRIBUTE = re.compile(r'[:,]\s*+([A-Z0-9-]++)=(?:"([^"]*+)"?|([^,]*+))')
_VARIABLE = re.compile(r"\{\$([\w-]++)\}")
_URL_ATTRIBUTES = ("URI", "X-ASSET-URI")


def read_playlist(text: str, document: Document) -> None:
    """Adds what a player needs as embeds. A plain M3U list only links to its tracks."""
    # Those tracks are often radio streams, which never end.
    target = document.embeds if "#EXT-X-" in text else document.links
    variables: dict[str, str] = {}
    seen = set()  # byte ranges name one file many times
    for match in _LINE.finditer(text):
        line = match[0].rstrip()
        urls = []
        if not line.startswith("#"):
            urls = [line]
        elif line.startswith("#EXT-X-"):
            found = {name: quoted or bare for name, quoted, bare in _ATTRIBUTE.findall(line)}
            if line.startswith("#EXT-X-DEFINE:") and "NAME" in found:
                variables[found["NAME"]] = found.get("VALUE", "")
            urls = [found[name] for name in _URL_ATTRIBUTES if found.get(name)]
        for url in urls:
            if url not in seen:
                seen.add(url)
                if not document.add(target, _with_values(url, variables)):
                    return


def _with_values(url: str, variables: dict[str, str]) -> str:
    """The URL with each `{$name}` replaced. It stops once the result is too long to be fetched."""
    result = ""
    for number, piece in enumerate(_VARIABLE.split(url)):
        is_name = number % 2 == 1
        result += variables.get(piece, f"{{${piece}}}") if is_name else piece
        if len(result) > MAX_URL_LENGTH:
            break
    return result
