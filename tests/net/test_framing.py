import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from archiver.net.chunks import MAX_LINE
from archiver.net.framing import Headless
from tests.support.framing import check_any_split, outcome, split

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
RENAMED = OK + b"X-Crawler-Transfer-Encoding: chunked\r\n\r\n"

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
cuts = st.lists(st.integers(0, 400), max_size=12)
chunks = st.lists(st.binary(min_size=1, max_size=40), max_size=5)
starts = st.sampled_from([b"", OK, CHUNKED, CHUNKED + b"1\r\na\r\n", b"HTTP/1.1 100 Go\n"])
words = st.sampled_from(
    [
        *(OK, b"\r\n", b"\n", b"\r", b" ", b"0", b"3", b"a", b";", b",", b"0\r\n\r\n"),
        *(b"Content-Length: ", b"Transfer-Encoding: chunked\r\n", b"Connection: close\r\n"),
    ]
)


def encode(pieces, end=b"\r\n", extension=b""):
    lines = [b"%X%s%s%s%s" % (len(piece), extension, end, piece, end) for piece in pieces]
    return b"".join(lines) + b"0" + end


@seeded
@given(starts, st.lists(words | st.binary(max_size=4), max_size=16), cuts, st.integers(1, 200))
def test_any_split_of_any_bytes_gives_the_same_result(start, parts, cuts, limit):
    data = start + b"".join(parts)
    check_any_split(data, cuts, limit=limit)
    check_any_split(data, range(len(data)), closed=False)


@seeded
@given(
    st.lists(st.sampled_from([b"HTTP", b"ICY", b"/", b"<p", b"\n", b" ", b"x", b"100", OK])),
    st.sampled_from(Headless),
    st.integers(1, 60),
)
def test_whether_there_is_a_head_does_not_depend_on_the_split(parts, headless, limit):
    data = b"".join(parts)
    check_any_split(data, range(len(data)), headless=headless, limit=limit)


@seeded
@given(chunks, st.sampled_from([b"\r\n", b"\n"]), st.sampled_from([b"", b" ", b';a="b"']), cuts)
def test_chunking_is_undone(pieces, end, extension, cuts):
    data = CHUNKED + encode(pieces, end, extension) + b"Expires: 0" + end + end
    assert outcome(split(data, cuts)) == (b"", RENAMED, b"".join(pieces), True, True)


@seeded
@given(chunks, st.integers(0, 400))
def test_a_cut_chunked_body_is_never_complete(pieces, cut):
    body = encode(pieces)
    sent = body[: cut % len(body)]
    _, head, payload, complete, _ = outcome([CHUNKED + sent])
    assert not complete
    assert b"".join(pieces).startswith(payload) if head == RENAMED else payload == sent


@pytest.mark.parametrize(
    ("fields", "body", "expected"),
    [
        (b"Content-Length: 2", b"abcd", (b"ab", True, False)),
        (b"Content-Length: 4, 4", b"abcd", (b"abcd", True, True)),
        (b"Content-Length : 0004", b"abcd", (b"abcd", True, True)),
        (b"Content-Length: 2\r\nContent-Length: 4", b"abcd", (b"abcd", True, False)),
        (b"Content-Length: 9\r\nContent-Length: 4", b"abcd", (b"abcd", True, False)),
        (b"Content-Length: 9\r\nContent-Length: 2", b"abcd", (b"abcd", False, False)),
        (b"Content-Length: -1", b"abcd", (b"abcd", True, False)),
        (b"Content-Length: \xb2", b"abcd", (b"abcd", True, False)),
        (b"Content-Length: 4\r\nConnection: x, Close", b"abcd", (b"abcd", True, False)),
        (b"Content-Length: 4\r\nTransfer-Encoding: identity", b"abcd", (b"abcd", True, True)),
        (b"Content-Length: 2\r\nTransfer-Encoding: gzip", b"abcd", (b"abcd", True, False)),
        (b"Transfer-Encoding: gzip, Chunked", b"1\r\na\r\n0\r\n\r\n", (b"a", True, True)),
        (b"Transfer-Encoding: chunked", b"\r\n1\r\na\r\n\r\n0\r\n\r\n", (b"a", True, True)),
        (b"Transfer-Encoding: chunked", b"1\r\na\r\n0\r\n", (b"a", True, False)),
        (b"Transfer-Encoding: chunked", b"1\r\na\r\n0\r\n\r\nx", (b"a", True, False)),
        (b"Transfer-Encoding: chunked", b"1\r\na0\r\n0\r\n\r\n", (b"a", False, False)),
        (b"Transfer-Encoding: chunked", b"1\r\na\r\nzz\r\n", (b"a", False, False)),
        (b"Transfer-Encoding: chunked", b"\r\nface it", (b"\r\nface it", True, False)),
        (b"Transfer-Encoding: chunked", b"12", (b"12", False, False)),
        (b"Transfer-Encoding: chunked\r\nContent-Length: 2", b"12", (b"12", True, False)),
    ],
)
def test_where_a_body_ends(fields, body, expected):
    assert outcome([OK + fields + b"\r\n\r\n" + body])[2:] == expected


def test_lines_in_a_chunked_body_are_bounded():
    long = b"1;" + b"x" * MAX_LINE
    assert outcome([CHUNKED, long])[1:4] == (CHUNKED, long, True)
    assert outcome([CHUNKED, b"1\r\na\r\n", long + b"\r\nb\r\n0\r\n\r\n"])[2:4] == (b"a", False)
    trailers = b"A: b\r\n" * 200 + b"\r\n"
    assert outcome([CHUNKED, b"1\r\na\r\n0\r\n", trailers])[2:] == (b"a", True, False)


def test_the_header_limit_is_exact_and_covers_what_comes_first():
    head = OK + b"\r\n"
    assert outcome([head], limit=19)[1] == head
    assert outcome([head], limit=18) == "header-size"
    assert outcome([b"\r\n"] * 600) == "header-size"
    assert outcome([b"HTTP/1.1 100 Continue\r\n\r\n"] * 50) == "header-size"
