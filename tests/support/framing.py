"""Drives the response parser, and holds it to its promises. For property tests and fuzzing."""

from archiver.net.errors import FetchError
from archiver.net.framing import Headless, ResponseParser
from archiver.web.head import parse_head


def outcome(pieces, method="GET", limit=1024, closed=True, headless=Headless.NEVER):
    parser = ResponseParser(method, limit, headless)
    try:
        payload = b"".join([parser.feed(piece) for piece in pieces])
    except FetchError as error:
        assert error.reason in ("bad-response", "header-size")
        assert parser.head is None
        return error.reason
    payload += parser.finish(closed)
    if parser.head and parser.head.implied:
        assert (parser.raw_head, payload) == (b"", b"".join(pieces))
    else:
        assert parser.head == parse_head(parser.raw_head)
    assert parser.complete or not parser.reusable
    assert len(parser.interim) <= limit
    return bytes(parser.interim), parser.raw_head, payload, parser.complete, parser.reusable


def split(data, cuts):
    edges = sorted({cut % (len(data) + 1) for cut in cuts})
    return [data[start:end] for start, end in zip([0, *edges], [*edges, len(data)], strict=True)]


def check_any_split(data, cuts, **options):
    whole = outcome([data], **options)
    assert outcome(split(data, cuts), **options) == whole
    if not isinstance(whole, str) and b"X-Crawler-" not in whole[1]:
        assert whole[1] + whole[2] in data
