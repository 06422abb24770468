"""Web app manifests, and the playlists of HLS and DASH."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.web import limits
from archiver.web.document import has_links, parse
from archiver.web.links import Kind, LinkResolver

FOLDER = "http://a.test/v/"
HLS, DASH = "application/vnd.apple.mpegurl", "application/dash+xml"

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def read(text, mime, name="a"):
    return parse(FOLDER + name, None, mime, [text.encode()], Kind.EMBED)


def found(text, mime, name="a", kind=Kind.EMBED):
    links = LinkResolver().resolve(read(text, mime, name)).links
    return [url.removeprefix(FOLDER) for url, its_kind in links.items() if its_kind == kind]


def mpd(content, seconds="PT10S"):
    root = f'<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="{seconds}">'
    return f'\n<?xml version="1.0"?>{root}{content}</MPD>'


def period(content, attributes=""):
    return f"<Period {attributes}><AdaptationSet>{content}</AdaptationSet></Period>"


MANIFEST = '\ufeff{"icons": [{"src": "i"}]}'
PLAYLIST = "\ufeff#EXTM3U\r\n#EXT-X-VERSION:3\r\ni\r\n"
ONE_FILE = mpd(period("<Representation><BaseURL>i</BaseURL></Representation>"))


@pytest.mark.parametrize(
    ("text", "mime", "name"),
    [
        (MANIFEST, "application/manifest+json", "a"),
        (MANIFEST, "application/json", "app"),
        (MANIFEST, "application/octet-stream", "site.webmanifest?v=2"),
        (MANIFEST, "text/plain", "manifest.json"),
        (PLAYLIST, "application/x-mpegurl", "a"),
        (PLAYLIST, "binary/octet-stream", "a.M3U8"),
        (PLAYLIST, "text/html", "a.php"),
        (ONE_FILE, DASH, "a"),
        (ONE_FILE, "text/xml", "a"),
        (ONE_FILE, "application/octet-stream", "a.mpd"),
    ],
    ids=range(10),
)
def test_a_format_is_known_by_its_type_or_its_name(text, mime, name):
    assert found(text, mime, name) == ["i"]
    assert has_links(mime, FOLDER + name, Kind.EMBED)


def test_what_has_no_links_is_not_read_again():
    assert not has_links("video/mp2t", f"{FOLDER}a.ts", Kind.EMBED)
    assert not has_links("image/png", f"{FOLDER}feed", Kind.EMBED)
    assert not has_links("application/json", f"{FOLDER}data.json", Kind.PAGE)


def test_a_web_app_manifest():
    icons = [{"src": "a"}, {"src": 1}, "no", {"src": "b"}]
    shortcuts = [{"url": "page", "icons": [{"src": "d"}]}]
    text = json.dumps({"icons": icons, "screenshots": [{"src": "c"}], "shortcuts": shortcuts})
    assert found(text, "application/manifest+json") == ["a", "b", "c", "d"]
    assert found(text, "application/manifest+json", kind=Kind.PAGE) == ["page"]


@seeded
@given(
    st.recursive(
        st.none() | st.integers() | st.just("a"),
        lambda inner: (
            st.lists(inner)
            | st.dictionaries(st.sampled_from(["icons", "src", "shortcuts", "version"]), inner)
        ),
        max_leaves=8,
    )
)
def test_json_of_any_shape_gives_only_its_strings(value):
    assert set(read(json.dumps(value), "application/json").embeds) <= {"a"}


def test_json_that_is_broken_or_deep_has_no_links():
    assert found('{"icons": [', "application/json") == found("[" * 9999, "application/json") == []


def test_hls():
    text = """#EXTM3U
#EXT-X-DEFINE:NAME="token",VALUE="t=1"
#EXT-X-MEDIA:TYPE=AUDIO,NAME="a,URI=no",URI="audio.m3u8"
#EXT-X-KEY:METHOD=AES-128,URI="key?a,b",IV=0x1
#EXT-X-MAP:URI="init.mp4"
# a comment,URI="no"
#EXTINF:4,URI="no"
 one.ts?{$token}

