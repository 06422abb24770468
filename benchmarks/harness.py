"""What the crawl benchmarks share: nginx on loopback, and commands measured from outside."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.ports import free_port, wait_for_port

ARCHIVER = str(Path(sys.executable).with_name("archiver"))

# Debian's package, the folder that is served, and the page to start from.
SITES = {
    "postgresql-doc-15": ("/usr/share/doc/postgresql-doc-15/html", "index.html"),
    "python3.11-doc": ("/usr/share/doc/python3.11/html", "index.html"),
    "sqlite3-doc": ("/usr/share/doc/sqlite3", "index.html"),
    "gimp-help-de": ("/usr/share/gimp/2.0/help/de", "index.html"),
    "python-django-doc": ("/usr/share/doc/python-django-doc/html", "index.html"),
    "apache2-doc": ("/usr/share/doc/apache2-doc/manual", "index.html"),
    "debian-handbook": ("/usr/share/doc/debian-handbook/html", ""),
    "git-doc": ("/usr/share/doc/git-doc", "index.html"),
    "cppreference-doc-en-html": ("/usr/share/cppreference/doc/html", "en/index.html"),
}
FIVE = [*SITES][:5]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    memory: int  # the peak of its largest process


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="archiver-benchmark-") as folder:
        Path(folder).chmod(0o755)  # nginx's worker is another user
        yield Path(folder)


def measure(
    command: Sequence[object], cwd: Path, codes: Iterable[int] = (0,), stop_after: float = 0
) -> Run:
    with tempfile.TemporaryFile() as said:
        start = time.monotonic()
        process = subprocess.Popen([*map(str, command)], cwd=cwd, stdout=said, stderr=said)
        if stop_after:
            time.sleep(stop_after)
            os.kill(process.pid, 15)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            said.seek(0)
            sys.exit(f"{command[0]} exited with {process.returncode}:\n{said.read().decode()}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


class Nginx:
    def __init__(self, folder: Path) -> None:
        self.log = folder / "access.log"

    def take_times(self) -> list[float]:
        """When each response since the last call was sent."""
        time.sleep(1.2)  # the log is buffered for a second
        times = [float(line) for line in self.log.read_text().split()]
        self.log.write_text("")
        return times


@contextmanager
def nginx(servers: str, port: int, modules: Iterable[str] = ()) -> Iterator[Nginx]:
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if program is None:
        sys.exit("This benchmark needs nginx: run `make benchmark-setup`")
    with scratch() as folder:
        loads = "".join(f"load_module /usr/lib/nginx/modules/{name}.so;" for name in modules)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
        (folder / "nginx.conf").write_text(f"""{loads}
            daemon off; pid {folder}/pid; error_log {folder}/error.log; worker_rlimit_nofile 16000;
            events {{ worker_connections 15000; }}
            http {{
                include /etc/nginx/mime.types; default_type application/octet-stream; {temporary}
                log_format time '$msec'; access_log {folder}/access.log time buffer=64k flush=1s;
                sendfile on; keepalive_requests 100000; autoindex on;
                {servers}
            }}""")
        process = subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"])
        try:
            wait_for_port(port)
            yield Nginx(folder)
        finally:
            process.terminate()
            process.wait()


@contextmanager
def documentation(names: list[str], more: str = "") -> Iterator[tuple[Nginx, list[str]]]:
    """Serves each site at a loopback address, and so a domain, of its own. Gives the seeds."""
    port, seeds = free_port(), []
    # No site is at 127.0.0.1, since manuals link to other ports there and wget would follow.
    servers = [f"server {{ listen 127.0.0.1:{port}; return 404; }}"]
    for number, name in enumerate(names, 2):
        root, page = SITES[name]
        if not Path(root).is_dir():
            sys.exit(f"This benchmark needs Debian's {name}: run `make benchmark-setup`")
        servers.append(f"server {{ listen 127.0.0.{number}:{port}; root {root}; {more} }}")
        seeds.append(f"http://127.0.0.{number}:{port}/{page}")
    with nginx("\n".join(servers), port) as server:
        yield server, seeds


def fast_crawl(seeds: list[str], *more: object) -> list[object]:
    options = ["--delay", 0, "--per-domain", 8, "--no-offsite-embeds", "--scope", "host"]
    return [ARCHIVER, "crawl", *seeds, *options, *more]


def wget(seeds: list[str]) -> list[object]:
    """It exits with 8 if any link is broken."""
    return ["wget", "-q", "-r", "-l", "inf", "-p", "--warc-file=wget", "--delete-after", *seeds]


def warc_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.warc.gz"))


def spread(values: Sequence[float], digits: int = 0) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"
