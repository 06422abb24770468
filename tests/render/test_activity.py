"""What a page is waited for, on a clock that the test moves."""

import pytest

from archiver.render.activity import Activity
from archiver.render.network import BrowserRequest

URL = "http://a.test/file"


@pytest.mark.parametrize(
    ("kind", "is_for_worker", "is_awaited"),
    [
        ("Script", False, True),
        ("Stylesheet", False, True),
        ("Script", True, False),
        ("Fetch", False, False),
    ],
)
def test_a_slow_browser_gets_time_to_take_in_code(kind, is_for_worker, is_awaited):
    seconds = [0.0]
    activity = Activity(lambda: seconds[0], 60, 0)
    activity.announce("1", URL, kind, is_for_worker)
    activity.end(activity.begin(BrowserRequest("GET", URL, (), b"")))
    seconds[0] = 5.0
    assert activity.is_loading == is_awaited
    activity.retire("1")
    assert not activity.is_loading
