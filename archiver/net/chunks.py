"""Removes the chunked transfer coding (RFC 9112, section 7.1). No I/O."""

import re

MAX_LINE = 16 << 10

_SIZE = rb"[ \t]*0*([0-9A-Fa-f]{1,15})[ \t]*"
_SIZE_LINE = re.compile(_SIZE + rb"(?:;[^\n]*|\r)?\n")
_FIRST_LINE = re.compile(rb"[\r\n]*+" + _SIZE_LINE.pattern)
_FIRST_LINE_SO_FAR = re.compile(rb"[\r\n]*+(?:[ \t]*+|" + _SIZE + rb"(?:;[^\n]*|\r)?)")


def looks_chunked(start: bytes) -> bool | None:
    """Whether a body opens with a chunk's size. None if more bytes are needed to tell."""
    if _FIRST_LINE.match(start, 0, MAX_LINE):
        return True
    return None if len(start) < MAX_LINE and _FIRST_LINE_SO_FAR.fullmatch(start) else False


class Dechunker:
    """Takes a chunked body in pieces of any size. It stops at the first break in the framing."""

    __slots__ = ("_after_data", "_left", "_line", "_room", "clean", "complete", "done")

    def __init__(self, max_trailer_size: int) -> None:
        self._line = b""
        self._left = 0
        self._after_data = False
        self._room = max_trailer_size
        self.complete = False  # the last chunk has come, so the payload is whole
        self.done = False  # nothing more is wanted
        self.clean = True  # no byte was out of place

    def feed(self, data: bytes) -> bytes:
        """The payload that these bytes hold."""
        pieces = []
        at, end = 0, len(data)
        while at < end and not self.done:
            if self._left:
                piece = data[at : at + self._left]
                pieces.append(piece)
                at += len(piece)
                self._left -= len(piece)
                continue
            stop = data.find(b"\n", at) + 1
            line = self._line + data[at : stop or end]
            at = stop or end
            self._line = b"" if stop else line
            if len(line) > MAX_LINE:
                self._give_up()
            elif stop:
                self._read_line(line)
        if at < end:
            self.clean = False
        return b"".join(pieces)

    def _read_line(self, line: bytes) -> None:
        blank = not line.strip(b"\r\n")
        if self.complete:
            self._room -= len(line)
            self.done = blank
            if self._room < 0:
                self._give_up()
        elif blank:
            self._after_data = False
        # Without a line end after a chunk, its size was wrong and payload could pass for a size.
        elif not self._after_data and (match := _SIZE_LINE.match(line)):
            self._left = int(match[1], 16)
            self._after_data = True
            self.complete = not self._left
        else:
            self._give_up()

    def _give_up(self) -> None:
        self.done = True
        self.clean = False
