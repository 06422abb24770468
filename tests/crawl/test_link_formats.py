"""A crawl follows the links of every format, also through copies that have not changed."""

from tests.support.crawls import crawl, image, reasons
from tests.support.site import Reply

PAGE = """<script type=module src=app.js></script><link rel=manifest href=site.webmanifest>
<video src=a.m3u8></video><video src=a.mpd></video><img data-lazyload=lazy.png>
<link rel=alternate href=news.rss>"""
MPD = "<MPD><Period><AdaptationSet><Representation><BaseURL>dash.mp4</BaseURL></Representation>"
FILES = {
    "/": (PAGE, "text/html"),
    "/app.js": ('import "./part.js"', "text/javascript"),
    "/site.webmanifest": ('{"icons": [{"src": "icon.png"}]}', "application/octet-stream"),
    "/a.m3u8": ("#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nb.m3u8\n", "application/x-mpegURL"),
    "/b.m3u8": ("#EXTM3U\n#EXT-X-VERSION:3\n#EXTINF:1,\nhls.ts\n", "text/plain"),
    "/a.mpd": (f"{MPD}</AdaptationSet></Period></MPD>", "application/dash+xml"),
    "/news.rss": ("<rss><item><guid>/story</guid></item></rss>", "text/plain"),
}
LEAVES = ["/part.js", "/icon.png", "/hls.ts", "/dash.mp4", "/lazy.png", "/story"]


def test_links_are_found_in_new_and_in_unchanged_files(site):
    def answer(hit):
        body, mime = FILES[hit.target]
        if "if-none-match" in hit.headers:
            return Reply(status=304, mime=None)
        return Reply(body + "\n" * 2000, headers={"ETag": '"1"'}, mime=mime)

    site.pages = dict.fromkeys(FILES, answer) | dict.fromkeys(LEAVES, image())
    for conditional in (0, len(FILES)):
        site.hits.clear()
        crawl(site.url())
        assert sorted(site.targets()) == sorted(["/robots.txt", *FILES, *LEAVES])
        assert sum("if-none-match" in hit.headers for hit in site.hits) == conditional
    assert reasons() == {}
