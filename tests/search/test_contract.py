"""What search promises, on the local index and on OpenSearch alike."""

import os
import random
import shutil
import unicodedata
from collections import Counter
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

import archiver
from archiver.archive.blocks import add_block, lift_block
from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.search.extract import extract
from archiver.search.fulltext.searcher import Searcher
from tests.search.pages import SITE, day, marked, page, paths
from tests.support.archives import Page, add_segment
from tests.support.exports import exported
from tests.support.in_process import call
from tests.support.killing_at import killed_at
from tests.support.pdf import lines, pdf

pytestmark = pytest.mark.timeout(600)  # the first test on OpenSearch includes its start


@pytest.fixture(scope="module", params=["local", "opensearch"])
def engine(request, tmp_path_factory):
    """Has every search use one engine. `files` is where that keeps its indexes."""
    cache = tmp_path_factory.mktemp("indexes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARCHIVER_SEARCH_FOLDER", str(cache))
        if request.param == "local":
            yield SimpleNamespace(files=cache, writer="local.writer:LocalWriter")
        else:
            url, data = request.getfixturevalue("cluster")
            patch.setenv("ARCHIVER_OPENSEARCH", url)
            yield SimpleNamespace(files=data, writer="cluster:Cluster")


@pytest.fixture
def search(engine, archive):
    """Searches the test's own archive."""
    return archiver.open_archive().search


WRITTEN = {
    "/cafe": "The Café Müller opened on the Straße in Łódź.",
    "/decomposed": unicodedata.normalize("NFD", "Ein schöner Frühling in Việt Nam"),
    "/quotes": "It’s the keeper’s “little lamp”, isn't it?",
    "/chinese": "我们在北京大学学习Debian系统管理。",
    "/japanese": "東京でパッケージを管理する方法について",
    "/korean": "데비안 패키지를 설치하는 방법입니다",
    "/russian": "Ёлка стоит у Большого театра",
    "/greek": "Η ΟΔΟΣ προς την Αθήνα",
    "/arabic": "مَكْتَبَة الإسكندرية",
    "/thai": "ภาษาไทยไม่มีช่องว่าง",
    "/hindi": "यह किताब हिन्दी में है",
    "/code": "Call std::vector or os.path.join with type:int, a hy\u00adphen and a ﬁligree",
    "/long": "before " + "x" * 300 + " after " + "y" * 70_000 + " finally",
    "/%E7%81%AF%E5%8F%B0/gro%C3%9Fe_Br%C3%BCcke.html": "nothing of note",
    "https://xn--bcher-kva.example/": "a shop",
}


@pytest.fixture(scope="module")
def library(engine, tmp_path_factory):
    """Searches one archive, for the tests that only read."""
    place = str(tmp_path_factory.mktemp("library") / "archive")
    archive = Archive.open(place, create=True)
    filler = "Gulls circle over the grey water. " * 60
    first = [page(path, text) for path, text in WRITTEN.items()]
    first += [
        page("/news", "The bridge opens in May", title="Town news"),
        page("/titled", "A tower by the sea", title="Lighthouse"),
        page("/passing", f"{filler} An old lighthouse stands there. {filler}"),
        page("/apart", "The stone wall and the harbour"),
        page("/together", "Boats lie behind the harbour wall all through the winter"),
        page("/gone", "That lighthouse was not found", status=404),
        page("https://blog.example.org/", "Ein Leuchtturm, a lighthouse", lang="de"),
        page("https://notexample.org/", "Another lighthouse", mime="application/xhtml+xml"),
    ]
    news = add_segment(archive, first)[len(WRITTEN)]
    extract(archive, Settings())  # the rest is read straight from the records
    second = [
        page("/news", "", 10, original=news, status=304),
        page("/news", "The bridge opens in June", 20, title="Town news"),
        page("https://other.test/", "A new lighthouse", year=2027),
    ]
    add_segment(archive, second, collection="coast", crawl="c2")
    return archiver.open_archive(place).search


