"""A real scrapyd that runs the deployed egg, in an environment with no other copy of it."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.support.cli import run, wait_for
from tests.support.package import copy_checkout
from tests.support.ports import free_port, wait_for_port

SUBCLASS = """
from archiver.spiders.archive import ArchiveSpider

class Mine(ArchiveSpider):
    name = "mine"

    def parse(self, response):
        yield {"label": self.label}
"""


class Node:
    def __init__(self, port, folder):
        self.url, self.folder = f"http://127.0.0.1:{port}", folder

    def call(self, name, **fields):
        data = urlencode({"project": "archiver", **fields}, True)
        post = name in ("schedule", "cancel")
        url = f"{self.url}/{name}.json" + ("" if post else f"?{data}")
        with urlopen(url, data.encode() if post else None) as answer:
            return json.load(answer)

    def wait_until_finished(self, *jobs):
        wait_for(lambda: {*jobs} <= {job["id"] for job in self.call("listjobs")["finished"]}, 120)

    def logs(self):
        return "".join(path.read_text() for path in self.folder.rglob("*.log"))


@contextmanager
def scrapyd_node(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("node"), free_port()
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    (checkout / "spiders/mine.py").write_text(SUBCLASS)
    config = checkout / "scrapy.cfg"
    config.write_text(config.read_text().replace("6800", str(port)))
    (folder / "scrapyd.conf").write_text(
        f"[scrapyd]\nbind_address = 127.0.0.1\nhttp_port = {port}\npoll_interval = 0.1\n"
        f"items_dir = {folder}/items\njobs_dir = {folder}/jobs\n"
    )
    # The libraries come by PYTHONPATH, where the hook of the editable install is not run.
    venv.create(folder / "env", symlinks=True)
    python, libraries = folder / "env/bin/python", {"PYTHONPATH": sysconfig.get_path("purelib")}
    options = {"cwd": folder, "env": os.environ | libraries}
    found = subprocess.run([python, "-c", "import archiver"], **options, stderr=subprocess.DEVNULL)
    assert found.returncode == 1, f"{sys.executable} must have an editable install"
    with (folder / "scrapyd.log").open("w") as log:
        process = subprocess.Popen([python, "-m", "scrapyd"], **options, stdout=log)
    try:
        wait_for_port(port)
        assert '"spiders": 3' in run(program="scrapyd-deploy", cwd=checkout).stdout
        yield Node(port, folder)
    finally:
        process.terminate()
        process.wait()
