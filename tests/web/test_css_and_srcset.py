import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.web.css import css_urls
from archiver.web.srcset import srcset_urls

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("@import \"a\"; @IMPORT/**/'b' print; @import url(c);", ["a", "b", "c"]),
        (r"p{x:URL( a\29 \ b ) \75rl('c\'')}", ["a) b", "c'"]),
        ('/* url(a) */ p{content:"url(b) /*"; x:url(c)} /* url(d)', ["c"]),
        ("p{x:url(a/*b*/c) myurl(d) url() url('') url (e)}", ["a/*b*/c"]),
        ("p{x:url(a b) url(c'd) url(e)}", ["e"]),
        ('p{x:image-set("a" type("image/png"), url(b) 2x, "c" 3x); y:"d"}', ["a", "b", "c"]),
        ('@font-face{src:url(a) format("woff"), local("b"), src("c")}', ["a", "c"]),
        ('@namespace url(a); @namespace s url("b"); p{x:url(c)}', ["c"]),
        ('p{x:url("a\\\nb") url("broken\n) url(c)}', ["ab", "c"]),
        (r"p{x:url(\0 \110000 \d800 )}", ["\ufffd" * 3]),
        ("p{x:url(a", ["a"]),
    ],
)
def test_css(text, urls):
    assert [found.url for found in css_urls(text)] == urls


@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "/* url(x) ' */", 'a{b:"url(x)"}', "c:calc((1)*2);", "\\'"]),
            st.sampled_from(["url({})", 'URL( "{}" )', "@import '{}';", 'image-set("{}" 1x)']),
            st.text("ab/*()'\" \n\\é😀", min_size=1, max_size=8),
        ),
        max_size=5,
    )
)
def test_css_gives_back_what_was_escaped(items):
    written = ["".join(c if c in "ab/*é" else f"\\{ord(c):x} " for c in url) for *_, url in items]
    text = " ".join(f"{n} {form.format(w)}" for (n, form, _), w in zip(items, written, strict=True))
    found = list(css_urls(text))
    assert [span.url for span in found] == [url for *_, url in items]
    assert [text[span.start : span.end] for span in found] == written


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("a 1x,b 2x", ["a", "b"]),
        (" ,,a,,, b,\nc", ["a", "b", "c"]),
        (
            "w_1,h_2/a.jpg 1w, data:image/gif;base64,AA 2w",
            ["w_1,h_2/a.jpg", "data:image/gif;base64,AA"],
        ),
        ("a (x, y) 1x, b (, c", ["a", "b"]),
        (", ", []),
    ],
)
def test_srcset(text, urls):
    assert [found.url for found in srcset_urls(text)] == urls


@seeded
@given(
    st.lists(
        st.tuples(
            st.text("a/,()é\u00a0", max_size=6).map("x{}y".format),
            st.sampled_from([", ", " ,", " 2x,", "\t100w\n,\n", " f(a,b),"]),
        )
    )
)
def test_srcset_gives_back_its_candidates(candidates):
    text = "".join(url + rest for url, rest in candidates)
    found = [(span.url, text[span.start : span.end]) for span in srcset_urls(text)]
    assert found == [(url, url) for url, _ in candidates]
