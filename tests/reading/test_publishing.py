"""With `serve --collection`, every route must answer as if the other collections did not exist."""

import re
import signal
from datetime import UTC, datetime

import pytest

from archiver.archive.blocks import add_block
from archiver.archive.crawls import CrawlRecord, save_crawl
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.catalog.crawl_log import LogEntry
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.errors import HiddenError
from archiver.rendering import Rendering
from archiver.server.app import make_app
from archiver.times import iso, timestamp
from archiver.transfer.importing.job import import_files
from tests.support.archives import Page, add_segment
from tests.support.cli import finish, wait_for
from tests.support.crawls import start_crawl, tree
from tests.support.foreign import record, write
from tests.support.in_process import call
from tests.support.serving import Served

SITE = "http://a.test"
# None of these may reach a reader: a page's words, its path, a header, a name, a crawl, a site.
SECRETS = ("zebra", "lounge", "cookie-of-a-member", "members", "crawl-of-them", "club.test")
PERSON = {"Accept": "text/html"}


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def page(path, word, number, **more):
    body = b"" if more.get("status") else f"<title>{word}</title><p>{word}</p>".encode()
    return Page(SITE + path, body, day(number), title=word, **more)


def fill(archive):
    """Gives the published rows and the others."""
    own = {"X-Session": "cookie-of-a-member"}
    private = [
        page("/lounge", "zebra", 2),
        page("/front", "zebra", 2),  # the same URL as a public page, and nearer to most times
        page("/front", "zebra", 9),
        page("/lounge/logo", "shared", 2, headers=own),
        page("/confirmed", "zebra", 2),
        Page("http://club.test/", b"<p>zebra", day(9), title="zebra"),
    ]
    private = add_segment(archive, private, "members", "crawl-of-them")
    public = [
        page("/front", "welcome", 1),
        page("/logo", "shared", 3, original=private[3]),
        page("/unchanged", "shared", 3, original=private[3], status=304),
    ]
    public = add_segment(archive, public, "news", "c1")
    public += add_segment(archive, [page("/vote", "ballot", 3)], "elections", "c2")
    # It names no page, and the last one of its URL is a member's.
    head = b"HTTP/1.1 304 Not Modified\r\n\r\n"
    bare = record("response", f"{SITE}/confirmed", head, Date="2026-01-04T00:00:00Z")
    bare = bare.replace(b"\r\nContent-L", b"\r\nContent-Type: application/http\r\nContent-L")
    import_files(archive, Settings(), [write("in.warc", bare)], "news", print)
    for name, crawl, number in (("news", "c1", 1), ("members", "crawl-of-them", 2)):
        started = iso(day(number))
        save_crawl(archive.store, CrawlRecord(name, crawl, started, True, None, started, 0))
        detail = "zebra" if name == "members" else "forbidden"
        about = "skipped", "robots", detail, None, name, crawl, crawl
        archive.log.append([LogEntry(f"{SITE}/left-out", "a.test", day(number), *about)])
    return public, private


def about_a_capture(server, row):
    """The answer of each route that can be asked for one capture."""
    stamp, path = timestamp(row.time), "/" + row.url.split("/", 3)[3]
    host = f"{stamp}-h-{row.domain.replace('.', '-')}.replay.localhost:{server.port}"
    served, when = f"http://{host}{path}", f"{row.time:%a, %d %b %Y %H:%M:%S} GMT"
    part = {"Range": f"bytes={row.offset}-{row.offset + row.length - 1}"}
    return {
        "/web/{rest:path}": server.get(f"/web/{stamp}/{row.url}", PERSON),
        "/web/ as sent": server.get(f"/web/{stamp}id_/{row.url}"),
        "/web/ in a tab": server.get(f"/web/{stamp}/{row.url}", {"Sec-Fetch-Dest": "document"}),
        "an archived origin": server.get(path, {"Host": host}),
        "/frame/banner": server.get("/frame/banner", url=served, page=served),
        "/cdx": server.get("/cdx", url=row.url, output="json"),
        "/timegate/{rest:path}": server.get(f"/timegate/{row.url}", {"Accept-Datetime": when}),
        "/timemap/{rest:path}": server.get(f"/timemap/link/{row.url}"),
        "/objects/{key:path}": server.get(f"/objects/{row.object}", part),
        "/url": server.get("/url", url=row.url),
        "/diff": server.get("/diff", url=row.url, a=row.record_id, b=row.record_id),
    }


def about_the_archive(server):
    wait_for(lambda: "Largest sites" in server.get("/").text)
    wait_for(lambda: "a.test" in server.get("/sites").text)
    wait_for(lambda: "being built" not in server.get("/search", q="a.test").text)
    return {
        "/": server.get("/"),
        "/live": server.get("/live"),
        "/crawls": server.get("/crawls"),
        "/crawl": server.get("/crawl", collection="members", id="crawl-of-them", reason="robots"),
        "/sites": server.get("/sites"),
        "/search": server.get("/search", kind="all"),
        "/search by words": server.get("/search", q="a.test"),
        "/search by a filter": server.get("/search", q="year:2026"),
        "/cdx of a prefix": server.get("/cdx", url=f"{SITE}/*", output="json"),
        "a URL that was left out": server.get(f"/web/2026/{SITE}/left-out", PERSON),
    }


