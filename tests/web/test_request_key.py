import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.web.request_key import MAX_QUERY, keyed_request
from archiver.web.surt_key import keys_with_method
from tests.support.foreign import http_request

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
PARTS = b'--x\r\nContent-Disposition: form-data; name="q"\r\n\r\na b\r\n--x--\r\n'


@pytest.mark.parametrize(
    ("method", "mime", "body", "query"),
    [
        ("POST", FORM, b"q=a", "z=1 __wb_method=post&q=a&z=1"),
        (
            "POST",
            f"{FORM}; charset=x",
            b"b=a+b&1=%C3%A9",
            "z=1 1=%c3%a9&__wb_method=post&b=a%20b&z=1",
        ),
        (
            "PUT",
            JSON,
            b'{"a": [1.0, true], "b": {"c": null}}',
            "__wb_method=put&a=1&a.2_=true&c=null",
        ),
        ("POST", "text/plain", b'{"a": "b"}', "__wb_method=post&a=b"),
        ("POST", "text/plain", b"abc", "__wb_method=post&__wb_post_data=ywjj"),
        ("POST", JSON, b"{", "__wb_method=post"),
        ("POST", "multipart/form-data; boundary=x", PARTS, "__wb_method=post&q=a+b"),
        ("POST", FORM, b"", "__wb_method=post"),
        ("HEAD", FORM, b"q=a", "__wb_method=head"),
    ],
)
def test_keys(method, mime, body, query):
    own, _, expected = query.rpartition(" ")
    url = f"http://a.test/form?{own}".removesuffix("?")
    assert keyed_request(http_request(method, body, mime)).key(url) == f"test,a)/form?{expected}"


def test_a_get_has_no_key_of_its_own():
    assert keyed_request(http_request("GET")) is keyed_request(b"RETR file\r\n") is None


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.sampled_from([FORM, JSON, "text/plain", "multipart/form-data; boundary=x", ""]),
    st.lists(st.sampled_from([PARTS, b'{"a":', b'"\\ud800"', b"}", b"&", b"#"]) | st.binary()),
    st.sampled_from(["", "?", "?0=1", "?z", "/", "#a"]),
)
def test_any_body_gives_a_key_that_can_be_found(mime, pieces, ending):
    url = f"http://a.test/form{ending}"
    keyed = keyed_request(http_request("POST", b"".join(pieces), mime))
    low, high = keys_with_method(url)
    assert low <= keyed.key(url) < high
    assert len(keyed.key(url).split()) == 1 and len(keyed.query) <= MAX_QUERY