TYPED = {
    "/cafe": ["cafe muller", "CAFÉ", "cafe\u0301", "strasse", "STRAẞE", "lodz", "ｃａｆｅ"],
    "/decomposed": ["schöner", "fruhling", '"viet nam"'],
    "/quotes": ["keeper's", "keeper’s", '"little lamp"', "“little lamp”", "„little lamp“", "isn’t"],
    "/chinese": ["北京", "大学", "北京大学 管理", "学习debian", "「系统管理」"],
    "/japanese": ["パッケージ", "ﾊﾟｯｹｰｼﾞ", unicodedata.normalize("NFD", "パッケージ"), "東京　方法"],
    "/korean": ["패키지", "설치", unicodedata.normalize("NFD", "데비안")],
    "/russian": ["елка", "БОЛЬШОГО"],
    "/greek": ["οδός", "αθηνα"],
    "/arabic": ["مكتبة", "الاسكندرية"],
    "/thai": ["ภาษาไทย", "ช่องว่าง"],
    "/hindi": ["किताब"],
    "/code": ["std::vector", "os.path.join()", "type:int", "hyphen", "filigree"],
    "/long": ["x" * 300, f'"before {"x" * 300} after"', "finally"],
    "/%E7%81%AF%E5%8F%B0/gro%C3%9Fe_Br%C3%BCcke.html": ["灯台", "große brücke", "brucke note"],
    "https://xn--bcher-kva.example/": ["bücher", "bucher shop"],
}


@pytest.mark.parametrize("path", TYPED)
def test_it_finds_what_people_type(library, path):
    found = {query: paths(library(query)) for query in TYPED[path]}
    assert found == {query: [path] for query in found}


@pytest.mark.parametrize("query", ["京北", "ハッケーシ", "caf", '"lamp little"', "कताब", "x" * 299])
def test_it_does_not_find_what_is_only_alike(library, query):
    assert library(query).total == 0


def test_nothing_typed_is_a_syntax_error(library):
    for query in (
        '"lamp',
        'lamp"',
        "lamp:",
        ":lamp",
        "(lamp",
        "lamp\\",
        "lamp*",
        "lamp -",
        "lamp\0",
    ):
        assert paths(library(query)) == ["/quotes"], query
    for query in ("", '"', '""', ":", "-", "*", "\\", "a:b:c", "site:", "{}", "\ud800", "NOT", "%"):
        assert library(query).total == 0, query


def test_phrases_exclusion_and_rank(library):
    assert paths(library("harbour wall")) == ["/together", "/apart"]
    assert paths(library('"harbour wall"')) == ["/together"]
    assert paths(library("harbour -boats")) == ["/apart"]
    assert paths(library('harbour -"stone wall"')) == ["/together"]
    ranked = paths(library("lighthouse"))
    assert (ranked[0], ranked[-1]) == ("/titled", "/passing")


def test_filters(library):
    blog, other, xhtml = (
        "https://blog.example.org/",
        "https://other.test/",
        "https://notexample.org/",
    )

    def found(query="", **filters):
        return set(paths(library(f"lighthouse {query}", **filters)))

    assert found(site="example.org") == found("site:Example.org") == {"/titled", "/passing", blog}
    assert found("site:https://blog.example.org/") == found("lang:DE-at") == {blog}
    assert found("site:example.org/titled") == found(site="example.org/titled") == {"/titled"}
    assert found("-site:example.org") == found(site=["other.test", xhtml]) == {other, xhtml}
    assert found("-site:example.org/titled") == found() - {"/titled"}
    assert found(collection="coast") == found("crawl:c2") == found(start="2027") == {other}
    assert found("after:2026") == found("year:2027") == {other}
    assert found(end="2026") == found("before:2027") == found() - {other}
    assert found(mime="application/*") == found("type:application/xhtml+xml") == {xhtml}
    assert found(language="fr") == found("type:pdf") == set()
    assert paths(library("language:de")) == [blog]


def test_error_pages_are_left_out_unless_asked_for(library):
    assert library('"not found"').total == 0
    assert [hit.status for hit in library('"not found"', errors=True)] == [404]
    assert paths(library("lighthouse status:404")) == ["/gone"]