def whole(answer):
    return f"{answer.headers}\n{answer.body.decode('latin-1')}"


def gives(answer, row):
    """Whether an answer has this capture's words or time, or its stored bytes."""
    marks = (row.title, timestamp(row.time), row.time.isoformat())
    return answer.status == 206 or (answer.status < 400 and any(m in whole(answer) for m in marks))


@pytest.mark.parametrize("has_index", [True, False], ids=["index", "no index, and a block"])
def test_no_route_shows_anything_of_another_collection(archive, has_index):
    public, private = fill(archive)
    if not has_index:
        add_block(archive.store, "elsewhere.test", hide=True)
    chosen = "--collection", "news", "--collection", "elections"
    with Served("archive", *chosen, "-s", f"lookup_index={has_index}") as server:
        for row in private:
            for route, answer in about_a_capture(server, row).items():
                assert "zebra" not in whole(answer) and "member" not in whole(answer), route
                assert answer.status not in (206, 451, 500), route
                if row.url != f"{SITE}/front" and row.url != f"{SITE}/confirmed":
                    assert answer.status >= 400 or route in ("/cdx", "/frame/banner"), route
        assert [line["timestamp"] for line in server.cdx(f"{SITE}/front")] == [timestamp(day(1))]
        assert server.cdx(f"{SITE}/lounge") == []

        answers = about_the_archive(server)
        for row in public:
            found = about_a_capture(server, row)
            # The stored record of a revisit names its original.
            refused = {"/objects/{key:path}"} if row.refers_to else set()
            assert {route for route in found if not gives(found[route], row)} == refused
            assert f"<p>{row.title}" in found["/web/ as sent"].text
            answers |= {(route, row.url): answer for route, answer in found.items()}
        for route, answer in answers.items():
            assert not [secret for secret in SECRETS if secret in whole(answer)], route

        assert re.search(r"\b5\W.{0,40}Captures|Captures.{0,40}\W5\b", answers["/"].text, re.S)
        assert answers["/crawl"].status == 404
        assert "forbidden" in answers["a URL that was left out"].text
        assert "/logo" in server.get("/search", q="shared").text
        for query in ({"q": "zebra"}, {"q": "collection:members"}, {"collection": "members"}):
            assert SITE not in server.get("/search", **query).text
        assert SITE not in server.get("/search", q="zebra", collection="members").text


def test_without_the_option_the_same_questions_get_the_secrets(archive):
    _, private = fill(archive)
    with Served() as server:
        found = about_a_capture(server, private[0])
        assert all(gives(answer, private[0]) for answer in found.values())
        for route, answer in about_the_archive(server).items():
            assert route == "/live" or any(secret in whole(answer) for secret in SECRETS), route
        assert "cookie-of-a-member" in whole(server.get(f"/web/2026/{SITE}/unchanged"))
        assert "zebra" in server.get(f"/web/20260104/{SITE}/confirmed").text


def test_no_route_is_left_out_of_these_tests(archive):
    tested = {"/", "/live", "/crawls", "/crawl", "/search", "/sites", "/url", "/diff", "/cdx"}
    tested |= {f"/{name}/{{rest:path}}" for name in ("web", "timegate", "timemap")}
    tested |= {"/frame/banner", "/objects/{key:path}"}
    routes = {route.path for route in make_app(archive, load({"lookup_index": False})).routes}
    assert routes - tested == {"/static/{name}", "/frame/open"}  # which read no archive


def test_a_running_crawl_of_another_collection_is_not_shown(archive, site):
    add_segment(archive, [page("/front", "welcome", 1)], "news")
    tree(site, 1000)
    crawler = start_crawl(site.url("/0"), "--collection", "members", "--delay", 0.5)
    try:
        with Served() as keeper, Served("archive", "--collection", "news") as server:
            wait_for(lambda: "members" in keeper.get("/live").text)
            for path in ("/live", "/", "/crawls"):
                assert "members" not in server.get(path).text
    finally:
        crawler.send_signal(signal.SIGINT)
        finish(crawler, code=None)


def test_a_reader_refuses_a_row_of_another_collection(archive):
    shown = Rendering("title", "text", (), None)
    (row,) = add_segment(archive, [page("/lounge", "zebra", 1, rendering=shown)], "members")
    reader = ArchiveReader(archive, collections=["news"])
    assert [*reader.find(Query())] == [*reader.briefs(Query())] == []
    for read in (reader.open, reader.rendering, reader.request, reader.own_head, reader.text):
        with pytest.raises(HiddenError):
            read(row)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (("--collection", "newz"), "no collection 'newz'; did you mean news?"),
        (("--collection", ""), "cannot be empty"),
        (("-s", "serve_collections="), "is empty"),
    ],
)
def test_a_wrong_name_is_refused_and_never_means_all(archive, given, complaint):
    add_segment(archive, [page("/front", "welcome", 1)], "news")
    assert complaint in call("serve", "--port", 0, *given, code=2).stderr
