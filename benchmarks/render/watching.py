"""Measures a command together with its browser.

A browser is killed, not waited for, so the kernel's totals for a command leave it out. Each
process's own figures are read several times a second instead.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

_TICK = 0.1
_MEMORY_TICK = 1.0


@dataclass
class Watched:
    seconds: float = 0
    own_cpu: float = 0  # of the command's first process
    browser_cpu: float = 0  # of all the others
    # Each second, the first process's bytes and the others'. Shared pages are divided (PSS).
    memory: list[tuple[int, int]] = field(default_factory=list)

    @property
    def cpu(self) -> float:
        return self.own_cpu + self.browser_cpu


def watch(command: Sequence[object], cwd: Path, *, memory: bool = False) -> Watched:
    watched, start, memory_due = Watched(), time.monotonic(), 0.0
    cpu: dict[psutil.Process, float] = {}
    with tempfile.TemporaryFile() as said:
        with subprocess.Popen([*map(str, command)], cwd=cwd, stdout=said, stderr=said) as process:
            first = psutil.Process(process.pid)
            while process.poll() is None:
                held, reads_memory = {}, memory and time.monotonic() >= memory_due
                for member in (first, *first.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        times = member.cpu_times()
                        cpu[member] = times.user + times.system
                        held[member] = member.memory_full_info().pss if reads_memory else 0
                if reads_memory:
                    watched.memory.append((held.pop(first, 0), sum(held.values())))
                    memory_due = time.monotonic() + _MEMORY_TICK
                time.sleep(_TICK)
        if process.returncode:
            said.seek(0)
            sys.exit(f"{command[0]} exited with {process.returncode}:\n{said.read().decode()}")
    watched.seconds = time.monotonic() - start
    watched.own_cpu = cpu.pop(first)
    watched.browser_cpu = sum(cpu.values())
    return watched
