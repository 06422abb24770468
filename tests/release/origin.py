"""The sites that the release crawled, served by one loopback server that acts as their proxy.

A proxy is asked for whole URLs, so the stored URLs name no port, and a crawl that was killed on
one machine can be resumed on any other. The fixture was made from these pages: change none.
"""

import gzip
from dataclasses import replace

from tests.support.site import Raw, Reply

FILLER = "<p>" + "The tide comes in twice a day, and the ferry waits for it. " * 12
NEWS, DOCS, TINY = "http://news.test/", "http://docs.test/", "http://tiny.test/"
SHOP, BUSY, DOWN = "http://shop.test/", "http://busy.test/", "http://down.test/"
HIDDEN = NEWS + "secret"
HANGS = SHOP + "3"
COOKIES = ["basket=three-apples", "visitor=42"]


def page(title, *hrefs, headers=()):
    links = "".join(f'<a href="{href}">link</a>' for href in hrefs)
    body = f'<html lang="en"><title>{title}</title><h1>{title}</h1>{FILLER}{links}</html>'
    return Reply(body.encode(), headers=dict(headers), mime="text/html; charset=utf-8")


def robots():
    return Reply(b"User-agent: *\nDisallow: /private\n", mime="text/plain")


def whole_site(root, edition):
    """One of each kind of answer. Only `today` differs between editions."""
    paths = ["tagged", "plain", "twin", "today", "zipped", "logo.png", "moved", "gone", "secret"]
    zipped = page(f"Zipped at {root}", headers={"Content-Encoding": "gzip", "ETag": '"z"'})
    pages = {
        "": page(f"Home of {root}", *paths, "private", "http://elsewhere.test/"),
        "robots.txt": robots(),
        "tagged": page(f"Tagged at {root}", "behind", headers={"ETag": '"t"'}),
        "behind": page(f"Behind {root}"),
        "plain": page(f"Café 灯台 at {root}"),
        "twin": page(f"Café 灯台 at {root}"),
        "today": page(f"Edition {edition} of {root}"),
        "zipped": replace(zipped, body=gzip.compress(zipped.body, mtime=0)),
        "logo.png": Reply(b"\x89PNG\r\n" + bytes(range(256)) * 4, mime="image/png"),
        "moved": Reply(status=301, headers={"Location": "/plain"}),
        "gone": Reply(b"Gone", 404, mime="text/plain"),
        "secret": page(f"Secret of {root}"),
    }
    return {root + path: reply for path, reply in pages.items()}


def finished_sites(edition):
    tiny = {TINY: page("Tiny"), TINY + "robots.txt": robots()}
    return whole_site(NEWS, edition) | whole_site(DOCS, edition) | tiny


def healthy_sites():
    """What the killed crawls must hold in the end."""
    pages = {root + "robots.txt": robots() for root in (SHOP, BUSY, DOWN)}
    shelves = [str(number) for number in range(1, 31)]  # more than a worker leases at once
    pages[SHOP] = page("Shop", *shelves, "private-early")
    pages |= {SHOP + shelf: page(f"Shelf {shelf}") for shelf in shelves}
    pages[HANGS] = page("Shelf 3", "behind", "private-late", "1")
    pages[SHOP + "6"] = page("Shelf 6", headers={"ETag": '"6"'})
    pages[BUSY] = page("Busy", "later")
    pages[BUSY + "later"] = page("Later", "behind")
    pages[DOWN] = page("Down", "behind")
    return pages | {root + "behind": page(f"Behind {root}") for root in (SHOP, BUSY, DOWN)}


def troubled_sites():
    """The same sites at the time of the kill. Only these set the cookies."""
    pages = healthy_sites()
    cookies = [("Set-Cookie", COOKIES[0]), ("Set-Cookie", COOKIES[1] + "; Path=/; HttpOnly")]
    pages[SHOP] = replace(pages[SHOP], headers=cookies)
    pages[HANGS] = Raw(3600)
    pages[BUSY + "later"] = Reply(b"Busy", 503, {"Retry-After": "20"})
    pages[DOWN + "robots.txt"] = Raw()  # it hangs up without a word
    return pages


def serve(site, pages):
    """Makes `site` answer with these pages, and gives the options that send a crawl to it."""

    def answer(hit):
        reply = pages.get(hit.target)
        tag = hit.headers.get("if-none-match")
        if tag and tag == dict(reply.headers).get("ETag"):
            return Reply(status=304, headers={"ETag": tag}, mime=None)
        return reply

    site.default = answer
    site.hits.clear()
    return "-s", f"ARCHIVER_PROXY={site.url('')}", "--resolve", "*=127.0.0.1", "--delay", "0"
