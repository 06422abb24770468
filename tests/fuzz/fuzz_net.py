"""Fuzzes HTTP framing. Needs atheris: python -m tests.fuzz.fuzz_net -max_total_time=60"""

import sys

import atheris

with atheris.instrument_imports(include=["archiver"]):
    from tests.support.framing import check_any_split

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
# The fuzzer cannot see into regular expressions, so each input starts part of the way in.
STARTS = [
    b"",
    b"HTTP/1.1 ",
    b"HTTP/1.1 103 Hints\r\n\r\n",
    b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: ",
    b"HTTP/1.1 200 OK\nContent-Length: 3\nContent-Length: ",
    b"HTTP/1.1 204 OK\r\nTransfer-Encoding: ",
    CHUNKED,
    CHUNKED + b"Content-Length: 2\r\n\r\n",
    CHUNKED + b"\r\n",
    CHUNKED + b"\r\n1\r\na\r\n",
    CHUNKED + b"\r\n1\r\na\r\n0\r\n",
]


def one_input(raw):
    if len(raw) < 6:
        return
    start, flags, cuts = STARTS[raw[0] % len(STARTS)], raw[1], raw[2:6]
    data = start + raw[6:]
    check_any_split(
        data,
        range(len(data)) if flags & 1 else [len(start) + cut for cut in cuts],
        method="HEAD" if flags & 6 == 6 else "GET",
        limit=cuts[0] + 1 if flags & 8 else 1024,
        closed=bool(flags & 16),
    )


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
