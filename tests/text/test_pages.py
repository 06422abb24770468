"""The language of a text, and what is read from a page's markup."""

import random

import pytest
from selectolax.lexbor import LexborHTMLParser

from archiver.search import flat_text, text
from archiver.search.language import language_of
from archiver.search.markup import read_markup
from archiver.search.plain_markup import is_ordinary

ENGLISH = (
    "The package manager downloads each file from the nearest mirror, checks that it has not been "
    "changed on the way, and then asks whether you would like to keep the settings that you had. "
)
GERMAN = (
    "Die Brücke über die Donau wird im Mai eröffnet, und die Stadt lädt alle Bürgerinnen und "
    "Bürger zu einem großen Fest ein, das bis in die späten Abendstunden dauern soll. "
)
JAPANESE = "この設定を変更した場合は、管理者がシステム全体を再起動する必要があります。"
CHINESE = "修改这个设置以后，管理员需要重新启动整个系统，然后检查所有服务是否正常运行。"
KOREAN = "이 설정을 바꾼 다음에는 관리자가 시스템 전체를 다시 시작해야 합니다. "


@pytest.mark.parametrize(
    ("words", "declared", "language"),
    [
        (GERMAN * 3, None, ("de", 1.0)),
        (GERMAN * 3, "en-US", ("de", 1.0)),
        (ENGLISH * 4, "de", ("en", 1.0)),
        (GERMAN * 3, "lb", ("lb", 0.0)),
        (GERMAN * 3, "gsw", ("gsw", None)),
        (GERMAN * 3, "und", ("de", 1.0)),
        ("Ok", " FR_ca", ("fr", None)),
        (GERMAN + "\x00\x85\ufffe\U0010ffff\ud800" + GERMAN, None, ("de", 1.0)),
        ("Ok", None, (None, None)),
        ("12 345 " * 500, None, (None, None)),
        (JAPANESE * 9, None, ("ja", 1.0)),
        (CHINESE * 9, None, ("zh", 1.0)),
        (KOREAN * 9, None, ("ko", 1.0)),
        (ENGLISH * 6 + GERMAN * 6 + JAPANESE * 10, None, (None, None)),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_the_language_and_its_confidence(words, declared, language):
    assert language_of(words, declared) == pytest.approx(language, abs=0.02)


@pytest.mark.parametrize(
    ("translated", "code"), [(JAPANESE, "ja"), (CHINESE, "zh"), (GERMAN, "de")]
)
def test_a_partly_translated_page_is_never_taken_for_a_third_language(translated, code):
    chance, found = random.Random(1), set()
    for _ in range(100):
        weights = [chance.random(), chance.random(), 0.2]
        pieces = [ENGLISH, translated * 2, "# apt-get -y install libc6\n"]
        found.add(language_of("\n".join(chance.choices(pieces, weights, k=20))).code)
    assert found - {None} == {"en", code}


def test_links_are_those_of_a_browser_s_tree():
    pieces = ["<p>", "word ", "&amp;", "1 < 2", "<b class='a>b'>x</b>", "<br/>", "<abbr>y</abbr>"]
    pieces += ["<!-- <a href=no>no</a> -->", "<script>'<a href=no>'</SCRIPT >", "<a name=x></a>"]
    pieces += ["<textarea><a href=no></textarea>", "<style>/* <a href=no> */</style>"]
    forms = ['<a href="%d?a&amp;b&copy=1">', "<A\nHREF=%d>", "<a title='>' href='%d' href=no>"]
    chance = random.Random(1)
    for _ in range(300):
        html = ""
        for number in range(chance.randrange(6)):
            inside = "".join(chance.choices([*pieces[1:4], "<i>z</i>"], k=3))
            html += "".join(chance.choices(pieces, k=3)) + chance.choice(forms) % number
            html += inside + "</a>"
        anchors = LexborHTMLParser(html).css("a[href]")
        expected = [(a.attributes["href"], " ".join(a.text().split()), None) for a in anchors]
        assert [*read_markup(html).anchors] == expected, html


def test_an_anchor_s_attributes_count_in_any_order():
    pieces = [' href="a"', ' href="b#c"', ' href="#d"', ' href="e&amp;f"', ' rel="me"', ' HREF="g"']
    pieces += [' data-href="no"', ' title=" href="', ' class="h"', ' REL="tag"']
    chance = random.Random(1)
    for _ in range(500):
        html = f"<a{''.join(chance.choices(pieces, k=chance.randrange(5)))}>x</a>"
        attributes = LexborHTMLParser(html).css_first("a").attributes
        href = attributes.get("href", "").partition("#")[0]
        expected = [(href, "x", attributes.get("rel"))] if href else []
        assert [*read_markup(html).anchors] == expected, html


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<TITLE>A &amp;\n <b>B</title><title>No</title>", "A & <b>B"),
        ("<title/><p>No", None),
        ("<title>Open<p>No", "Open"),
        ("<svg><title>No</title></svg>", None),
    ],
)
def test_the_title(html, title):
    assert read_markup(html).title == title


@pytest.mark.parametrize("piece", ["<a ", '<a href="', "<a href=x><b>", "<!--", "<title>", "<meta"])
def test_markup_that_never_ends_is_read_once(piece):
    """In quadratic time, these would take hours."""
    assert len(read_markup(piece * 300_000).anchors) <= 1


def test_the_quick_check_passes_no_page_that_the_exact_ones_would_stop(monkeypatch):
    monkeypatch.setattr(flat_text, "MAX_NODES", 300)
    heavy = " ".join(f"a{number}" for number in range(12))
    pieces = ["<p>", "<div>", "</div>", "<b>x</b>", "<b>", "</b>", "</i>", "<i><u>x</u></i>", "x"]
    pieces += [f"<b {heavy}>", f"<A {heavy}>", '<a href="x">', "</a>", "<span>", "<!---->", "<br/>"]
    pieces += ['<span class="x">x</span>', '<a href="x">x</a>', "<code>x</code>"]
    chance, passed = random.Random(1), 0
    for _ in range(3000):
        some = chance.sample(pieces, 4)
        html = "".join(chance.choices(some, k=chance.randrange(50)))
        if is_ordinary(html, 300, 8, 7):
            passed += 1
            assert flat_text.fits_in_a_tree(html), html
            assert text._depth(text._NESTING, html) <= 8, html
            assert text._depth(text._FORMATTING, html) <= 7, html
    assert 300 < passed < 2700
