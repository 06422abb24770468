"""moto on loopback, behind a layer that logs requests, injects faults and holds restores open.

It runs in a process of its own, since deltalake can hold the GIL while it waits for S3.
"""

import io
import json
import logging
import re
import sys
import threading
import time
from urllib.parse import parse_qs, unquote

from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

STAMP = "2026-01-01T00:00:00.000Z"


def error(status, code):
    body = f"<Error><Code>{code}</Code><Message>From the test server</Message></Error>"
    return Response(body, status, mimetype="application/xml")


class Bucket:
    """The methods are what tests call."""

    def __init__(self, name):
        self.name, self.log, self.faults, self.pending, self.phantoms = name, [], [], set(), {}
        self.tiers, self.least_size = {}, None
        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self.backend.create_bucket(name, "us-east-1")

    def requests(self, pattern=""):
        return [entry for entry in self.log if re.search(pattern, entry["line"])]

    def count_requests(self):
        return len(self.log)

    def fail(self, pattern, how, times=1, delay=0):
        """`how` is "STATUS Code", "lost" (the reply is), "cut" (its body), "undeleted" or None."""
        self.faults.append({"pattern": pattern, "how": how, "times": times, "delay": delay})

    def faults_left(self):
        return sum(fault["times"] for fault in self.faults)

    def heal(self):
        self.faults.clear()

    def freeze(self, prefix, storage_class="DEEP_ARCHIVE"):
        """As a lifecycle rule would. A restored copy expires."""
        for name, key in self.backend.get_bucket(self.name).keys.items():
            if name.startswith(prefix):
                key.set_storage_class(storage_class)
                key.set_expiry(None)

    def archive_tier(self, prefix, tier):
        """As Intelligent-Tiering does with objects that nobody has read for months."""
        self.freeze(prefix, "INTELLIGENT_TIERING")
        for name in self.backend.get_bucket(self.name).keys:
            if name.startswith(prefix):
                self.tiers[name] = tier

    def set_least_size(self, rule):
        self.least_size = rule

    def finish_restores(self):
        for name in self.pending:
            self.tiers.pop(name, None)
        self.pending.clear()

    def add_phantoms(self, folder, count, size):
        """Cold objects `<folder><number>.warc.gz`, more and larger than moto could hold."""
        self.phantoms[folder] = count, size


def phantom_page(bucket, folder, query):
    count, size = bucket.phantoms[folder]
    first = int(query.get("continuation-token", ["0"])[0])
    last = min(first + 1000, count)
    entries = "".join(
        f"<Contents><Key>{folder}{number:06}.warc.gz</Key><LastModified>{STAMP}</LastModified>"
        f"<Size>{size}</Size><StorageClass>DEEP_ARCHIVE</StorageClass></Contents>"
        for number in range(first, last)
    )
    more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{last}</NextContinuationToken>"
    return Response(f"<ListBucketResult>{more * (last < count)}{entries}</ListBucketResult>")


class Server:
    def __init__(self):
        self.moto, self.buckets = create_backend_app("s3"), {}
        self.turn = threading.Lock()  # moto's conditional writes are not atomic by themselves

    def __call__(self, environ, start_response):
        request = Request(environ)
        body = request.get_data()
        environ["wsgi.input"] = io.BytesIO(body)
        with self.turn:
            return self.answer(request, body)(environ, start_response)

    def forward(self, request):
        return Response.from_app(self.moto, request.environ, buffered=True)

    def answer(self, request, body):
        name, _, key = request.path[1:].partition("/")
        if name == "_control":
            name, method, arguments = json.loads(body)
            if name not in self.buckets:
                self.buckets[name] = Bucket(name)
            return Response(json.dumps(getattr(self.buckets[name], method)(*arguments)))
        if (bucket := self.buckets.get(name)) is None:
            return self.forward(request)
        query = request.query_string.decode()
        line = f"{request.method} {key}?{unquote(query)}"
        text = body.decode("latin-1") if request.method == "POST" else ""
        bucket.log.append({"line": line, "headers": dict(request.headers), "body": text})
        for fault in bucket.faults:
            if fault["times"] and re.search(fault["pattern"], line):
                fault["times"] -= 1
                time.sleep(fault["delay"])
                if fault["how"]:
                    return self.faulty(request, text, fault["how"])
        fields = parse_qs(query, keep_blank_values=True)
        if (folder := fields.get("prefix", [""])[0]) in bucket.phantoms:
            return phantom_page(bucket, folder, fields)
        if key in bucket.pending and request.method in ("GET", "POST"):
            started = request.method == "POST"
            return (
                error(409, "RestoreAlreadyInProgress")
                if started
                else error(403, "InvalidObjectState")
            )
        if key in bucket.tiers and request.method == "GET":
            return error(403, "InvalidObjectState")
        if key in bucket.tiers and "restore" in fields:
            if "<Days>" in text:
                return error(400, "InvalidArgument")
            bucket.pending.add(key)
            return Response(status=202)
        response = self.forward(request)
        if key in bucket.tiers:
            response.headers["x-amz-archive-status"] = bucket.tiers[key]
        if "lifecycle" in fields and bucket.least_size:
            response.headers["x-amz-transition-default-minimum-object-size"] = bucket.least_size
        if "restore" in fields and response.status_code == 202:
            bucket.pending.add(key)
        elif key in bucket.pending and request.method == "HEAD":
            response.headers["x-amz-restore"] = 'ongoing-request="true"'
        return response

    def faulty(self, request, text, how):
        if how == "lost":
            self.forward(request)
            return error(500, "InternalError")
        if how == "cut":
            whole = self.forward(request)
            whole.response = [whole.get_data()[: whole.content_length // 2]]
            return whole
        if how == "undeleted":  # the first key stays, and the reply is a 200 all the same
            first, *rest = re.findall("<Key>(.*?)</Key>", text)
            name = request.path.strip("/")
            for key in rest:
                self.buckets[name].backend.delete_object(name, key)
            failure = f"<Error><Key>{first}</Key><Code>InternalError</Code></Error>"
            return Response(f"<DeleteResult>{failure}</DeleteResult>")
        status, code = how.split()
        return error(int(status), code)


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, Server(), threaded=True)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()  # ends with the tests, however they do
