"""What is asked of the finished archive: once of the release, and in each test run of this code."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import pyarrow.parquet
from warcio.archiveiterator import ArchiveIterator

from tests.release.fixture import json_lines, sha256
from tests.release.origin import DOCS, HIDDEN, NEWS

IMPORTED = "http://old.test/page"
FOREIGN_BODY = b"<title>From another crawler</title><p>It was written long ago, by other hands."

# The archive decides every value that these print.
FACTS = [
    "ls",
    f"ls {NEWS}t* --domain news.test --from 2000 --to 2999 --match ag --mime text/*",
    "ls --collection docs --crawl-id docs-2",
    f"get {NEWS}tagged",
    "block --list",
]
WHY = [NEWS + "tagged", NEWS + "private", "http://elsewhere.test/", "http://never.test/"]
# These print times, prices or sentences too. They run in this order, on one copy of the archive.
OTHERS = [
    "status",
    "report",
    "verify",
    "verify --quick",
    "estimate --pages 20M",
    "export -o plan.warc.gz --dry-run",
    "export -o out.warc.gz",
    "export -o out.jsonl",
    "import foreign.warc.gz",
    "extract",
    "reindex",
    "rearrange --all",
    "block spam.test --note Asked",
    "block spam.test --lift",
]
EXPORTS = ["out.warc.gz", "out.wacz", "out.cdxj", "out.jsonl", "out.parquet"]
# Routes for programs, whose bodies are compared, and pages for people, whose bodies are not.
DATA_ROUTES = [
    "/cdx?url=news.test/*",
    "/cdx?url=docs.test/*&output=json",
    "/cdx?url=old.test/page&output=json&fl=timestamp,url,status",
    f"/timemap/link/{NEWS}today",
    f"/timemap/json/{NEWS}today",
    f"/timemap/cdxj/{DOCS}today",
]
PAGE_ROUTES = [
    *("/", "/live", "/crawls", "/crawl?collection=news&id=news-2", "/search?q=Edition"),
    *("/static/style.css", "/static/live.js", "/static/icon.svg", "/no-such-page"),
    *(f"/url?url={NEWS}today", f"/timegate/{NEWS}today", f"/web/{NEWS}today"),
    *(f"/web/*/{NEWS}today", f"/web/2000/{NEWS}today", f"/web/2000id_/{HIDDEN}"),
    *(f"/web/20100102030405/{IMPORTED}", f"/web/20100102030405if_/{IMPORTED}"),
]


def write_foreign_warc(name="foreign.warc.gz", number=1):
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + FOREIGN_BODY
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {IMPORTED}\r\n"
        f"WARC-Record-ID: <urn:uuid:00000000-0000-4000-8000-{number:012}>\r\n"
        f"WARC-Date: {2009 + number}-01-02T03:04:05Z\r\nContent-Length: {len(block)}\r\n"
        "Content-Type: application/http; msgtype=response\r\n\r\n"
    )
    Path(name).write_bytes(gzip.compress(head.encode() + block + b"\r\n\r\n", mtime=0))


def _warc_records(data):
    """By another project's reader. Each export has a `warcinfo` of its own."""
    found = []
    for record in ArchiveIterator(io.BytesIO(data), no_record_parse=True):
        if record.rec_type != "warcinfo":
            found.append([*map(" ".join, record.rec_headers.headers)])
            found[-1].append(sha256(record.raw_stream.read()))
    return sorted(found)


def read_export(path):
    """What an exported file holds, as JSON data in a fixed order."""
    path = Path(path)
    if path.suffix == ".gz":
        return _warc_records(path.read_bytes())
    if path.suffix == ".wacz":
        with zipfile.ZipFile(path) as package:
            names = [name for name in package.namelist() if name.startswith("archive/")]
            pages = json_lines(package.read("pages/pages.jsonl").decode())[1:]
            records = _warc_records(b"".join(map(package.read, names)))
        return {"records": records, "pages": sorted([page["url"], page["ts"]] for page in pages)}
    if path.suffix == ".cdxj":
        return read_index(path.read_text())
    if path.suffix == ".jsonl":
        rows = json_lines(path.read_text())
    else:
        rows = json.loads(json.dumps(pyarrow.parquet.read_table(path).to_pylist(), default=str))
    return sorted(rows, key=lambda row: (row["url"], row["time"]))


def read_index(text):
    """Lines with their closing JSON object parsed, so that it may gain fields."""
    lines = [line.partition("{") for line in text.splitlines()]
    return [[start, json.loads(brace + rest) if brace else None] for start, brace, rest in lines]


def ask_route(served, path):
    answer = served.get(path)
    # Machines differ in their name for this one type.
    kind = answer.headers.get_content_type().replace("application/javascript", "text/javascript")
    found = {"status": answer.status, "type": kind}
    for name in ("Location", "Memento-Datetime"):
        found[name] = answer.headers.get(name, "").replace(served.url, "")
    if path in DATA_ROUTES:
        found["lines"] = read_index(answer.text.replace(served.url, ""))
    return found
