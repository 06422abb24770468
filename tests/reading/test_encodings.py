"""Pages in the encodings of their time, from the crawl to the replay."""

from urllib.parse import quote

from tests.support.cli import ls
from tests.support.crawls import crawl, image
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
