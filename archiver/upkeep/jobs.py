"""Runs commands in processes that outlive the one that starts them, and tells how they went.

A job is a folder. Its processes hold a lock there for as long as they live, so whoever looks later
needs no memory of the job, and cannot take another process with the same number for it.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archiver.errors import MissingError
from archiver.files import replace_file
from archiver.times import iso, now

_KEPT = 200  # jobs that have ended, besides exports
_TAIL = 64 << 10
# The shell leaves at once, so nobody has to wait for it. The words are never read as shell code.
_IN_THE_BACKGROUND = '("$@"; echo $? > "$0") &'


@dataclass(frozen=True)
class Job:
    """A job as it was when it was looked at."""

    folder: Path
    arguments: list[str]  # of `archiver`
    about: dict[str, str]  # whatever its starter noted
    started: str
    is_running: bool
    exit_code: int | None  # None while it runs, and if it was killed

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def command(self) -> str:
        return self.arguments[0]

    @property
    def result(self) -> dict[str, Any]:
        """The last object that it printed for `--json`."""
        for line in reversed(_tail(self.folder / "stdout").splitlines()):
            with suppress(ValueError):  # a plugin may print lines of its own
                if isinstance(found := json.loads(line), dict):
                    return found
        return {}

    @property
    def problem(self) -> str | None:
        """Why it failed, in the command's own words."""
        if not self.exit_code:
            return None
        _, said, cause = f"\n{_tail(self.folder / 'stderr')}".rpartition("\narchiver: ")
        return cause.strip()[:2000] if said else f"It ended with the code {self.exit_code}."

    def cancel(self, number: int = signal.SIGTERM) -> None:
        """Sends the signal to all its processes."""
        if self.is_running:
            with suppress(ProcessLookupError):
                os.killpg(int((self.folder / "group").read_text()), number)

    def wait(self) -> None:
        """Until its processes have ended."""
        with (self.folder / "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL))
        return file.read().decode(errors="replace")


def _is_held(lock: Path) -> bool:
    with lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _read(folder: Path) -> Job:
    facts = json.loads((folder / "job.json").read_text())
    is_running, code = _is_held(folder / "lock"), None
    if not is_running:
        with suppress(FileNotFoundError, ValueError):
            code = int((folder / "exit").read_text())
    return Job(folder, facts["arguments"], facts["about"], facts["started"], is_running, code)


class Jobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def new_folder(self) -> Path:
        """For `start`. The job's arguments may name files in it."""
        folder = self._folder / f"{now():%Y%m%d%H%M%S%f}-{os.urandom(2).hex()}"
        folder.mkdir(parents=True)
        return folder

    def start(
        self,
        folder: Path,
        arguments: Sequence[str],
        about: Mapping[str, str],
        environment: Mapping[str, str],
    ) -> Job:
        """Runs `archiver` with these arguments. A job that has ended can be started again."""
        command = ["/bin/sh", "-c", _IN_THE_BACKGROUND, str(folder / "exit")]
        command += [sys.executable, "-m", "archiver", *arguments]
        with (
            (folder / "lock").open("ab") as lock,
            (folder / "stdout").open("wb") as stdout,
            (folder / "stderr").open("wb") as stderr,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "exit").unlink(missing_ok=True)
            shell = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                pass_fds=[lock.fileno()],
                start_new_session=True,  # so that Ctrl-C in the starter's terminal spares it
            )
            shell.wait()
            (folder / "group").write_text(str(shell.pid))
            facts = {"arguments": [*arguments], "about": dict(about), "started": iso(now())}
            replace_file(folder / "job.json", json.dumps(facts).encode())
        ended = [job for job in self.listed() if not job.is_running and job.command != "export"]
        for job in ended[_KEPT:]:
            self.remove(job)
        return _read(folder)

    def listed(self, *commands: str, **about: str) -> list[Job]:
        """The jobs of these commands, or of any, that have this in `about`. The newest first."""
        found = []
        for folder in sorted(self._folder.glob("*"), reverse=True):
            with suppress(FileNotFoundError, NotADirectoryError):  # it is being made or removed
                job = _read(folder)
                if (not commands or job.command in commands) and about.items() <= job.about.items():
                    found.append(job)
        return found

    def get(self, command: str, job_id: str) -> Job:
        """Raises MissingError. The id is only compared, so it cannot name another folder."""
        for job in self.listed(command):
            if job.id == job_id:
                return job
        raise MissingError(f"There is no such {command}.")

    def remove(self, job: Job) -> None:
        """Deletes a job that has ended, with its files."""
        shutil.rmtree(job.folder)
