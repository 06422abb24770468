"""Runs the installed command, as a user would."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def start(*arguments, env=None, program="archiver", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    command = [BIN / program, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **options)


def finish(process, code=0, timeout=120):
    """Waits for the process, and checks its exit code unless `code` is None."""
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        raise AssertionError(f"did not end: {process.communicate()[1]}") from None
    assert code is None or process.returncode == code, f"exit {process.returncode}: {err}"
    assert "Traceback" not in str(err), err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(*arguments, code=0, timeout=120, **options):
    return finish(start(*arguments, **options), code, timeout)


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def ls(*arguments, **options):
    lines = run("ls", "--json", *arguments, **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def get(*arguments, **options):
    return run("get", *arguments, text=False, **options).stdout


def has_ended(process):
    """Of a psutil process, also if its parent has not waited for it yet."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
