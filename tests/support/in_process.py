"""Runs a command in the test's own process, where boto3 and pyarrow are loaded already."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess

from archiver.cli.main import execute


def call(*arguments, code=0):
    words, out, err = [*map(str, arguments)], io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        ended = execute(words)
    assert code is None or ended == code, f"exit {ended}: {err.getvalue()}"
    return CompletedProcess(words, ended, out.getvalue(), err.getvalue())


def call_json(*arguments, **options):
    return json.loads(call(*arguments, "--json", **options).stdout)
