"""A browser's process and its throwaway folder. Neither outlives us, however we end.

Beside each browser runs a small shell that waits for a pipe from us to close, as it does even on
`kill -9`. It then kills the browser's process group and removes the folder. A folder is locked
while it is in use, so one that a power cut left is known, and the next start removes it.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from archiver.errors import UsageError
from archiver.files import try_lock
from archiver.render.users import is_open_to_all, unprivileged_user

_PREFIX = "archiver-browser-"
_WATCHER = """
trap '' HUP INT TERM
read group
read nothing
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"""
# Chromium reads DevTools messages from descriptor 3, and writes them to 4.
_WITH_PIPE = 'exec "$@" 3<&0 4>&0 </dev/null'
# A browser gets none of our other variables, which may hold keys.
_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_PATH", "FONTCONFIG_FILE"),
    *("CHROME_DEVEL_SANDBOX", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"),
)
_MAX_TMPDIR = 55  # Chromium makes a socket under it, whose whole path must fit in 104 bytes


class BrowserProcess:
    """Starts a browser with a new profile, as an unprivileged user if we are root. Calls block.

    With `devtools`, `pipe` is a socket that speaks the DevTools protocol.
    """

    def __init__(
        self,
        program: str,
        flags: Sequence[str],
        *,
        sandbox: bool = True,
        folder: Path | str | None = None,
        devtools: bool = False,
    ) -> None:
        user = unprivileged_user()
        if user and not is_open_to_all(Path(program)):
            if sandbox:
                raise UsageError(
                    f"As root, the browser is run as the user nobody, who cannot run {program}. "
                    "Install it elsewhere, or turn the setting `render_sandbox` off."
                )
            user = None
        parent = _parent_folder(folder, for_all=user is not None)
        _remove_abandoned(parent)
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self._lock = try_lock(self.folder / "starting")
        (self.folder / "starting").rename(self.folder / "lock")
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "sh", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        self._browser: subprocess.Popen[bytes] | None = None
        self.pipe, theirs = socket.socketpair()
        command = [program, f"--user-data-dir={self.folder / 'home' / 'profile'}"]
        if not sandbox:
            command.append("--no-sandbox")
        if devtools:
            command = ["/bin/sh", "-c", _WITH_PIPE, "sh", *command, "--remote-debugging-pipe"]
        try:
            with theirs:
                self._start([*command, *flags], user, theirs)
        except BaseException:
            self.pipe.close()
            self.stop()
            raise

    def _start(self, command: list[str], user: tuple[int, int] | None, pipe: socket.socket) -> None:
        home = self.folder / "home"
        home.mkdir(mode=0o700)
        if user:
            self.folder.chmod(0o711)
            os.chown(home, *user)
        variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
        variables["HOME"] = str(home)
        if len(bytes(home)) <= _MAX_TMPDIR:
            variables["TMPDIR"] = str(home)
        if "XAUTHORITY" not in variables and "HOME" in os.environ:
            variables["XAUTHORITY"] = f"{os.environ['HOME']}/.Xauthority"
        with (self.folder / "log").open("ab") as log:
            self._browser = subprocess.Popen(
                command,
                stdin=pipe.fileno(),
                stdout=log,
                stderr=log,
                cwd=home,
                env=variables,
                start_new_session=True,
                user=user[0] if user else None,
                group=user[1] if user else None,
                extra_groups=[] if user else None,
            )
        assert self._watcher.stdin is not None
        self._watcher.stdin.write(b"%d\n" % self._browser.pid)

    def wait(self) -> int:
        """Waits until the browser ends by itself, and gives its exit code."""
        assert self._browser is not None
        return self._browser.wait()

    def take_log(self) -> str:
        """The start of what the browser has printed since the last call."""
        with suppress(OSError), (self.folder / "log").open("r+b") as log:
            start = log.read(8192)
            log.truncate(0)
            return start.decode(errors="replace")
        return ""

    def stop(self) -> None:
        """Kills the browser and removes its folder. It may be called again."""
        assert self._watcher.stdin is not None
        self._watcher.stdin.close()
        if self._watcher.wait() < 0 and self._browser and self._browser.returncode is None:
            with suppress(OSError):  # somebody killed the watcher
                os.killpg(self._browser.pid, 9)
        if self._browser is not None:
            self._browser.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._lock is not None:
            self._lock.close()


def _parent_folder(wanted: Path | str | None, *, for_all: bool) -> Path:
    """The first folder for temporary files that the browser's user can reach."""
    if wanted is not None:
        Path(wanted).mkdir(parents=True, exist_ok=True)
    for name in (wanted, tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
        if name and os.access(name, os.W_OK) and (not for_all or is_open_to_all(Path(name))):
            return Path(name).resolve()
    raise UsageError(
        "The browser needs a folder that the user nobody can enter. Set TMPDIR to one."
    )


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            is_ours = not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
            if is_ours and (folder / "lock").exists() and (lock := try_lock(folder / "lock")):
                with lock:
                    shutil.rmtree(folder)
