"""The reasons under Choices in docs/architecture.md. When one fails, try that library again."""

import csv
import gzip
import io
from email.message import Message
from http import cookiejar
from types import SimpleNamespace
from urllib.request import Request

import aioftp
import pytest
from protego import Protego
from rich import filesize
from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError
from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from archiver.display import human_size
from archiver.net.listing import parse_listing
from archiver.policy.robots import Robots
from archiver.transfer.importing.sources import SourceReader
from archiver.web.coding import decode
from archiver.web.cookies import CookieJar
from archiver.web.seeds import parse_seeds
from tests.support.foreign import members, response, text, write

RECORDS = [response(f"http://a.test/{n}", text(n)) for n in range(3)]


@pytest.mark.parametrize(
    ("values", "url", "right"),
    [
        (["a=1; Domain=github.io"], "https://b.github.io/", None),
        (["__Host-a=1"], "https://a.github.io/", None),
        (["a=1\r\nX: y"], "https://a.github.io/", None),
        (["a=" + "x" * 5000], "https://a.github.io/", None),
        (["a=1", "a=; Max-Age=0"], "https://a.github.io/", None),
    ],
    ids=["public suffix", "prefix", "line break", "size", "deleted at once"],
)
def test_cookiejar_sends_what_a_browser_would_not(values, url, right):
    fields = Message()
    for value in values:
        fields["Set-Cookie"] = value
    theirs = cookiejar.CookieJar(cookiejar.DefaultCookiePolicy(strict_domain=True))
    theirs.extract_cookies(SimpleNamespace(info=lambda: fields), Request("https://a.github.io/"))
    theirs.add_cookie_header(request := Request(url))
    ours = CookieJar()
    ours.store("https://a.github.io/", values)
    assert ours.header(url) == right != request.get_header("Cookie")


def test_urllib3_hides_a_cut_body_and_refuses_a_mislabelled_one():
    def theirs(data):
        return HTTPResponse(io.BytesIO(data), {"Content-Encoding": "gzip"}).data

    cut = gzip.compress(text(1))[:500]
    assert decode([cut], "gzip", 10_000) == (theirs(cut), "undecodable")
    assert decode([b"plain"], "gzip", 10_000) == (b"plain", None)
    with pytest.raises(DecodeError):
        theirs(b"plain")


def test_the_csv_sniffer_takes_a_list_of_urls_for_a_table():
    urls = ["http://a.test/1,2", "http://a.test/?a=,b"]
    assert csv.Sniffer().sniff("\n".join(urls), ",;\t|").delimiter == ","
    assert parse_seeds("\n".join(urls).encode()).urls == urls


@pytest.mark.parametrize(
    "line",
    [
        b"01-02-20  03:04PM                    7 name",
        b"-rw-r--r--   1 owner 7 Jan  1  2020 name",
        b"-rw-r--r--   1 owner group 7 2020-01-01 12:00 name",
    ],
    ids=["IIS", "no group", "ISO date"],
)
def test_aioftp_refuses_common_listings(line):
    assert parse_listing("LIST", line) == ({b"name": False}, True)
    with pytest.raises(ValueError, match="All parsers failed"):
        aioftp.Client().parse_list_line(line)


def test_aioftp_changes_a_name_that_ends_in_a_space():
    assert str(aioftp.Client().parse_mlsx_line(b"type=file; name ")[0]) == "name"
    assert parse_listing("MLSD", b"type=file; name ") == ({b"name ": False}, True)


def test_rich_has_no_sizes_to_three_figures():
    sizes = (1_230_000, 199_000)
    assert [human_size(size) for size in sizes] == ["1.23 MB", "199 kB"]
    assert [filesize.decimal(size, precision=2) for size in sizes] == ["1.23 MB", "199.00 kB"]


def read_both_ways(data, folder):
    """Our count of records and offsets of damage, and the sizes of the blocks that warcio gives."""
    damage = []
    files = SourceReader(folder, damage.append).files(write(folder / "source", data))
    count = sum(1 for _, records in files for _ in records)
    blocks = (r.raw_stream.read() for r in ArchiveIterator(io.BytesIO(data), no_record_parse=True))
    return count, [error.offset for error in damage], map(len, blocks)


def test_warcio_takes_a_cut_record_for_a_whole_one(tmp_path):
    count, damage, theirs = read_both_ways(members(RECORDS)[:-500], tmp_path)
    assert (count, damage) == (2, [len(members(RECORDS[:2]))])
    whole, _, cut = theirs
    assert cut < whole


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"".join(RECORDS)), b"".join([RECORDS[0], b"junk\r\n", *RECORDS[1:]])],
    ids=["one gzip member", "junk between records"],
)
def test_warcio_gives_up_on_records_that_are_whole(tmp_path, data):
    count, _, theirs = read_both_ways(data, tmp_path)
    assert count == len(RECORDS)
    with pytest.raises(ArchiveLoadFailed):
        list(theirs)


@pytest.mark.parametrize(
    ("text", "path", "right"),
    [
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/", False),
        ("User-agent: *\nDisallow: /*%3F", "/a?b", True),
        ("User-agent: scrapy\nDisallow: /", "/", True),
    ],
)
def test_protego_reads_more_into_a_rule_than_it_says(text, path, right):
    url, token = f"http://a.test{path}", "scrapy-archiver"
    assert Robots.from_text(text, token).allows(url) is right
    assert Protego.parse(text).can_fetch(url, token) is not right
