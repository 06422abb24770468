"""Checks a record against its digests, in the algorithms and alphabets that WARC writers use."""

import base64
import hashlib
from collections.abc import Iterable

from archiver.warc.payload import dechunked
from archiver.warc.record import Record

_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")


def sha256_label(chunks: Iterable[bytes]) -> str:
    """`sha256:` and the digest in hex, as this product writes every digest."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return "sha256:" + digest.hexdigest()


def matches(declared: str | None, chunks: Iterable[bytes]) -> bool | None:
    """None if there is no digest, or its algorithm is unknown."""
    label, _, value = (declared or "").partition(":")
    algorithm = label.lower().replace("-", "")
    if algorithm not in _ALGORITHMS:
        return None
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    raw, written = digest.digest(), value.strip().rstrip("=").encode()
    return (
        written.lower() == raw.hex().encode()
        or written.upper() == base64.b32encode(raw).rstrip(b"=")
        or written == base64.b64encode(raw).rstrip(b"=")
        or written == base64.urlsafe_b64encode(raw).rstrip(b"=")
    )


def block_matches(record: Record) -> bool | None:
    """Whether the block has its WARC-Block-Digest. None if that cannot be told."""
    return matches(record.fields.get("warc-block-digest"), record.block.chunks())


def payload_matches(record: Record, declared: str | None) -> bool | None:
    """Writers differ on whether chunk framing and an odd head count, so either way is right."""
    found = matches(declared, record.payload())
    if found is False:
        found = matches(declared, dechunked(record))
    if found is False and (strict := record.strictly_read()):
        found = payload_matches(strict, declared)
    return found


def record_matches(record: Record) -> bool | None:
    """By its block digest or, lacking one, by its payload digest."""
    found = block_matches(record)
    if found is None and record.type in ("response", "resource"):
        return payload_matches(record, record.fields.get("warc-payload-digest"))
    return found
