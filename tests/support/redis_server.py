"""A real Redis of the test's own, on loopback."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import redis

from tests.support.cli import ROOT, wait_for
from tests.support.ports import free_port


def _program():
    for name in ("redis-server", "valkey-server"):
        if found := shutil.which(name) or shutil.which(name, path=ROOT / ".tools/valkey/bin"):
            return found
    raise AssertionError("the tests need redis-server or valkey-server: run `make test`")


class RedisServer:
    def __init__(self, *options, password=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="redis-"))
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, socket_timeout=60)
        self._options = [*options, *(["--requirepass", password] if password else [])]

    def start(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder]
        command = [_program(), *place, "--save", "", *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._answers)

    def _answers(self):
        assert self.process.poll() is None, "Redis did not start"
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder)
