import pytest

from archiver.web.retry_after import retry_after

NOW = 784111717  # a minute before the dates below


@pytest.mark.parametrize(
    ("value", "date", "seconds"),
    [
        (" 120 ", None, 120),
        ("1.5", None, 1.5),
        ("3, 3", None, 3),
        ("9" * 400, None, 1e9),
        ("Sun, 06 Nov 1994 08:49:37 GMT", None, 60),
        ("Sunday, 06-Nov-94 08:49:37 GMT", "junk", 60),
        ("Sun Nov  6 08:49:37 1994", "Sun, 06 Nov 1994 08:49:30 GMT", 7),
        ("Sun, 06 Nov 1994 07:00:00 GMT", None, 0),
        ("-5", None, None),
        ("nan", None, None),
        (None, None, None),
    ],
)
def test_retry_after(value, date, seconds):
    assert retry_after(value, date, NOW) == seconds
