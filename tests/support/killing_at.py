"""Runs the command and kills it at a call: `module:Class.method[:N]`, before its Nth (first)."""

import os
import signal
import subprocess
import sys
from importlib import import_module


def killed_at(step, *arguments):
    command = [sys.executable, "-P", __file__, step, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, f"{step} was never reached: {done.stderr}"


if __name__ == "__main__":
    module, path, *nth = sys.argv.pop(1).split(":")
    *owners, name = path.split(".")
    owner = import_module(module)
    for part in owners:
        owner = getattr(owner, part)
    real, calls = getattr(owner, name), []

    def dying(*arguments, **options):
        calls.append(1)
        if len(calls) == int(nth[0] if nth else 1):
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **options)

    setattr(owner, name, dying)
    import_module("archiver.cli.main").main()