def test_a_url_is_given_once_with_the_version_that_matched(library):
    def times(query, **filters):
        return [hit.time for hit in library(query, **filters)]

    assert times("bridge") == times("june") == [day(20)]
    assert times("may") == times("may status:200") == [day(10)]  # it was unchanged then
    assert times("bridge", end="2026-01-05") == [day(1)]
    assert times("may june") == []
    (hit,) = library("bridge -june")
    assert (hit.title, hit.snippet, hit.status) == ("Town news", "The bridge opens in May", 200)


def test_totals_facets_and_paging(library):
    whole = library("lighthouse")
    assert (whole.total, whole.exact, whole.unread) == (5, True, 0)
    assert whole.facets == {
        "site": {"example.org": 3, "notexample.org": 1, "other.test": 1},
        "collection": {"default": 4, "coast": 1},
        "crawl": {"c1": 4, "c2": 1},
        "year": {"2026": 4, "2027": 1},
        "language": {"en": 4, "de": 1},
        "type": {"text/html": 4, "application/xhtml+xml": 1},
    }
    pages = [library("lighthouse", limit=2, page=number) for number in (1, 2, 3, 4)]
    assert [hit for one in pages for hit in one] == whole.hits
    assert {one.total for one in pages} == {library("lighthouse", limit=0).total} == {5}


def test_snippets_mark_the_words_as_they_were_written(library):
    assert marked(library("cafe strasse")[0]) == ["Café", "Straße"]
    assert marked(library("大学")[0]) == ["大学"]
    (hit,) = library('"old lighthouse"')
    assert marked(hit) == ["old lighthouse"] and len(hit.snippet) < 300


def test_it_follows_the_archive_and_indexes_each_text_once(search, archive, engine, monkeypatch):
    module, name = engine.writer.split(":")
    writer = getattr(import_module(f"archiver.search.fulltext.{module}"), name)
    put, real = [], writer.put_texts
    monkeypatch.setattr(writer, "put_texts", lambda w, texts: (put.extend(texts), real(w, texts)))

    assert search("tide").total == 0
    (first,) = add_segment(archive, [page("/a", "The tide turns")])
    assert paths(search("tide")) == ["/a"]
    add_segment(archive, [page("/b", "The tide turns", 2), page("/a", "", 3, original=first)])
    extract(archive, Settings())
    assert [hit.time for hit in search("tide")] == [day(3), day(2)]
    call("rearrange", "--all", "--dense")
    assert paths(search("tide")) == ["/a", "/b"]
    assert len(put) == 1
    shutil.rmtree("archive/catalog")
    call("reindex")
    assert paths(search("tide")) == ["/a", "/b"]


def test_a_revisit_is_found_once_its_original_arrives(search, archive):
    (original,) = add_segment(Archive.open("other", create=True), [page("/a", "The tide turns")])
    add_segment(archive, [page("/b", "", 2, original=original, status=304)])
    assert search("tide").total == 0
    add_segment(archive, [page("/a", "The tide turns")])
    assert paths(search("tide")) == ["/b", "/a"]


def test_a_rendered_page_is_found_by_what_the_browser_showed(search, archive):
    shown = [archiver.Rendering("App", text) for text in ("spring tide", "neap tide")]
    (first,) = add_segment(archive, [page("/app", "Loading", rendering=shown[0])])
    add_segment(archive, [page("/app", "Loading", 2, original=first, rendering=shown[1])])
    assert [search(word)[0].time for word in ("spring", "neap", "tide")] == [day(1), day(2), day(2)]


@pytest.mark.parametrize("extracted", [False, True])
def test_words_outside_the_main_text_are_found_and_count_for_less(search, archive, extracted):
    aside = "Boats at anchor</p><div class=sidebar><p>The ferry leaves at noon</div><footer>Quay"
    add_segment(archive, [page("/aside", aside, 2), page("/main", "We took the ferry home again")])
    if extracted:
        extract(archive, Settings())
    assert paths(search("ferry")) == ["/main", "/aside"]
    assert marked(search('"leaves at noon" boats quay')[0]) == ["Boats", "leaves at noon", "Quay"]


