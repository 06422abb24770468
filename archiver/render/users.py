"""Which user a browser runs as, and which user is at the other end of a loopback connection."""

import os
import pwd
import socket
import sys
from pathlib import Path

_SOCKETS = Path("/proc/net/tcp")
_NOBODY = 65534


def unprivileged_user() -> tuple[int, int] | None:
    """The user and group ids for a browser if we are root, whom its sandbox refuses."""
    if os.geteuid() != 0:
        return None
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        return _NOBODY, _NOBODY
    return nobody.pw_uid, nobody.pw_gid


def is_open_to_all(path: Path) -> bool:
    """Whether any user may enter this folder, or run this program."""
    path = path.resolve()
    return path.exists() and all(step.stat().st_mode & 0o001 for step in (path, *path.parents))


def is_our_connection(client: tuple[str, int], server: tuple[str, int]) -> bool:
    """Whether this user, or the one that its browsers run as, opened the connection.

    Only Linux tells. Elsewhere the answer is always yes.
    """
    if not _SOCKETS.exists():
        return True
    ours = {os.geteuid(), *(unprivileged_user() or ())[:1]}
    ends = [_as_listed(*client), _as_listed(*server)]
    with _SOCKETS.open() as table:
        for line in table:
            columns = line.split()
            if columns[1:3] == ends and columns[9] != "0":  # a closed socket is listed as root's
                return int(columns[7]) in ours
    return False


def _as_listed(address: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(address), sys.byteorder):08X}:{port:04X}"
