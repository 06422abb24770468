import json

import pytest

SITE = "https://example.org"
NEWS = f"{SITE}/news"


def days(server, **query):
    return [int(line["timestamp"][6:8]) for line in server.cdx(NEWS, **query)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, [1, 10, 15, 20]),
        ({"from": "20260110", "to": "20260115"}, [10, 15]),
        ({"to": "2025"}, []),
        ({"limit": 2}, [1, 10]),
        ({"sort": "reverse", "limit": 1}, [20]),
        ({"closest": "20260114000000", "sort": "closest"}, [15, 10, 20, 1]),
        ({"closest": "now", "limit": 1}, [20]),
        ({"closest": ""}, [1, 10, 15, 20]),
        ({"filter": "!mime:revisit"}, [1, 20]),
        ({"filter": ["=status:200", "~timestamp:\\d{6}1"]}, [10]),
    ],
)
def test_lines_are_chosen_and_ordered(server, query, expected):
    assert days(server, **query) == expected


def test_match_types(server):
    def urls(url, **query):
        return {line["url"] for line in server.cdx(url, **query)}

    assert urls(f"{SITE}/d", matchType="prefix") == {f"{SITE}/dir", f"{SITE}/dir/"}
    assert urls("example.org/n*") == {NEWS, f"{SITE}/nasty?<b>"}
    assert urls(f"{SITE}/n/", matchType="prefix") == set()
    host = urls("example.org", matchType="host")
    assert NEWS in host and all(url.startswith(f"{SITE}/") for url in host)
    assert urls("example.org", matchType="domain") == host | {"https://blog.example.org/"}
    assert urls("*.example.org") == urls("example.org", matchType="domain")


def test_outputs(server):
    key, stamp, rest = server.get("/cdx", url=NEWS, limit=1).text.split(" ", 2)
    whole = {"urlkey": key, "timestamp": stamp} | json.loads(rest)
    assert (key, stamp) == ("org,example)/news", "20260101120000")
    assert whole == server.cdx(NEWS)[0]
    text = server.get("/cdx", url=NEWS, output="text", fl="mime,status").text
    assert text.splitlines()[1:3] == ["warc/revisit 200", "warc/revisit -"]


@pytest.mark.parametrize(
    "query",
    [
        *({"url": ""}, {"limit": "-1"}, {"matchType": "near"}, {"from": "soon"}),
        *({"closest": "x"}, {"output": "xml"}, {"fl": "colour"}, {"filter": "~url:("}),
    ],
)
def test_a_bad_query_is_explained(server, query):
    answer = server.get("/cdx", **{"url": NEWS} | query)
    assert answer.status == 400 and json.loads(answer.text)["message"]


def test_timegate(server):
    answer = server.get(f"/timegate/{NEWS}", {"Accept-Datetime": "Fri, 09 Jan 2026 00:00:00 GMT"})
    assert answer.status == 302 and answer.headers["Vary"] == "accept-datetime"
    assert answer.headers["Location"] == f"{server.url}/web/20260110120000/{NEWS}"
    assert f'<{NEWS}>; rel="original"' in answer.headers["Link"]
    assert answer.headers["Memento-Datetime"] is None
    assert "/20260120120000/" in server.get(f"/web/{NEWS}").headers["Location"]
    assert server.get(f"/timegate/{NEWS}", {"Accept-Datetime": "soon"}).status == 400
    assert server.get(f"/timegate/{SITE}/never").status == 404


def test_timemap(server):
    answer = server.get(f"/timemap/link/{NEWS}")
    assert answer.headers["Content-Type"] == "application/link-format"
    original, gate, own, first, *_, last = answer.text.strip().split(",\n")
    assert original == f'<{NEWS}>; rel="original"'
    assert gate == f'<{server.url}/timegate/{NEWS}>; rel="timegate"'
    assert 'rel="self"' in own and 'until="Tue, 20 Jan 2026 12:00:00 GMT"' in own
    assert first == (
        f'<{server.url}/web/20260101120000/{NEWS}>; rel="first memento"; '
        'datetime="Thu, 01 Jan 2026 12:00:00 GMT"'
    )
    assert 'rel="last memento"' in last
    assert len(server.get(f"/timemap/json/{NEWS}").text.splitlines()) == 4
