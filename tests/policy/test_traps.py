from datetime import UTC, date, datetime, timedelta
from urllib.parse import quote, urljoin

import pytest

from archiver.policy.traps import TrapDetector, TrapRules

SITE = "http://a.test"
TODAY = date(2026, 6, 15)
judge = TrapDetector(TrapRules(), TODAY).judge


def walk(urls):
    """How many of a chain of links are followed, and what ends it."""
    referrer, count = None, 0
    for count, url in enumerate(urls):
        if reason := judge(SITE + url, referrer):
            return count, reason
        referrer = SITE + url
    return count + 1, None


def grown(url, step):
    for _ in range(2000):
        yield url
        url = step(url)


def months(form, direction, count=1000):
    for n in range(count):
        year, month = divmod(2026 * 12 + 5 + direction * n, 12)
        yield form.format(date(year, month + 1, 1))


@pytest.mark.parametrize(
    ("start", "step", "most", "reason"),
    [
        ("/x/", lambda url: urljoin(url, "more/"), 6, "trap-repeat"),
        ("/x/", lambda url: url + "a/b/", 4, "trap-repeat"),
        ("/x/", lambda url: url + "1/", 6, "trap-repeat"),
        ("/x/", lambda url: f"{url}n{len(url)}/", 40, "trap-depth"),
        ("/?a=1", lambda url: url + "&a=1", 5, "trap-query"),
        ("/?a=1", lambda url: f"{url}&a={len(url)}", 50, "trap-query"),
        ("/login", lambda url: f"/login?next={quote(url)}", 7, "trap-query"),
        ("/?q=a", lambda url: url + "a", 500, "trap-growth"),
        ("/?q=a&z", lambda url: url.replace("&", "a&"), 500, "trap-growth"),
    ],
)
def test_growing_urls_end(start, step, most, reason):
    count, ended_by = walk(grown(start, step))
    assert ended_by == reason
    assert count <= most


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "form",
    [
        "/calendar/{0.year}/{0.month}",
        "/cal/{:%Y-%m}.html",
        "/events/{:%Y/%b}/list/",
        "/x/{:%Y/%m}/",
        "/x?month={:%Y-%m}",
        "/x?y={0.year}&m={0.month}",
        "/x?month={0.month}&year={0.year}",
        "/x?cal%5Byear%5D={0.year}&cal%5Bmonth%5D={0:%m}",
        "/?m={:%Y%m}",
        "/agenda/{:%m-%Y}",
    ],
)
def test_monthly_calendars_end(form, direction):
    count, reason = walk(months(form, direction))
    assert reason == "trap-calendar"
    assert 24 < count < 500


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "form",
    [
        "/calendar/{0:%Y/%m/%d}",
        "/x?date={0:%Y%m%d}",
        "/x?d={0:%d.%m.%Y}",
        "/x?t={1}",
        "/cal/{1}000",
    ],
)
def test_daily_calendars_end(form, direction):
    days = (datetime(2026, 6, 15, tzinfo=UTC) + timedelta(direction * n) for n in range(1000))
    count, reason = walk(form.format(day, int(day.timestamp())) for day in days)
    assert reason == "trap-calendar"
    assert 170 < count < 190


@pytest.mark.parametrize("form", ["/calendar?month={}", "/calendar?offset=-{}", "/x?year=2{:03}"])
def test_counting_calendars_end(form):
    count, reason = walk(form.format(n) for n in range(26, 999))
    assert reason == "trap-calendar"
    assert count < 200


@pytest.mark.parametrize(
    "form",
    [
        "/list?page={}",
        "/page/{}/",
        "/item/{}",
        "/x/{}",
        "/thread/{}/10",
        "/x?id=2030{}",
        "/events/{}x",
    ],
)
def test_numbers_are_spared(form):
    assert walk(form.format(n) for n in range(1000, 2300)) == (1300, None)


@pytest.mark.parametrize(
    "form", ["/{:%Y/%m}/", "/?m={:%Y%m}", "/news?year={0.year}&month={0.month}"]
)
def test_decades_of_a_blog_are_spared(form):
    assert walk(months(form, -1, 420)) == (420, None)


@pytest.mark.parametrize(
    "chain",
    [
        ["/archive/", "/1921/03/", "/1921/03/04/", "/1921/03/04/story", "/1920/01/02/other-story"],
        ["/1921/03/", "/1921/04/", "/1921/04/?page=2"],
        ["/", "/events/2040/01/02/eclipse"],
        ["/", "/tiles/0/0/0/0/0/0/0.png"],
        ["/", "/" + "/".join(f"level{n}" for n in range(30))],
        ["/", "/en/docs/en/api/docs/api/index.html"],
        ["/list", "/list?cursor=" + "x" * 900, "/list?cursor=" + "y" * 901],
        ["/", "/?" + "&".join(f"id={n}" for n in range(30))],
    ],
)
def test_ordinary_sites_are_spared(chain):
    assert walk(chain) == (len(chain), None)


def test_zero_turns_rules_off():
    detector = TrapDetector(TrapRules(0, 0, 0, 0, 0, 0, 0))
    url = f"{SITE}/cal/2999/01/{'a/' * 400}?{'a&' * 99}"
    assert detector.judge(url + "a", url) is None
    assert detector.judge(f"{SITE}/cal/2999/02", f"{SITE}/cal/2999/01") is None
