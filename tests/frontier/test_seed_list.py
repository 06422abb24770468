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


def test_two_columns_for_one_setting_are_refused():
    with pytest.raises(UsageError, match="Two columns are the setting max_pages"):
        read(f"URL,Max pages,max_pages\n{A},1,2")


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
