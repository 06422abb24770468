"""A real OpenSearch of the tests' own, on loopback. `make opensearch` installs it."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.cli import ROOT, wait_for

INSTALLED = ROOT / ".tools/opensearch"


def is_installed():
    return (INSTALLED / "ready").exists()


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)


@contextmanager
def opensearch():
    """Gives its URL and the folder of its data."""
    with tempfile.TemporaryDirectory(prefix="opensearch-") as name:
        folder = Path(name)
        # It refuses to run as root, and another user may not be let into the checkout.
        programs = folder / "programs"
        shutil.copytree(INSTALLED.resolve(), programs, symlinks=True, copy_function=_link_or_copy)
        home, own = programs / "libexec/opensearch", folder / "own"
        (home / "plugins").mkdir(exist_ok=True)
        shutil.copytree(home / "config", own)
        user = {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, own, home / "logs"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        settings = {
            "network.host": "127.0.0.1",
            # A port that is free now could be taken in the minute that it needs to start.
            "http.port": 0,
            "transport.port": 0,
            "node.portsfile": "true",
            "discovery.type": "single-node",
            "path.data": own / "data",
            "path.logs": own / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": programs / "lib/jvm",
            "OPENSEARCH_PATH_CONF": own,
            "OPENSEARCH_TMPDIR": own,
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
        }
        command = [home / "bin/opensearch", *(f"-E{k}={v}" for k, v in settings.items())]
        log = folder / "log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, cwd=folder, env=environment, stdout=output, stderr=output, **user
            ) as process,
        ):
            try:
                wait_for(lambda: process.poll() is not None or "] started" in log.read_text(), 480)
                assert process.poll() is None, log.read_text()
                address = (own / "logs/http.ports").read_text().strip()
                yield f"http://{address}", own / "data"
            finally:
                process.kill()
