"""The check that every page must pass finds each kind of fault."""

import pytest

from tests.support.accessibility import problems
from tests.support.browser import chromium

PAGE = """<!doctype html><html lang="en"><title>Tides</title><style>{}</style>
<main><h1>Tides</h1><p><a href="#top">Top</a></p><label>Day <input type="date"></label>
<label><input type="radio" name="r" checked> High</label>
<label><input type="radio" name="r"> Low</label><p><button>Go</button></p>{}</main>"""


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page()


@pytest.mark.parametrize(
    ("style", "more", "expected"),
    [
        ("@media (prefers-color-scheme: dark) { h1 { color: #eee } }", "", "dark: color-contrast"),
        ("h1 { width: 400px }", "", "360 px: The page scrolls sideways"),
        ("", '<p><a href="#end" tabindex="-1">End</a></p>', "Tab does not reach"),
        ("button { outline: none }", "", "The focus cannot be seen on <button>"),
    ],
)
def test_a_fault_is_found(tab, style, more, expected):
    tab.set_content(PAGE.format(style, more))
    found = problems(tab)
    assert found
    assert all(expected in problem for problem in found), found


def test_a_sound_page_passes(tab):
    tab.set_content(PAGE.format("", ""))
    assert problems(tab) == []
