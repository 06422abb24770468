"""A proxy on loopback that spoils a seeded share of an S3 server's replies.

    with FaultyS3(endpoint, seed=1, rate=0.08) as proxy:
        ...  # with AWS_ENDPOINT_URL set to proxy.endpoint
        proxy.set(rate=1, faults=["slow_down"], pattern="parquet", seconds=5)
        proxy.counts()

Requests pass unchanged, so a server that checks signatures can stand behind it. It runs in a
process of its own, since deltalake can hold the GIL while it waits for S3.
"""

import json
import random
import re
import ssl
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

FAULTS = {
    "slow_down": "503, and the server sees nothing",
    "error": "500, and the server sees nothing",
    "dropped": "The connection closes, and the server sees nothing",
    "late_error": "The server acts, and the reply is a 500",
    "unanswered": "The server acts, and the connection closes",
    "cut": "The server acts, and the reply breaks off in its body",
}
_OWN_HEADERS = ("connection", "transfer-encoding", "content-length", "expect")


class FaultyS3:
    """`certificate` names a PEM file with a key and its chain, and makes the proxy speak TLS."""

    def __init__(self, upstream, seed=0, rate=0.0, certificate=""):
        self._arguments = [upstream, str(seed), str(certificate)]
        self._scheme = "https" if certificate else "http"
        self._rate = rate

    def __enter__(self):
        command = [sys.executable, "-P", __file__, *self._arguments]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.endpoint = f"{self._scheme}://127.0.0.1:{int(self._process.stdout.readline())}"
        self.set(self._rate)
        return self

    def __exit__(self, *error):
        self._process.communicate()

    def set(self, rate, faults=tuple(FAULTS), pattern="", seconds=None):
        """Spoils this share of the requests whose "METHOD /path?query" has the pattern.

        With `seconds`, it stops so long after the first fault.
        """
        assert set(faults) <= set(FAULTS)
        self._ask({"rate": rate, "faults": faults, "pattern": pattern, "seconds": seconds})

    def counts(self):
        """How often each fault was injected so far."""
        return Counter(self._ask(None))

    def _ask(self, rule):
        print(json.dumps(rule), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


class _Schedule:
    def __init__(self, seed):
        self.counts = Counter()
        self.lock = threading.Lock()
        self._random = random.Random(seed)
        self.follow({"rate": 0, "pattern": ""})

    def follow(self, rule):
        self._rule, self._ends = rule, None

    def fault_for(self, line):
        with self.lock:
            rule = self._rule
            if not re.search(rule["pattern"], line) or self._random.random() >= rule["rate"]:
                return None
            if rule["seconds"] is not None:
                self._ends = self._ends or time.monotonic() + rule["seconds"]
                if time.monotonic() > self._ends:
                    return None
            fault = self._random.choice(rule["faults"])
            self.counts[fault] += 1
            return fault


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # the client was killed, or the server is down
            super().handle()

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        fault = self.server.schedule.fault_for(f"{self.command} {unquote(self.path)}")
        if fault == "slow_down":
            self._refuse(503, "SlowDown")
        elif fault == "error":
            self._refuse(500, "InternalError")
        elif fault == "dropped" or len(body) < length:
            self.close_connection = True
        else:
            self._forward(body, fault)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def _forward(self, body, fault):
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        with closing(HTTPConnection(self.server.upstream)) as connection:
            connection.request(self.command, self.path, body or None, headers)
            reply = connection.getresponse()
            data = reply.read()
        length = len(data)
        if self.command == "HEAD":
            length = reply.getheader("Content-Length", 0)
        kept = [field for field in reply.getheaders() if field[0].lower() not in _OWN_HEADERS]
        if fault is None:
            self._send(reply.status, kept, length, data)
        elif fault == "late_error":
            self._refuse(500, "InternalError")
        else:
            if fault == "cut" and data:
                self._send(reply.status, kept, length, data[: len(data) // 2])
            self.close_connection = True

    def _refuse(self, status, code):
        data = f"<Error><Code>{code}</Code><Message>From the faulty proxy</Message></Error>"
        self._send(status, [("Content-Type", "application/xml")], len(data), data.encode())

    def _send(self, status, headers, length, data):
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", length)]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


def _serve(upstream, seed, certificate):
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.upstream, server.schedule = urlsplit(upstream).netloc, _Schedule(int(seed))
    if certificate:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    for line in sys.stdin:  # ends with the caller, however that does
        with server.schedule.lock:
            if rule := json.loads(line):
                server.schedule.follow(rule)
            print(json.dumps(server.schedule.counts), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
