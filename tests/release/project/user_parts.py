"""A user's plugins, middleware and pipeline, written against the release's manual."""

import json
import os
from pathlib import Path

from scrapy.exceptions import DropItem, IgnoreRequest

from archiver.plugins import Body, Exchange, FetchError, Kind, now


def playlist(data, document):
    track, page = data.decode().split()
    document.add(document.embeds, track)
    document.add_all(document.links, [page])
    document.title = "A playlist"


def no_print_views(url, kind):
    return "print-view" if kind is Kind.PAGE and "/print/" in url else None


class MemoClient:
    def __init__(self, options, resolver):
        self.options = options

    async def fetch(self, fetch):
        assert fetch.allow_address("desk", "127.0.0.1")
        await fetch.pace()
        if fetch.url.endswith("/lost"):
            raise FetchError("bad-response", "There is no such memo.", retry=False)
        body = Body()
        body.write(fetch.url.encode()[: fetch.bytes_allowed(self.options)])
        return Exchange(fetch.url, now(), body, "text/plain")

    async def close(self):
        Path("closed.txt").touch()


class Middleware:
    def process_request(self, request):
        if request.url.endswith("/ignored"):
            raise IgnoreRequest("Not this one.")
        request.headers["X-Mine"] = "yes"
        if request.url.endswith("/proxied"):
            request.meta["proxy"] = os.environ["USER_PROXY"]

    def process_response(self, request, response):
        with Path("responses.jsonl").open("a") as file:
            kind = response.headers["Content-Type"].decode()
            print(json.dumps([response.url, response.status, kind]), file=file)
        return response


class Pipeline:
    def process_item(self, item):
        exchange = item.exchange
        if exchange.url.endswith("/dropped"):
            raise DropItem("Nor this one.")
        seen = {
            "url": exchange.url,
            "status": exchange.head.status,
            "type": exchange.head.get("content-type"),
            "mime": exchange.mime,
            "body": exchange.body.read().decode(),
            "request": exchange.request.decode(),
        }
        with Path("items.jsonl").open("a") as file:
            print(json.dumps(seen), file=file)
        return item
