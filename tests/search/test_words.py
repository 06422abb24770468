"""Properties of the query parser, of folding and of snippets."""

import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.search.fulltext.query import parse_search
from archiver.search.fulltext.snippets import snippet
from archiver.search.fulltext.words import words_of

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
PIECES = [*'"“”-: /*\\', "site:", "after:", "to:", "year:", "9999", "0001", "type:", "é", "[", "%"]
LETTERS = "aeZ1 .,’-éÉñßİǅ½™²ﬁёЙσΣς京パﾊﾟ한ไที\u0301\u00ad\u3099😀"


@quick
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_any_query_can_be_parsed(text):
    assert all(term.words or term.in_url for term in parse_search(text).terms)


@quick
@given(st.text(LETTERS, max_size=30) | st.text(max_size=10))
def test_composition_makes_no_difference(text):
    assert words_of(unicodedata.normalize("NFD", text)) == words_of(text)
    assert words_of(unicodedata.normalize("NFC", text)) == words_of(text)


@quick
@given(st.text(LETTERS, max_size=30))
def test_case_makes_no_difference(text):
    assert words_of(text.upper()) == words_of(text.lower()) == words_of(text)


@quick
@given(st.text(LETTERS, min_size=1, max_size=20), st.integers(0, 700))
def test_a_snippet_marks_the_phrase_wherever_it_is(phrase, place):
    if words := words_of(phrase):
        found = snippet("oo " * place + phrase + " oo" * 200, [words])
        marks = [words_of(found.text[start:end]) for start, end in found.highlights]
        assert marks == [words] and len(found.text) < 320
