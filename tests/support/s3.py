"""A test's own bucket in moto, with the controls of s3_server.Bucket."""

import json
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen


@contextmanager
def s3_server():
    command = [sys.executable, "-P", Path(__file__).with_name("s3_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        port = process.stdout.readline()
        assert port, "moto did not start: install scrapy-archiver[dev]"
        yield f"http://127.0.0.1:{int(port)}"


class S3:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.bucket = f"test-{uuid.uuid4().hex}"
        self.location = f"s3://{self.bucket}/web"
        self.heal()  # the first call makes the bucket

    def __getattr__(self, method):
        def call(*arguments):
            data = json.dumps([self.bucket, method, arguments]).encode()
            with urlopen(f"{self.endpoint}/_control", data) as reply:
                return json.load(reply)

        return call

    def restores(self):
        return self.requests(r"^POST .*\?restore")
