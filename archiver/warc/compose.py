"""Lays an exchange out as WARC 1.1 records. The HTTP bytes pass through untouched."""

import hashlib
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from archiver.exchange import Body, Exchange
from archiver.times import iso, now
from archiver.version import VERSION
from archiver.warc.compress import member, streamed_member
from archiver.warc.digests import sha256_label
from archiver.warc.record import HEADS, IDENTICAL_PAYLOAD, MAYBE_TRUNCATED, NOT_MODIFIED
from archiver.warc.rendering import RENDERED

_REQUEST = "application/http; msgtype=request"
_RESPONSE = "application/http; msgtype=response"
_END = b"\r\n\r\n"
_WHOLE_IN_MEMORY = 8 << 20
_HASHED_IN_STEPS = 64 << 10

# Seeded by the system in each process. A system call for each id would give up the GIL.
_ids = random.Random()
os.register_at_fork(after_in_child=_ids.seed)


@dataclass(frozen=True, slots=True)
class Original:
    """A whole stored record that a revisit can point at."""

    record_id: str
    url: str
    time: datetime
    digest: str


@dataclass(slots=True, eq=False)
class Draft:
    """A record that is not yet compressed. Its block is `start` and then `body`."""

    fields: dict[str, str]
    start: bytes = b""
    body: Body | None = None

    @property
    def size(self) -> int:
        """Of its block."""
        return len(self.start) + (self.body.size if self.body else 0)

    def members(self, level: int) -> Iterator[bytes]:
        """The pieces of this record's gzip member."""
        body = self.body
        if body is not None and body.size > _WHOLE_IN_MEMORY:
            yield from streamed_member(self._pieces(body))
            return
        payload = body.read() if body else b""
        digest = _sha256(self.start, payload)
        header = self._header(len(self.start) + len(payload), digest)
        yield member(b"".join((header, self.start, payload, _END)), level)

    def _pieces(self, body: Body) -> Iterator[bytes]:
        digest = hashlib.sha256(self.start)
        for chunk in body.chunks():
            digest.update(chunk)
        yield self._header(len(self.start) + body.size, digest.hexdigest()) + self.start
        yield from body.chunks()
        yield _END

    def _header(self, size: int, sha256: str) -> bytes:
        lines = "".join([f"{name}: {value}\r\n" for name, value in self.fields.items()])
        if lines.count("\n") != len(self.fields) or lines.count("\r") != len(self.fields):
            lines = "".join(f"{n}: {' '.join(v.split())}\r\n" for n, v in self.fields.items())
        ending = f"WARC-Block-Digest: sha256:{sha256}\r\nContent-Length: {size}\r\n\r\n"
        return f"WARC/1.1\r\n{lines}{ending}".encode("utf-8", "replace")


def _sha256(start: bytes, payload: bytes) -> str:
    """hashlib gives up the GIL from 2 KiB on, and getting it back takes longer than the hash."""
    digest, view = hashlib.sha256(start), memoryview(payload)
    step = len(payload) if len(payload) > _HASHED_IN_STEPS else 2047
    for at in range(0, len(payload), step):
        digest.update(view[at : at + step])
    return digest.hexdigest()


def new_record_id() -> str:
    """A random UUID, in the form of a WARC-Record-ID."""
    digits = _ids.randbytes(16).hex()  # the `uuid` module is slower
    variant = "89ab"[int(digits[16], 16) % 4]
    groups = digits[:8], digits[8:12], "4" + digits[13:16], variant + digits[17:20], digits[20:]
    return f"<urn:uuid:{'-'.join(groups)}>"


def payload_digest(body: Body) -> str:
    """The value of WARC-Payload-Digest for a body."""
    return sha256_label(body.chunks())


