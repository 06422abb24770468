"""Reads PDF in a process of its own, so that no file can hang, swell or crash the one that asks."""

import atexit
import json
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO

from archiver.errors import ArchiverError
from archiver.files import naming
from archiver.web import limits
from archiver.web.coding import DecodeError, problem_of

# PDFium marks the hyphen of a word that a line break has cut.
_UNCUT = str.maketrans("", "", "\ufffe\x02\r\0")
# PDFium aborts or traps when it is refused memory.
_OUT_OF_MEMORY = (signal.SIGABRT, signal.SIGTRAP, signal.SIGILL, signal.SIGKILL)


@dataclass(slots=True)
class Pdf:
    """At a limit or a crash, it has the pages that came before."""

    title: str = ""
    subject: str = ""
    pages: list[str] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)  # each href, and its text
    problem: str | None = None


class PdfReader:
    """One process serves until a file ends it. Any thread may use it."""

    def __init__(
        self, seconds: float = limits.MAX_PDF_SECONDS, memory: int = limits.MAX_PDF_MEMORY
    ) -> None:
        self._limits = [str(seconds), str(memory), str(limits.MAX_DECODED_SIZE)]
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._held = ExitStack()

    def _start(self) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
        file = self._held.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        program = Path(__file__).with_name("pdf_process.py")
        process = subprocess.Popen(
            [sys.executable, "-P", program, str(file.fileno()), *self._limits],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[file.fileno()],
            start_new_session=True,  # or Ctrl-C would pass for a damaged file
        )
        self._held.enter_context(process)
        self._held.callback(process.kill)
        assert process.stdout
        if not process.stdout.readline():
            self.close()
            raise ArchiverError("The PDF reader did not start: is pypdfium2 installed?")
        return process, file

    def close(self) -> None:
        """Ends the process. The next file starts another."""
        self._running = None
        with suppress(BrokenPipeError):
            self._held.close()

    def read(self, pieces: Iterable[bytes]) -> Pdf:
        """Raises ArchiverError only for a fault that is not the file's."""
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self.close()
                self._running = self._start()
            try:
                return self._read(*self._running, pieces)
            except BaseException:
                self.close()  # or the rest of its answer would go to the next file
                raise

    def _read(
        self, process: subprocess.Popen[bytes], file: IO[bytes], pieces: Iterable[bytes]
    ) -> Pdf:
        assert process.stdin and process.stdout
        pdf = Pdf(problem=_fill(file, pieces))
        process.stdin.write(b"\n")
        process.stdin.flush()
        while (line := process.stdout.readline()).endswith(b"\n"):
            said = json.loads(line)
            if "problem" in said:
                file.truncate(0)
                pdf.problem = pdf.problem or said["problem"]
                return pdf
            pdf.title = said.get("title", pdf.title)
            pdf.subject = said.get("subject", pdf.subject)
            if "text" in said:
                pdf.pages.append(said["text"].translate(_UNCUT).strip())
                if len(pdf.links) <= limits.MAX_LINKS:
                    pdf.links += [(href, text.translate(_UNCUT)) for href, text in said["links"]]
        pdf.problem = _cause_of_end(-process.wait())
        self.close()
        return pdf


def _fill(file: IO[bytes], pieces: Iterable[bytes]) -> str | None:
    """Gives the problem, if not all of the payload could be decoded."""
    file.seek(0)
    file.truncate()
    with naming(tempfile.gettempdir()), open(file.fileno(), "wb", closefd=False) as buffered:
        try:
            buffered.writelines(pieces)
        except DecodeError as error:
            return problem_of(error)
    return None


def _cause_of_end(number: int) -> str:
    if number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        raise ArchiverError("The PDF reader was told to stop: nothing is lost, so run it again")
    if number == signal.SIGPROF:
        return "time-limit"
    return "memory-limit" if number in _OUT_OF_MEMORY else "damaged"


@cache
def pdf_reader() -> PdfReader:
    """The one that this process shares."""
    reader = PdfReader()
    atexit.register(reader.close)
    return reader
