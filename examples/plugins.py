"""A link extractor, a scope rule and a protocol. docs/extending.md says how to turn them on."""

from archiver.plugins import Body, Document, Exchange, Fetch, Kind, now


def playlist(data: bytes, document: Document) -> None:
    """The tracks of an M3U playlist are its embeds."""
    for line in data.decode("utf-8", "replace").splitlines():
        if line.strip() and not line.startswith("#"):
            document.add(document.embeds, line.strip())


def no_print_views(url: str, kind: Kind) -> str | None:
    """What it returns is the reason that `archiver why` gives."""
    return "print-view" if kind is Kind.PAGE and "/print/" in url else None


class MemoClient:
    """A toy protocol, whose answer to any URL is the URL."""

    def __init__(self, options: object, resolver: object) -> None:
        pass

    async def fetch(self, fetch: Fetch) -> Exchange:
        if fetch.pace:
            await fetch.pace()  # last of all before the request, since it keeps the delay
        return Exchange(fetch.url, now(), Body.of(fetch.url.encode()), "text/plain")

    async def close(self) -> None:
        pass
