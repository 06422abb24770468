"""How WARC and ARC announce a record, and the WARC record that each becomes."""

import hashlib
import io
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote_from_bytes

from warcio.recordloader import ARC2WARCHeadersParser

from archiver.exchange import Body
from archiver.warc.digests import sha256_label
from archiver.warc.reader import parse_fields
from archiver.warc.record import LOOSE_END_OF_HEAD, REPAIRED, Record

_WARC_START = re.compile(rb"WARC/\d\.\d{1,2}\r{0,2}\n")
_LENGTH = re.compile(rb"\ncontent-length[ \t]*:[ \t]*(\d{1,18})[ \t]*\r{0,2}\n", re.I)
_TYPE = re.compile(rb"\nwarc-type[ \t]*:", re.I)
# URL, address, date, media type, the five more fields of version 2, and length.
_ARC_LINE = re.compile(
    rb"^([a-zA-Z][\w+.-]{0,20}:[^\n\0]{0,8192}?) ([0-9a-fA-F.:-]{1,45}) (\d{12,17})"
    rb" ([^\n\0]{0,1024}?) (\d{1,18})\r{0,2}\n",
    re.M,
)
_URL_SIGNS = bytes(range(0x21, 0x7F))


@dataclass(frozen=True)
class Format:
    """WARC or ARC."""

    start: re.Pattern[bytes]  # how a record begins
    measure: Callable[[bytes], tuple[int, int] | None]  # the sizes of its header and its block
    record: Callable[[bytes, Body], Record]  # from a header and a block
    ending: bytes  # what follows a block
    has_digests: bool


def _measure_warc(data: bytes) -> tuple[int, int] | None:
    end = LOOSE_END_OF_HEAD.search(data)
    header = data[: end.end()] if end else b""
    lengths = _LENGTH.findall(header)
    # Two types are the mark of a cut header that runs on into the next one.
    if len(set(lengths)) != 1 or b"\0" in header or len(_TYPE.findall(header)) > 1:
        return None
    if parse_fields(header).get("content-length") != lengths[0].decode():
        return None
    return len(header), int(lengths[0])


def _warc_record(header: bytes, block: Body) -> Record:
    """The header stays byte for byte, unless a strict reader could not find the record's end."""
    if header.endswith(b"\r\r\n"):
        header = _with_repair(header.replace(b"\r\r\n", b"\r\n"), "lines ended in CR CR LF")
    fields = parse_fields(header)
    declared = int(fields["content-length"])
    if declared != block.size:
        header = _LENGTH.sub(b"\nContent-Length: %d\r\n" % block.size, header)
        header = _with_repair(header, f"the length was given as {declared}")
        fields = parse_fields(header)
    return Record(header, fields, block)


def _with_repair(header: bytes, fault: str) -> bytes:
    return header.rstrip(b"\r\n") + f"\r\n{REPAIRED}: {fault}\r\n\r\n".encode()


def _measure_arc(data: bytes) -> tuple[int, int] | None:
    line = _ARC_LINE.match(data)
    return (line.end(), int(line[5])) if line else None


def _arc_record(line: bytes, block: Body) -> Record:
    """The same input gives the same bytes, id included, so importing again adds nothing."""
    parts = _ARC_LINE.match(line)
    assert parts is not None
    url, mime = (quote_from_bytes(p, _URL_SIGNS) for p in (parts[1], parts[4].split(b" ")[0]))
    date = parts[3].decode()[:14].ljust(14, "0")
    # warcio knows only the five fields of version 1, with no space in any.
    plain = f"{url} {parts[2].decode()} {date} - {block.size}"
    fields = dict(ARC2WARCHeadersParser().parse(io.BytesIO(), plain).headers)
    record = Record(b"", {"warc-type": fields["WARC-Type"], "warc-target-uri": url}, block)
    digest = hashlib.sha256(line)
    for chunk in block.chunks():
        digest.update(chunk)
    fields["WARC-Record-ID"] = f"<{uuid.uuid5(uuid.NAMESPACE_URL, digest.hexdigest()).urn}>"
    if record.split()[0] is None:
        fields["Content-Type"] = mime or "application/octet-stream"
    if record.type == "response":
        fields["WARC-Payload-Digest"] = sha256_label(record.payload())
    else:
        del fields["WARC-IP-Address"]
    fields["WARC-Block-Digest"] = sha256_label(block.chunks())
    fields["Archiver-ARC-Header"] = quote_from_bytes(line.rstrip(), _URL_SIGNS + b" ")
    if int(parts[5]) != block.size:
        fields[REPAIRED] = f"the length was given as {int(parts[5])}"
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    header = f"WARC/1.0\r\n{lines}\r\n".encode()
    return Record(header, parse_fields(header), block)


WARC = Format(_WARC_START, _measure_warc, _warc_record, b"\r\n\r\n", has_digests=True)
ARC = Format(_ARC_LINE, _measure_arc, _arc_record, b"\n", has_digests=False)


def format_of(data: bytes) -> Format | None:
    """The format of the first record that starts in `data`."""
    found = [(match.start(), kind) for kind in (WARC, ARC) if (match := kind.start.search(data))]
    return min(found, key=lambda pair: pair[0])[1] if found else None
