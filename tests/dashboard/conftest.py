"""A town's site, crawled twice for real, with something of everything that a librarian meets."""

from types import SimpleNamespace

import pytest

from tests.support.cli import run_json, wait_for
from tests.support.crawls import ANY_HOST, QUICK, image, redirect, text
from tests.support.pdf import lines, pdf
from tests.support.serving import Served
from tests.support.site import Reply, Site

JAPANESE = "/%E6%97%A5%E6%9C%AC%E8%AA%9E"
REPORT = "/Jahresbericht%202025.pdf"
DEAD = [f"/dead{number}" for number in range(3)]


def page(title, body="", language="en", **more):
    html = f'<html lang="{language}"><meta charset="utf-8"><title>{title}</title><p>{body}</p>'
    return Reply(html, **more)


def validated(hit):
    if "if-none-match" in hit.headers:
        return Reply(status=304)
    return page("Tide table", "High water in the harbour. " * 4000, headers={"ETag": '"1"'})


def build(site):
    paths = ("/ferry", "/tides", "/hafen", JAPANESE, REPORT, "/old", "/moved", "/busy", "/flaky")
    links = "".join(f'<a href="{path}">link</a>' for path in (*paths, *DEAD, "/drafts/plan"))
    site["/"] = page("Harbour Town", f'The harbour council. <img src="/crest.png">{links}')
    site["/robots.txt"] = text("User-agent: *\nDisallow: /drafts/")
    site["/ferry"] = page("Ferry times", "The ferry leaves the harbour at nine.")
    site["/tides"] = validated
    site["/hafen"] = page("Der Hafen", "Der harbour ist offen.", "de")
    site[JAPANESE] = page("港のお知らせ", "図書館は月曜日に休館します。", "ja")
    site[REPORT] = Reply(pdf(lines("Annual harbour report")), mime="application/pdf")
    site["/old"] = redirect("/ferry", 301)
    site["/moved"] = page("Opening hours", "Open on Mondays.")
    site["/busy"] = page("Try later", status=503)
    site["/flaky"] = [page("Try later", status=503), page("Weather", "Fair.")]
    site["/crest.png"] = image()
    site["bücher.test".encode("idna").decode(), "/"] = page("Bücher", "Books on the harbour.")
    site.default = page("Error response", "Nothing here.", status=404)


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    with Site() as site:

        def url(path="/"):
            return site.url(path, "www.town.test")

        def crawl(*more):
            return run_json("crawl", *QUICK, *ANY_HOST, "-s", "retry_at_end=0", *more, cwd=folder)

        build(site)
        first = crawl(url(), "--crawl-id", "first")
        site["/ferry"] = site.default
        site["/old"] = redirect("/tides", 301)
        site["/moved"] = redirect("/", 301)
        site[JAPANESE] = page("港のお知らせ", "図書館は火曜日に休館します。", "ja")
        second = crawl(url(), "--crawl-id", "second")
        crawl(site.url("/", "bücher.test"), "--collection", "books", "--crawl-id", "third")
    with Served("archive", cwd=folder) as server:
        wait_for(lambda: "being built" not in server.get("/search", q="harbour").text)
        wait_for(lambda: "town.test" in server.get("/sites").text)  # other pages do not wait for it
        yield SimpleNamespace(server=server, url=url, port=site.port, first=first, second=second)


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(60_000)
        opened, errors = context.new_page(), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert errors == []