def test_plain_text_is_searched_but_not_robots_txt(search, archive):
    urls = [f"{SITE}/notes.txt", f"{SITE}/robots.txt"]
    add_segment(archive, [Page(url, f"# tide {url}".encode(), mime="text/plain") for url in urls])
    assert paths(search("tide type:text")) == paths(search("tide")) == ["/notes.txt"]


def test_hidden_pages_are_in_no_result_count_or_facet(search, archive):
    secret, _ = add_segment(
        archive, [page("https://secret.test/plan", "zebra herd", lang="fr"), page("/a", "a herd")]
    )
    add_segment(archive, [page("/copy", "", 2, original=secret)], collection="copies")
    before = search("herd")
    assert before.total == 3
    add_block(archive.store, "secret.test", hide=True)
    add_segment(archive, [page("https://secret.test/new", "zebra foal")])
    after = search("herd")
    assert (paths(after), after.total, after.unread) == (["/a"], 1, 0)
    assert not {"secret.test", "fr", "copies"} & {v for f in after.facets.values() for v in f}
    assert search("zebra", errors=True).total == search("site:secret.test").total == 0
    # A visible copy uncovers the text, but not the URL where it was first seen.
    add_segment(archive, [page("/open", "zebra herd", 3, lang="fr")])
    assert paths(search("zebra")) == ["/open", "/copy"]
    assert search("secret").total == search("zebra plan").total == 0
    lift_block(archive.store, "secret.test")
    assert search("zebra").total == 4


def holders(folder, word):
    found = []
    for path in (Path(place, name) for place, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):  # OpenSearch is tidying the other tests' indexes
            if word.encode() in path.read_bytes():
                found.append(path)
    return found


def test_discarding_leaves_no_file_with_the_words(search, archive, engine):
    word = "qjxzvkwyfmbg"
    add_segment(archive, [page("/a", word, title=word)])
    assert search(word).total == 1 and holders(engine.files, word)
    Searcher(archive, load({}).settings).discard()
    assert holders(engine.files, word) == []


@pytest.mark.parametrize("step", ["put_entries:1", "commit:3"])
def test_a_killed_update_loses_and_repeats_nothing(search, archive, engine, step):
    add_segment(archive, [page(f"/{n}", f"wave {n}") for n in range(5)])
    add_block(archive.store, "example.org/4", hide=True)
    if step.startswith("commit"):
        search("wave")
        add_block(archive.store, "example.org/3", hide=True)
    add_segment(archive, [page("/5", "wave 5"), page("/6", "wave 0")])
    killed_at(f"archiver.search.fulltext.{engine.writer}.{step}", "search", "wave")
    lift_block(archive.store, "example.org/4")
    add_block(archive.store, "example.org/3", hide=True)
    assert sorted(paths(search("wave"))) == ["/0", "/1", "/2", "/4", "/5", "/6"]


def test_every_capture_that_matches_can_be_listed(engine, archive):
    first, *_ = add_segment(
        archive, [page("/a", "ebb"), page("/b", "flood"), page("/c", "ebb gone", status=404)]
    )
    add_segment(archive, [page("/a", "", 2, original=first, status=304), page("/a", "flood", 3)])
    add_block(archive.store, "example.org/c", hide=True)

    def listed(text, query=None, **options):
        matches = Searcher(archive, load({}).settings).matcher(text)
        rows = filter(matches, ArchiveReader(archive, **options).find(query or Query()))
        return [(row.url.removeprefix(SITE), row.time.day) for row in rows]

    assert listed("ebb") == [("/a", 1), ("/a", 2)]
    assert listed("ebb", include_hidden=True) == [("/a", 1), ("/a", 2), ("/c", 1)]
    assert listed("-ebb", Query(url=f"{SITE}/a")) == [("/a", 3)]
    with pytest.raises(archiver.UsageError, match="no words"):
        listed("?")


