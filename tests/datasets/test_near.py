"""Which texts `--unique near` takes for copies."""

import random

import pytest

from archiver.catalog.scratch.database import scratch_database
from archiver.catalog.scratch.seen_texts import SeenTexts
from archiver.catalog.text import PageText
from archiver.transfer.dataset.near import Comparable
from tests.support.archives import Page, add_segment
from tests.support.exports import exported


def prose(seed, lines=10):
    chance = random.Random(seed)
    return "\n".join(" ".join(chance.randbytes(3).hex() for _ in range(12)) for _ in range(lines))


def are_copies(one, other, titles=("Title", "Title")):
    pages = zip(titles, (one, other), strict=True)
    first, second = (Comparable(PageText(title, None, None, text, None)) for title, text in pages)
    assert first.is_copy_of(second) == second.is_copy_of(first)
    return first.is_copy_of(second) and bool({*first.labels()} & {*second.labels()})


@pytest.mark.parametrize("lines", [1, 3, 40])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Updated May 4, 2026", "Updated June 21st, 2026"),
        ("Stand: 04.05.2026", "Stand: 21. Juni 2026"),
        ("2026-05-04T10:00", "21 de junio de 2026"),
        ("2026年5月4日", "2026年6月21日"),
        ("", "Print this page\nPrinted from http://a.test/"),
    ],
)
def test_a_date_line_or_a_wrapper_makes_no_new_page(lines, before, after):
    text = prose(lines, lines)
    assert are_copies(f"{text}\n{before}", f"{after}\n{text}", ("Title", "Another title"))


def test_a_few_other_words_make_a_new_page_only_under_another_title():
    text = prose(1, 30)
    pair = f"vector::end\n{text}", f"deque::end\n{text}"
    assert are_copies(*pair, ("Title", "Print: title"))
    assert not are_copies(*pair, ("vector::end", "deque::end"))


@pytest.mark.parametrize(
    "pair",
    [
        ("Page 1", "Page 2"),
        ("Contact", "Contact\nWrite to us"),
        (prose(1), prose(1) + "\n" + prose(2)),
        (f"{prose(1, 1)}\nRed chair, 40 euros", f"{prose(1, 1)}\nOak table for 90 pounds or less"),
        [
            prose(1, 1) + "".join(f"\n2026-0{m}-{d} Concert {m * d}" for d in range(28))
            for m in (3, 5)
        ],
    ],
    ids=["numbers", "stub", "twice as long", "products", "calendars"],
)
def test_different_pages_of_one_site(pair):
    assert not are_copies(*pair)


def test_a_label_that_every_text_has_is_compared_only_so_often():
    with scratch_database() as db:
        seen = SeenTexts(db)
        for number in range(1, 101):
            seen.file(str(number), seen.alike([0, number], 8)[1])
        assert seen.alike([0, 100], 1000) == ([*map(str, range(1, 33)), "100"], [100])


def test_increments_keep_the_first_of_near_copies(archive):
    def page(name, seed, line):
        body = "".join(f"<p>{each}" for each in [*prose(seed).splitlines(), line])
        return Page(f"http://a.test/{name}", body.encode())

    add_segment(archive, [page("one", 1, "May 4, 2026"), page("two", 2, "May 4, 2026")])
    first, result = exported("--unique", "near")
    add_segment(archive, [page("copy", 1, "May 5, 2026"), page("zwei", 3, "May 5, 2026")])
    second, result = exported("--unique", "near", "--since", result["cursor"])
    assert [row["url"] for row in second] == ["http://a.test/zwei"]
    assert result["left_out"] == {"unique": 1} and first + second == exported("--unique", "near")[0]
    assert len(exported("--unique", "exact")[0]) == 4
