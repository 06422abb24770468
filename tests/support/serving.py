"""Runs `archiver serve` on a free loopback port, and asks it things."""

import http.client
import json
import os
import signal
import tempfile
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlencode

from selectolax.lexbor import LexborHTMLParser

from tests.support.cli import start


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()


def words(answer, within="body", status=200):
    """The text of a page, or of the elements that a selector chooses."""
    assert answer.status == status, answer.text
    found = LexborHTMLParser(answer.text).css(within)
    return " ".join(word for element in found for word in element.text(separator=" ").split())


def ask(port, path, headers=None, method="GET", body=None):
    """Follows no redirect, and sends the path as it is written."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class Served:
    def __init__(self, archive="archive", *arguments, **options):
        self._arguments = ("serve", "--archive", archive, "--port", 0, "--json", *arguments)
        self._options = options

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = tempfile.TemporaryFile("w+")
        env = {"XDG_CACHE_HOME": self._folder.name} | self._options.get("env", {})
        self._process = start(*self._arguments, stderr=self._log, **self._options | {"env": env})
        line = self._process.stdout.readline()
        assert line, self.log()
        self.url = json.loads(line)["url"].rstrip("/")
        self.admin_url = json.loads(line).get("admin_url")
        self.port = int(self.url.rpartition(":")[2])
        self.get("/static/icon.svg")  # only a server that answers is ready for Ctrl-C
        return self

    def __exit__(self, kind, *_):
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.communicate(timeout=30)
        finally:
            self._process.kill()
        with self._log, self._folder:
            # An open page asks until the end, and on a busy machine that request is cut off.
            served = self.log().partition("timeout graceful shutdown exceeded")[0]
            assert "Traceback" not in served, self.log()
            assert kind or self._process.returncode == 0, self.log()

    def log(self):
        """It does not move the file's position, at which the server writes."""
        file = self._log.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def get(self, path, headers=None, method="GET", **query):
        query = "?" + urlencode(query, doseq=True) if query else ""
        return ask(self.port, path + query, headers, method)

    def cdx(self, url, **query):
        answer = self.get("/cdx", url=url, output="json", **query)
        assert answer.status == 200, answer.text
        return [json.loads(line) for line in answer.text.splitlines()]
