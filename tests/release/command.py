"""Runs `python -m archiver` in the test's own process, where its libraries are loaded already.

It names no module of the package, so it runs the release too. A crawl needs a process of its own.
"""

import io
import json
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch


def call(*arguments, code=0):
    """Checks the exit code, and gives the bytes of the standard output."""
    out, err, ended = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO(), 0
    words = ["archiver", *map(str, arguments)]
    with patch.object(sys, "argv", words), redirect_stdout(out), redirect_stderr(err):
        try:
            runpy.run_module("archiver", run_name="__main__")
        except SystemExit as stop:
            ended = stop.code
    assert ended == code, f"exit {ended}: {err.getvalue()}"
    return out.detach().getvalue()


def call_json(*arguments, code=0):
    return json.loads(call(*arguments, "--json", code=code))