def test_a_filter_finds_all_that_it_names(search, archive):
    def file(path, mime):
        return Page(SITE + path, pdf(lines(f"ebb {mime}")), mime=mime)

    pages = [
        page("/html", "ebb", year=2024),
        page("/xhtml", "ebb too", year=2025, mime="application/xhtml+xml"),
        page("/404", "ebb gone", status=404),
        page("/410", "ebb gone", status=410),
        Page(SITE + "/md", b"ebb", mime="text/markdown"),
        file("/1", "application/x-pdf"),
        file("/2.pdf", "application/octet-stream"),
        file("/3.pdf", "application/force-download"),
    ]
    add_segment(archive, pages)
    expected = {
        "type:html": ["/html", "/xhtml"],
        "type:pdf": ["/1", "/2.pdf", "/3.pdf"],
        "type:text": ["/md"],
        "type:text/html": ["/html"],
        "-type:pdf language:und": ["/md"],
        "status:4xx": ["/404", "/410"],
        "year:2024 year:2025": ["/html", "/xhtml"],
        "year:2024 year:2025 from:2025": ["/xhtml"],
    }
    assert {query: sorted(paths(search(f"ebb {query}"))) for query in expected} == expected


def test_a_file_that_came_whole_as_a_range_is_found_and_exported_but_its_parts_are_not(
    search, archive
):
    def ranged(path, body, length, mime, number=1):
        fields = {"Content-Range": f"bytes 0-{length - 1}/{len(body)}"}
        return Page(SITE + path, body[:length], day(number), mime, 206, fields)

    book = pdf(lines("ebb and flood"))
    pages = [
        ranged("/book", book, len(book), "application/pdf"),
        ranged("/book", book, 100, "application/pdf", 2),
        ranged("/note", b"ebb", 3, "text/plain"),
    ]
    add_segment(archive, pages)
    assert sorted(paths(search("ebb"))) == ["/book", "/note"]
    assert [hit.time for hit in search("book")] == [day(1)]
    extract(archive, Settings())
    assert {*archive.text.select(("text", "problem"), "true")} == {
        ("ebb and flood", None),
        ("ebb", None),
        ("", "truncated"),
    }
    assert sorted(row["text"] for row in exported()[0]) == ["ebb", "ebb and flood"]


WORDS = ["ash", "birch", "cedar", "elm", "fir", "oak"]


def random_captures(chance, count):
    """Few texts at few URLs, so that there are many copies and versions."""
    texts = [" ".join(chance.choices(WORDS, k=chance.randint(1, 4))) for _ in range(count // 3)]
    for number in range(count):
        url = f"https://{chance.choice('xyz')}.test/{chance.choice(WORDS)}/{chance.randrange(4)}"
        status = chance.choice([200] * 5 + [404])
        yield url, chance.choice(texts), 1900 + number, status


@pytest.mark.parametrize("most_listed", [1500, 2])
def test_random_searches_agree_with_a_plain_model(search, archive, monkeypatch, most_listed):
    monkeypatch.setattr("archiver.search.fulltext.local.matching._MOST_LISTED", most_listed)
    monkeypatch.setattr("archiver.search.fulltext.local.engine._HITS_AT_ONCE", 5 * most_listed)
    monkeypatch.setattr("archiver.search.fulltext.local.matching._COST_OF_LISTING", most_listed - 2)
    chance, held = random.Random(most_listed), []
    captures = [*random_captures(chance, 120)]
    for part in (captures[60:], captures[:60]):
        add_segment(archive, [page(u, text, year=y, status=s) for u, text, y, s in part])
        held += part
        for _ in range(15):
            terms = [
                (" ".join(chance.choices(WORDS, k=chance.choice([1, 1, 2]))), chance.random() < 0.3)
                for _ in range(chance.randint(1, 3))
            ]
            site, end = chance.choice([None, "x.test"]), chance.choice([2100, 1980])
            newest = {
                url: year
                for url, text, year, status in sorted(held, key=lambda row: row[2])
                if status == 200 and year <= end and (site or "") in url
                if all((f" {t} " in f" {text} " or f"/{t}/" in url) != out for t, out in terms)
            }
            query = " ".join(f'{"-" if out else ""}"{term}"' for term, out in terms)
            found = search(query, site=site, end=str(end), limit=100)
            assert {hit.url: hit.time.year for hit in found} == newest, query
            assert found.total == len(newest)
            assert found.facets["site"] == Counter(url.split("/")[2] for url in newest)
