import zipfile
from datetime import date
from pathlib import Path

import pytest
from openpyxl import Workbook

from archiver.config.collection import Override
from archiver.errors import UsageError
from archiver.frontier.seed_list import read_seed_file
from archiver.policy.overrides import Overrides

A, B = "https://a.org/", "https://b.org/"


def read(text):
    Path("seeds.csv").write_text(text)
    return read_seed_file("seeds.csv")


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        *(
            ("Max-Pages", cell, {"max_pages": 5000})
            for cell in ("5,000", "5.000", "5 000", "5000.0")
        ),
        ("DELAY", "0,5", {"delay": 0.5}),
        ("maxBytes", "1,5 GB", {"max_bytes": 1_500_000_000}),
        ("Obey robots?", "No", {"obey_robots": False}),
        ("Exclude", '"/a{1,2}\n/B"', {"exclude": ("/a{1,2}", "/B")}),
        ("User agent", "Library/1.0", {"user_agent": "Library/1.0"}),
    ],
)
def test_cells_as_spreadsheets_write_them(heading, cell, expected):
    assert read(f"URL;{heading}\n{A};{cell}\n{B};").overrides == (Override(seed=A, **expected),)


def test_a_column_that_only_has_a_settings_name_is_a_description(caplog):
    found = read(f"URL,Scope,Max page,Schedule\n{A},regional,5,weekly")
    assert found.overrides == ()
    assert found.descriptions[A] == {"Scope": "regional", "Max page": "5", "Schedule": "weekly"}
    for said in ("none of its cells", "did you mean max_pages", "a seed cannot set schedule"):
        assert said in caplog.text


def test_a_bad_cell_and_a_second_row_are_named_by_line(caplog):
    found = read(f"URL,Scope\n{A},host\n{B},hots\n{A},page")
    assert found.overrides == (Override(seed=A, scope="host"),)
    assert "line 3: 'hots' is no value for Scope" in caplog.text
    assert f"line 4: {A} is listed twice" in caplog.text


def test_of_two_columns_for_one_setting_the_first_holds(caplog):
    found = read(f"URL,Max pages,max_pages\n{A},1,2")
    assert found.overrides == (Override(seed=A, max_pages=1),)
    assert "max_pages (an earlier column is the setting max_pages)" in caplog.text


def test_a_list_with_too_many_settings_still_gives_its_urls(caplog, monkeypatch):
    monkeypatch.setattr("archiver.frontier.seed_list.MOST_WITH_SETTINGS", 1)
    found = read(f"URL,Priority\n{A},1\n{B},2")
    assert (found.urls, found.overrides, found.descriptions[B]) == ((A, B), (), {"Priority": "2"})
    assert "No column is a setting" in caplog.text
    assert "Settings of each seed" not in caplog.text


@pytest.mark.parametrize("cell", ["yes", "No", "x", "TRUE", "1", "✓", "the whole site", "/a/, /b/"])
def test_a_tick_or_a_sentence_is_no_pattern(cell, caplog):
    found = read(f"URL;Include;Exclude\n{A};{cell};{cell}\n{B};news;/[^ /]+/print")
    assert found.overrides == (Override(seed=B, include=("news",), exclude=("/[^ /]+/print",)),)
    assert f"line 2: {cell!r} is no value for Include" in caplog.text


@pytest.mark.parametrize("heading", ["Password", "Site login", "API_key", "Zugangspasswort"])
def test_a_column_of_secrets_is_not_kept(heading, caplog):
    found = read(f"URL,Secretariat,{heading}\n{A},Vienna,hunter2")
    assert found.descriptions == {A: {"Secretariat": "Vienna"}}
    assert f"may be secret: {heading}" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_rows_delay_comes_after_what_was_steered_and_before_the_collections_override():
    row, other = read(f"URL,Delay\n{A},5").overrides, Override("a.org", delay=0.1)
    assert Overrides((*row, other)).get("delay", 1, "a.org") == 5
    assert Overrides((other, *row)).get("delay", 1, "a.org") == 0.1


def test_a_workbooks_row_that_begins_with_a_number_sign_is_not_always_a_comment():
    book = Workbook()
    for row in (["#", "URL"], ["#12", A], ["#N/A", B], ["# later", "https://c.org/"]):
        book.active.append(row)
    book.save("seeds.xlsx")
    assert read_seed_file("seeds.xlsx").urls == (A, B)


def test_a_url_belongs_to_the_narrowest_seed_and_a_domain_has_the_politest_delay():
    rows = f"URL,Max depth,Delay\n{A},1,2\n{A}news/,,\n{A}news/old/,3,0.5"
    overrides = Overrides(read(rows).overrides)
    depths = [
        overrides.get("max_depth", 9, "a.org", f"http://www.a.org/{path}")
        for path in ("x", "news/x", "news/old/y/z?a=/b")
    ]
    assert (depths, overrides.get("delay", 1, "a.org")) == ([1, 9, 3], 2)


def test_a_workbook_with_a_cover_and_a_second_list(caplog):
    book = Workbook()
    book.active.append(["Our web collection"])
    for row in (
        ["Seeds of 2026"],
        [],
        ["Site", "Added", "Sitemaps"],
        [A, date(2026, 3, 1), False],
    ):
        (book["Seeds"] if "Seeds" in book else book.create_sheet("Seeds")).append(row)
    book.create_sheet("Refused").append([B])
    book.save("seeds.xlsx")
    found = read_seed_file("seeds.xlsx")
    assert (found.urls, found.descriptions) == ((A,), {A: {"Added": "2026-03-01"}})
    assert found.overrides == (Override(seed=A, sitemaps=False),)
    assert "There are URLs on 'Refused' too" in caplog.text

    Path("cut.xlsx").write_bytes(Path("seeds.xlsx").read_bytes()[:-40])
    with pytest.raises(UsageError, match="damaged"):
        read_seed_file("cut.xlsx")


def test_a_workbook_that_unpacks_to_too_much_is_refused():
    with zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("xl/workbook.xml", bytes(201 << 20))
    with pytest.raises(UsageError, match="more than 200 MB"):
        read_seed_file("big.xlsx")
