import secrets
import socket
from collections import deque

from tests.support.cli import wait_for

# Below those that the system gives out by itself. Apart, since workers' metrics take the next ones.
_PORTS = range(20_000, 32_768, 8)
_MOST_CLAIMS = 64
_claims = deque()


def free_port():
    """A port that no other test takes, though it is bound late, bound again, or left closed.

    The UDP port of that number is held meanwhile, which every process that comes here can see.
    """
    if len(_claims) >= _MOST_CLAIMS:
        _claims.popleft().close()
    return wait_for(lambda: _claim(secrets.choice(_PORTS)))


def _claim(port):
    claim = socket.socket(type=socket.SOCK_DGRAM)
    try:
        claim.bind(("127.0.0.1", port))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        claim.close()
        return None
    _claims.append(claim)
    return port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for_port(port):
    wait_for(lambda: listening(port))
