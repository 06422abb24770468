"""Other projects' programs, each in its own environment under .tools/."""

import os
import subprocess
import tempfile
from contextlib import contextmanager

import psutil

from tests.support.cli import ROOT, wait_for
from tests.support.serving import ask


def tool(environment, program):
    path = ROOT / ".tools" / environment / "bin" / program
    assert path.exists(), (
        f"{program} is missing: run `make test`, or `python3 -m venv .tools/{environment} && "
        f".tools/{environment}/bin/pip install -r tests/tools/{environment}.txt`"
    )
    return path


def run_tool(environment, program, *arguments, **options):
    command = [tool(environment, program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _replay_port(process):
    """pywb also has a port for its own use, whose first page is JSON."""
    sockets = psutil.Process(process.pid).net_connections("tcp")
    ports = (one.laddr.port for one in sockets if one.status == psutil.CONN_LISTEN)
    return next((port for port in ports if "<html" in ask(port, "/").text), None)


@contextmanager
def pywb(folder):
    """Serves the configuration and collections in a folder, and gives the port."""
    command = [tool("pywb", "wayback"), "-b", "127.0.0.1", "-p", "0"]
    # With an empty list of sources, tldextract uses the suffix list that it ships.
    env = os.environ | {"TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            port = wait_for(lambda: process.poll() is not None or _replay_port(process))
            log.seek(0)
            assert process.poll() is None, log.read()
            yield port
        finally:
            process.kill()
