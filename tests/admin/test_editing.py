"""The editor of archiver.toml, and the copy that is kept of an uploaded seed list."""

import csv
import io
import random
import tomllib
from pathlib import Path

import pytest

from archiver.config.editing import edit_collection, remove_collection, table_of, version_of
from archiver.control.seed_uploads import as_csv
from archiver.errors import UsageError
from archiver.frontier.seed_list import parse_seed_list
from archiver.server.admin import exclusions, schedule_form

FILE = Path("archiver.toml")
TWO = """\
[collections.a]
seeds = ["a.example"]  # the first

# About b.
[collections.b]
seeds = ["b.example"]
"""


def edit(name, **changes):
    edit_collection(FILE, name, changes, version_of(table_of(FILE, name)))


def test_a_new_key_goes_above_the_next_tables_comment():
    FILE.write_text(TWO)
    edit("a", delay=2)
    assert FILE.read_text() == TWO.replace("first\n", "first\ndelay = 2\n")


def test_removing_a_collection_keeps_the_next_ones_comment():
    FILE.write_text(TWO)
    remove_collection(FILE, "a", version_of(table_of(FILE, "a")))
    assert FILE.read_text().strip() == TWO[TWO.index("# About") :].strip()


def test_a_file_keeps_its_line_ends_its_permissions_and_the_link_to_it():
    real = Path("real.toml")
    real.write_bytes(TWO.replace("\n", "\r\n").encode())
    real.chmod(0o640)
    FILE.symlink_to(real)
    edit("c", title="C")
    assert real.read_bytes().count(b"\n") == real.read_bytes().count(b"\r\n") > TWO.count("\n")
    assert FILE.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_a_value_that_would_break_the_file_is_not_written():
    FILE.write_text(TWO)
    with pytest.raises(UsageError, match="max_pages"):
        edit("a", max_pages="many")
    assert FILE.read_text() == TWO


LAYOUTS = [
    TWO,
    TWO + '[[collections.a.overrides]]  # late\ndomain = "x.example"\ndelay = 1',
    "[collections.a]  # one\n[collections.a.headers]  # two\nX = 'y'\n",
    '[collections]  # all\na = { seeds = ["a.example"] }\n',
    '[collections]\na.seeds = ["a.example"]  # dotted\na.delay = 1\n',
    '[collections."a"]\nseeds = [\n  # above\n  "a.example",\n]  # below',
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_edits_give_the_values_and_keep_the_comments(layout):
    rng = random.Random(1)
    FILE.write_text(layout)
    model = tomllib.loads(layout)
    for _ in range(40):
        name, urls = rng.choice(["a", "b", "c.d"]), [f"{n}.example" for n in "abcde"]
        choices = {
            "seeds": rng.sample(urls, rng.randint(1, 5)),
            "description": rng.choice([None, 'a "b"\n\\c\t日本', "'''", "[x]\u2028 = 1"]),
            "max_pages": rng.choice([None, 5]),
        }
        changes = dict(rng.sample([*choices.items()], 2))
        edit(name, **changes)
        merged = model["collections"].get(name, {}) | changes
        model["collections"][name] = {k: v for k, v in merged.items() if v is not None}
        assert tomllib.loads(FILE.read_text()) == model
    comments = [line[line.index("#") :] for line in layout.splitlines() if "#" in line]
    assert [comment for comment in comments if comment not in FILE.read_text()] == []


@pytest.mark.parametrize("seed", range(30))
def test_the_copy_of_a_list_reads_as_the_list_did(seed):
    rng, text = random.Random(seed), io.StringIO()
    cells = {
        "Title": ["", 'A "b"; c, d', "two\nlines", "# 1", "Zürich"],
        "Link": ["", "https://other.example/"],
        "Scope": ["", "host", "regional"],
        "Exclude": ["", "/a/\n/b/"],
        "Max pages": ["", "5,000"],
    }
    headings = rng.sample([*cells], rng.randint(0, 5))
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=csv.QUOTE_ALL)
    writer.writerow(["URL", *headings])
    for _ in range(8):
        url = f"https://{rng.choice('abc')}.example/{rng.choice(['', 'a,b', 'c;d', '日'])}"
        writer.writerow([url, *(rng.choice(cells[heading]) for heading in headings)])
    parsed = parse_seed_list(text.getvalue().encode(), "list")
    again = parse_seed_list(as_csv(parsed), "copy")
    assert again.seed_list == parsed.seed_list and again.left_out == []


@pytest.mark.parametrize("line", [None, "5 3 * * *", "0 22 * * 0", "30 4 28 * *", "0 3 31 * *"])
def test_a_schedule_comes_back_from_its_fields(line):
    assert schedule_form.schedule_of(schedule_form.fields_of(line)) == line


def test_only_plain_text_is_shown_as_such():
    assert exclusions.text_in(exclusions.pattern_for("/日.php?b=[1]")) == "/日.php?b=[1]"
    assert [exclusions.text_in(pattern) for pattern in (r"/\d+", "a.b", "a|b")] == [None] * 3