#EXT-X-BYTERANGE:5@0
/v/two.ts"""
    assert found(text, HLS) == ["audio.m3u8", "key?a,b", "init.mp4", "one.ts?t=1", "two.ts"]


def test_a_plain_m3u_list_only_links_to_its_tracks():
    document = read("#EXTM3U\n#EXTINF:-1,Radio\nstream\n", "audio/x-mpegurl")
    assert (document.links, document.embeds) == (["stream"], [])


@seeded
@given(
    st.lists(st.tuples(st.text("ab,=é/", min_size=1), st.booleans()), max_size=6),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
)
def test_every_entry_of_a_playlist_is_found(entries, end):
    lines = [f'#EXT-X-MAP:A="{u}",URI="{u}"' if in_tag else u for u, in_tag in entries]
    document = read(end.join(["#EXTM3U", "#EXT-X-VERSION:6", *lines]), HLS)
    assert document.embeds == [*dict.fromkeys(url for url, _ in entries)]


@pytest.mark.parametrize(
    ("content", "urls"),
    [
        (
            "<BaseURL>d/</BaseURL>"
            + period(
                '<SegmentTemplate initialization="$RepresentationID$-i" timescale="10" '
                'duration="40" media="$Bandwidth$-$Number%02d$?a&b=$$"/>'
                '<Representation id="r" bandwidth="5"/><Representation id="s" bandwidth="6">'
                '<SegmentTemplate startNumber="7" endNumber="7"/></Representation>'
            ),
            "d/r-i d/5-01?a&b=$ d/5-02?a&b=$ d/5-03?a&b=$ d/s-i d/6-07?a&b=$",
        ),
        (
            period(
                '<Representation><SegmentTemplate media="$Time$"><SegmentTimeline>'
                '<S t="1" d="2" r="-1"/><S t="5" d="1"/><S d="3" r="-1"/>'
                "</SegmentTimeline></SegmentTemplate></Representation>"
            ),
            "1 3 5 6 9",
        ),
        (
            period(
                '<Representation><SegmentList><Initialization sourceURL="i"/>'
                '<SegmentURL media="a"/><SegmentURL media="b"/></SegmentList></Representation>'
            ),
            "i a b",
        ),
        (
            period('<SegmentTemplate media="a$Number$" duration="3"/><Representation/>')
            + period(
                '<SegmentTemplate media="b$Number$" duration="3"/><Representation/>', 'start="PT3S"'
            ),
            "a1 b1 b2 b3",
        ),
    ],
    ids=["numbers", "timeline", "list", "periods"],
)
def test_dash(content, urls):
    assert found(mpd(content), DASH) == urls.split()


@seeded
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 3)), min_size=1, max_size=5))
def test_a_timeline_gives_the_same_segments_however_it_is_written(runs):
    lengths = [length for length, repeats in runs for _ in range(repeats + 1)]
    expected = [f"{n + 1}-{sum(lengths[:n])}" for n in range(len(lengths))]
    for entries in (runs, [(length, 0) for length in lengths]):
        timeline = "".join(f'<S d="{length}" r="{repeats}"/>' for length, repeats in entries)
        template = (
            f'<SegmentTemplate media="$Number$-$Time$"><SegmentTimeline>{timeline}'
            "</SegmentTimeline></SegmentTemplate><Representation/>"
        )
        assert found(mpd(period(template)), DASH) == expected


@seeded
@given(st.lists(st.sampled_from(["", "0", "-1", "2", "x", "1.5", "²"]), min_size=6, max_size=6))
def test_odd_numbers_in_dash_are_no_error(values):
    template = (
        '<SegmentTemplate media="m$Number$" timescale="{}" duration="{}" startNumber="{}"/>'
        "<Representation/><Representation><SegmentTemplate><SegmentTimeline>"
        '<S t="{}" d="{}" r="{}"/></SegmentTimeline></SegmentTemplate></Representation>'
    )
    assert found(mpd(period(template.format(*values))), DASH)


def test_the_limits_of_a_manifest(monkeypatch):
    monkeypatch.setattr("archiver.web.found.MAX_LINKS", 50)
    endless = period('<SegmentTemplate media="$Number$" duration="1"/><Representation/>')
    document = read(mpd(endless, "P999999999D"), DASH)
    assert (len(document.embeds), document.problem) == (50, "too-many-links")
    assert read(ONE_FILE[:-20], DASH).problem == "undecodable"
    document = read(PLAYLIST + "#" * limits.MAX_MANIFEST_SIZE, HLS)
    assert (document.embeds, document.problem) == (["i"], "decoded-size")


def test_entities_are_not_expanded():
    text = ONE_FILE.replace("<MPD", '<!DOCTYPE MPD [<!ENTITY e "big">]><MPD').replace(
        ">i<", ">&e;<"
    )
    assert found(text, DASH) == ["&e;"]
