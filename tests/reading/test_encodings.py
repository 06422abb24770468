"""Pages in the encodings of their time, from the crawl to the replay."""

import re
from urllib.parse import quote

from tests.support.cli import ls
from tests.support.crawls import crawl, image, redirect
from tests.support.serving import Served
from tests.support.site import Reply

PAGE = '<title>{0}</title><p>{0}</p><img src="/{1}.png">'
PAGES = {
    "/ru": ("Маяки Белого моря", "фото", "cp1251", "text/html"),
    "/ja": ("日本語のページ", "写真", "shift_jis", "text/html"),
    "/euc": ("前①日本語", "灯台", "euc_jis_2004", "text/html; charset=euc-jp"),
}


def test_a_crawl_and_its_replay_read_a_page_as_a_browser_does(site):
    for path, (title, name, codec, mime) in PAGES.items():
        site[path] = Reply(PAGE.format(title, name).encode(codec), mime=mime)
        site[f"/{quote(name)}.png"] = image(name.encode())
    crawl(*map(site.url, PAGES))
    titles = {row["url"]: row["title"] for row in ls()}
    with Served() as server:
        for path, (title, name, _, _) in PAGES.items():
            assert titles[site.url(path)] == title
            stamp = server.cdx(site.url(path))[0]["timestamp"]
            page = server.get(f"/web/{stamp}/{site.url(path)}").text
            picture = site.url(f"/{quote(name)}.png")
            assert f'<p>{title}</p><img src="/web/{stamp}/{picture}">' in page
            stamp = server.cdx(picture)[0]["timestamp"]
            assert server.get(f"/web/{stamp}/{picture}").body == name.encode()


def test_a_style_sheet_that_declares_no_encoding_has_its_pages(site):
    site["/"] = Reply(b'<meta charset="koi8-r"><link rel="stylesheet" href="moved.css">')
    site["/moved.css"] = redirect("/a.css")
    site["/a.css"] = Reply(b'@import "b.css";', mime="text/css")
    site["/b.css"] = Reply("p { background: url(я.png) }".encode("koi8-r"), mime="text/css")
    site[f"/{quote('я')}.png"] = image(b"found")
    crawl(site.url())
    with Served() as server:
        page = server.get(f"/web/2100/{site.url()}").text
        moved = server.get(re.search('href="([^"]+moved.css)"', page)[1])
        first = server.get(moved.headers["location"]).text
        second = server.get(re.search('"(.+)"', first)[1]).text
        assert server.get(re.search(r"url\((.+)\)", second)[1]).body == b"found"
