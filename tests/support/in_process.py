"""Runs a command in the test's own process, where boto3 and pyarrow are loaded already."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from archiver.cli.main import main


def call(*arguments, code=0):
    words, out, err = ["archiver", *map(str, arguments)], io.StringIO(), io.StringIO()
    argv, exits = patch.object(sys, "argv", words), pytest.raises(SystemExit)
    with argv, redirect_stdout(out), redirect_stderr(err), exits as ended:
        main()
    assert code is None or ended.value.code == code, f"exit {ended.value.code}: {err.getvalue()}"
    return CompletedProcess(words, ended.value.code, out.getvalue(), err.getvalue())


def call_json(*arguments, **options):
    return json.loads(call(*arguments, "--json", **options).stdout)