def warcinfo(filename: str, about: dict[str, str]) -> Draft:
    """The first record of every object."""
    info = {"software": f"scrapy-archiver/{VERSION}", "format": "WARC File Format 1.1", **about}
    fields = {
        "WARC-Type": "warcinfo",
        "WARC-Record-ID": new_record_id(),
        "WARC-Date": iso(now()),
        "WARC-Filename": filename,
        "Content-Type": "application/warc-fields",
    }
    return Draft(fields, "".join(f"{k}: {v}\r\n" for k, v in info.items()).encode())


def _companion(number: int, kind: str, content_type: str, block: bytes, main: Draft) -> Draft:
    """Its id is the main record's with `number` added to the last digit.

    Random digits do not compress, and ids are much of what a page's next version adds.
    """
    main_id = main.fields["WARC-Record-ID"]
    fields = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"{main_id[:-2]}{(int(main_id[-2], 16) + number) % 16:x}>",
        "WARC-Date": main.fields["WARC-Date"],
        "WARC-Target-URI": main.fields["WARC-Target-URI"],
        "WARC-Concurrent-To": main.fields["WARC-Record-ID"],
        "Content-Type": content_type,
    }
    return Draft(fields, block)


def _reference(original: Original, profile: str) -> dict[str, str]:
    return {
        "WARC-Type": "revisit",
        "WARC-Profile": profile,
        "WARC-Refers-To": original.record_id,
        "WARC-Refers-To-Target-URI": original.url,
        "WARC-Refers-To-Date": iso(original.time),
        "WARC-Payload-Digest": original.digest,
    }


def compose(
    exchange: Exchange,
    digest: str,
    extra: dict[str, str],
    original: Original | None,
    rendering: bytes | None = None,
) -> tuple[list[Draft], Draft]:
    """The records of one exchange in order, and the main one among them.

    `rendering` is the block of one more record: see `warc.rendering`.
    """
    head = exchange.head
    if head and head.implied:  # other tools cannot read a response record that has no head
        head = None
    fields = {
        "WARC-Type": "response" if head else "resource",
        "WARC-Record-ID": new_record_id(),
        "WARC-Date": iso(exchange.time),
        "WARC-Target-URI": exchange.url,
        "WARC-Payload-Digest": digest,
        "Content-Type": _RESPONSE if head else exchange.mime or "application/octet-stream",
        **extra,
    }
    if exchange.address:
        fields["WARC-IP-Address"] = exchange.address
    if exchange.truncated:
        fields["WARC-Truncated"] = exchange.truncated
    if exchange.unverified:
        fields["Archiver-Unverified"] = exchange.unverified
    if exchange.end_unconfirmed:
        fields[MAYBE_TRUNCATED] = "the TLS connection ended without close_notify"
    if exchange.reconstructed:
        fields["Archiver-Reconstructed"] = "true"
    main = Draft(fields, exchange.raw_head, None if original else exchange.body)
    aside = exchange.interim
    if original and head and head.status == 304:
        # With the 304's head in the block, pywb would replay an empty 304.
        fields |= _reference(original, NOT_MODIFIED)
        del fields["Content-Type"]
        main.start, aside = b"", aside + exchange.raw_head
    elif original:
        fields |= _reference(original, IDENTICAL_PAYLOAD)
        fields["WARC-Truncated"] = "length"
        fields["Archiver-Payload-Length"] = str(exchange.body.size)
    drafts = [main]
    if exchange.request:
        drafts.insert(0, _companion(1, "request", _REQUEST, exchange.request, main))
        if exchange.method != "GET":
            # Indexers put the body in the key only if the second record names the first.
            fields["WARC-Concurrent-To"] = drafts[0].fields["WARC-Record-ID"]
    if rendering:
        fields[RENDERED] = "true"
        drafts.append(_companion(2, "metadata", "application/warc-fields", rendering, main))
    if aside:
        # Under any other type, indexers list this record and pywb replays it for the URL.
        drafts.append(_companion(3, "metadata", "application/warc-fields", HEADS + aside, main))
    return drafts, main
