import csv
import io
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.errors import UsageError
from archiver.files import lines_of
from archiver.web.seeds import parse_seed, parse_seeds

A, B = "https://a.test/", "http://b.test/x,y;z"
CODECS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("a.test", A),
        (" “HTTPS://A.test#x”\u00a0", A),
        ("//a.test", A),
        ("a.test:8443/x", "https://a.test:8443/x"),
        ("bücher.test", "https://xn--bcher-kva.test/"),
        ("localhost:8000", "http://localhost:8000/"),
        ("127.0.0.1/x", "http://127.0.0.1/x"),
        ("[::1]:81", "http://[::1]:81/"),
        ("ftp://a.test/a b", "ftp://a.test/a%20b"),
        ("a.test/@me", "https://a.test/@me"),
    ],
)
def test_typed_seeds(text, url):
    assert parse_seed(text) == url


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("htp://a.test", "scheme"),
        ("file:///x", "scheme"),
        ("seeds.txt", "--seeds"),
        ("a.test/" + "x" * 9000, "longer"),
        *[(text, "not a URL") for text in ("word", "3.14", "http://", "a b.test", "/x.y", "../x")],
        *[(text, "not a URL") for text in ("me@a.test", "http://a.test:99999", "http//a.test")],
        ("https://me:secret@a.test/", "credentials"),
        ("me:secret@a.test", "credentials"),
        ("https://me:secret/1@a.test/", "not a URL"),
        ("sftp://me:secret@a.test/", "scheme"),
    ],
)
def test_refused_seeds(text, words):
    with pytest.raises(UsageError, match=words) as error:
        parse_seed(text)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        f"# seeds, all\n\n a.test\u00a0\n'{B}'  # note\n{A}\n",
        f"URL\n{A}\n{B}",
        f'Seeds\n\nurl\n"{A}"\n"{B}"',
        f'Our sites,,\n,,\nName,URL,Source\nx.test,a.test,http://no.test\n"B, Inc","{B}",\n,,',
        f'sep=;\nNom;Lien\n"two\nlines";{A}\nb;"{B}"',
        f"{A}\tFirst\n{B}\tSecond",
        f'{A},First\n"{B}",Second',
        f'#,Website\n1,a.test\n# a comment\n2,"{B}"',
        f"{A} {B}",
        f"Note\tURL\n;\t{A}\n; a comment\n\t{B}",
    ],
)
def test_forms(text):
    assert parse_seeds(text.encode())[:2] == ([A, B], [])


def test_commas_in_a_plain_list_stay():
    urls = ["http://a.test/1,2", "http://a.test/?a=,b", "http://a.test/@1.5,2.5,3z"]
    assert parse_seeds("\n".join(urls).encode())[:2] == (urls, [])


def test_rejects_are_listed_by_line():
    urls, rejects, *_ = parse_seeds(b"oops\r\n\r\na.test\r\nhttp://me:secret@b.test/\r\nhttp://[")
    assert urls == [A]
    assert [reject[:2] for reject in rejects] == [
        (1, "oops"),
        (4, "http://b.test/"),
        (5, "http://["),
    ]
    assert "secret" not in str(rejects)


def test_a_stray_quote_or_an_empty_cell_hides_no_row():
    urls, rejects, *_ = parse_seeds(b'name,url\n"A,a.test\nB,\nC,c.test\n')
    assert urls == [A, "https://c.test/"]
    assert [reject[:2] for reject in rejects] == [(3, "B")]


@pytest.mark.parametrize(
    "data",
    [
        b"PK\x03\x04...",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"\xff\xfea",
        b"%PDF-1.4\n",
        b"{\\rtf1 a.test}",
        b"\xef\xbb\xbfa.test/\xe9",
    ],
)
def test_what_is_no_text(data):
    with pytest.raises(UsageError, match="save it"):
        parse_seeds(data)


@pytest.mark.parametrize("codec", CODECS)
def test_the_lines_of_a_file(codec):
    assert lines_of('a = "é€"\r\nb\rc\n'.encode(codec)) == ['a = "é€"', "b", "c", ""]


@pytest.mark.parametrize("codec", CODECS)
def test_a_short_file_with_one_accent(codec):
    for letter in "àåçèéìñøüßÉÖœ€£’":
        data = f"BMW;https://a.test/a{letter}b\r\n".encode(codec)
        assert parse_seeds(data)[:2] == ([f"{A}a{quote(letter)}b"], [])


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_files_that_were_joined(codec):
    assert parse_seeds(f"{A}\r\n".encode(codec) + f"{B}\r\n".encode(codec))[:2] == ([A, B], [])


@pytest.mark.parametrize("codecs", [("utf-8", "cp1252"), ("cp1252", "utf-8-sig")])
@pytest.mark.parametrize("between", ["\n", "\r\n", "\tcafé\r", ";A note\n"])
def test_a_file_that_two_programs_wrote_to(codecs, between):
    note = between if len(between) > 2 else ""
    data = f"{A}é{between}".encode(codecs[0]) + f"{A}ü{note}".encode(codecs[1])
    assert parse_seeds(data)[:2] == ([f"{A}%C3%A9", f"{A}%C3%BC"], [])


def test_a_note_in_another_encoding_leaves_the_url_of_its_row_as_it_is():
    data = f"URL,Note\n{A}é,".encode() + "café\n".encode("cp1252")
    assert parse_seeds(data)[:2] == ([f"{A}%C3%A9"], [])


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-16"])
@pytest.mark.parametrize("name", ["网站", "一", "Сайт", "Łódź", "“A”", "🙂"])
@pytest.mark.parametrize("seed", [A, "a.test"])
def test_a_wide_file_that_starts_outside_latin_1(codec, name, seed):
    assert parse_seeds(f"{name}\t{seed}\r\n{name}\t{B}".encode(codec))[:2] == ([A, B], [])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("narrow", [f"{A}\n", f"{B}\n", f"{B}\r\n"])
def test_utf_8_joined_with_utf_16_is_refused(narrow, codec, order):
    with pytest.raises(UsageError, match="mixes encodings"):
        parse_seeds(b"".join([narrow.encode(), f"{A}\r\n".encode(codec)][::order]))


def test_a_first_cell_may_begin_with_a_line_break():
    assert parse_seeds(f'Note,URL\n"\n",{A}\n"\nold","{B}"\n'.encode())[:2] == ([A, B], [])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.text("ab,;=/?", max_size=6).map("http://a.test/p{}z".format), min_size=1),
    st.text('ab ,;"é\n', max_size=8).filter(lambda note: "; " not in note),  # or it is a comment
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(CODECS),
    st.sampled_from([1, -1]),
)
def test_any_saved_table_gives_its_urls(urls, note, delimiter, newline, codec, order):
    file = io.StringIO()
    rows = [["URL", "Note"], *([url, note] for url in urls)]
    csv.writer(file, delimiter=delimiter, lineterminator=newline).writerows(
        r[::order] for r in rows
    )
    assert parse_seeds(file.getvalue().encode(codec))[:2] == (list(dict.fromkeys(urls)), [])
