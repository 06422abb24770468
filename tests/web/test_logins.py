import random

import pytest

from archiver.errors import UsageError
from archiver.web.logins import is_log_out, parse_cookies_txt

LINES = [
    "# Netscape HTTP Cookie File",
    "#HttpOnly_.a.org\tTRUE\t/\tTRUE\t0\tsid\tsecret",
    "www.a.org\tFALSE\t/shop\tFALSE\t4000000000.5\tcart\ta=b c",
    "a.org\tFALSE\t/\tFALSE\t-1\tempty\t",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("ending", "gap"), [("\n", "\t"), ("\r\n", "\t"), ("\n", "    ")])
def test_cookies_as_people_save_them(encoding, ending, gap):
    jar = parse_cookies_txt(ending.join(LINES).replace("\t", gap).encode(encoding))["a.org"]
    assert jar.header("https://www.a.org/shop/1") == "cart=a=b c; sid=secret"
    assert jar.header("http://a.org/") == "empty="


@pytest.mark.parametrize(
    ("data", "cause"), [(b'[{"value": "secret"}]', "JSON"), (b"\nsid=secret", "Line 2")]
)
def test_another_format_is_named_and_shows_no_cookie(data, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        parse_cookies_txt(data)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("seed", range(5))
def test_a_damaged_file_gives_cookies_or_a_message(seed):
    rng = random.Random(seed)
    for _ in range(300):
        characters = [*"\n".join(LINES)]
        for _ in range(3):
            characters[rng.randrange(len(characters))] = rng.choice(["", *"\t\n.-9é\x01 #"])
        try:
            jars = parse_cookies_txt("".join(characters).encode())
        except UsageError as error:
            assert "secret" not in str(error)
            continue
        for jar in jars.values():
            assert not {*(jar.header("https://www.a.org/shop/") or "")} & {*"\r\n\x01"}


@pytest.mark.parametrize(
    "rest",
    ["/logout", "/user/Sign-Off.aspx", "/wp-login.php?action=logout", "/wiki/Special:UserLogout"],
)
def test_log_outs(rest):
    assert is_log_out(f"https://a.org{rest}")


@pytest.mark.parametrize("rest", ["/blog-outline", "/catalog-offers", "/design-out", "/logout.png"])
def test_what_only_looks_like_one(rest):
    assert not is_log_out(f"https://logout.org{rest}")
