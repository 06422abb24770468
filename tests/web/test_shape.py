import random

import pytest

from archiver.web.shape import is_shell, plain_text, shape_of

ARTICLE = "<p>" + "Words of an article. " * 20


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<div id="root"></div><script src="a.js"></script>', True),
        ("<app-root>Loading…</app-root><script type=module src=a.js></script>", True),
        (f"<noscript>{ARTICLE}</noscript><SCRIPT>start()</SCRIPT>", True),
        (f'<div id="root">{ARTICLE}</div><script src="a.js"></script>', False),
        ('<p>Moved.</p><script src="count.js"></script>', False),
        ('<div id="a"></div><script type="application/ld+json">{}</script>', False),
        ('<div id="root"></div><!-- <script src="a.js"></script> -->', False),
        ("", False),
        (f'<div id="root"></div><script>{"<p>Words</p>" * 2000}</script>', True),
        (f'<div id="root"></div><script src="a.js"></script>{"<br>" * 9000}{ARTICLE}', False),
    ],
    ids=lambda value: str(value)[:60],
)
def test_what_is_a_shell(html, expected):
    assert is_shell(html.encode(), "utf-8") is expected


def test_pages_of_one_template_have_one_shape():
    def page(folder, number, more=""):
        return shape_of(
            f'<script src="{folder}app.{number}f3a9b69c.js?v={number}"></script>{ARTICLE * number}'
            f'<script>show("{folder}", {number})</script><div id="ad-{number}"></div>{more}'
        )

    assert page("../", 1) == page("/static/", 22)
    assert page("", 1) != page("", 1, '<div id="comments"></div>')
    assert page("", 1) != page("", 1, '<img data-src="a.png">')
    assert page("", 1) != page("", 1, '<script src="map.js"></script>')


def test_a_page_with_no_script_and_no_frame_is_not_active():
    assert not shape_of(ARTICLE + "<p>The word script, and &lt;script&gt;").is_active
    assert shape_of('<body onload="go()">').is_active


@pytest.mark.parametrize("seed", range(5))
def test_the_text_is_what_stands_outside_tags_scripts_and_comments(seed):
    rng = random.Random(seed)
    unseen = ["<b>", "</p>", "<!-- x -->", "<script>x<y</script>", "<STYLE>x</style >", "<a b=c>"]
    for _ in range(200):
        pieces = rng.choices([*unseen, "word ", "é", "1 < 2 "], k=rng.randrange(12))
        assert plain_text("".join(pieces)) == "".join(p for p in pieces if p not in unseen)


@pytest.mark.parametrize("seed", range(5))
def test_broken_markup_has_a_bounded_shape(seed):
    rng = random.Random(seed)
    pieces = ["<script", "<div ", "id=", '"', "'", ">", "</div>", "<!--", "-->", "<a-b", " data-x="]
    for _ in range(300):
        html = "".join(rng.choices(pieces, k=rng.randrange(60)))
        assert all(len(mark) < 400 for mark in shape_of(html).marks)
        assert is_shell(html.encode(), "utf-8") <= shape_of(html).is_active
