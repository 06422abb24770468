"""A forward and CONNECT proxy on loopback. Whatever host it is asked for, it dials 127.0.0.1."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass
class Asked:
    method: str
    target: str
    headers: dict


class Proxy:
    """`login` is the (user, password) that it demands, if any. `log` is a list of `Asked`."""

    def __init__(self, login=None):
        self.log = []
        self.wanted = login and "Basic " + base64.b64encode(":".join(login).encode()).decode()

    def url(self, userinfo=""):
        return f"http://{userinfo}{'@' if userinfo else ''}127.0.0.1:{self.port}"

    def __enter__(self):
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads = True
        self._server.proxy = self
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0  # what follows a head stays in the socket, for the relay

    def handle(self):
        with suppress(OSError):
            while self._serve_one():
                pass

    def _serve_one(self):
        lines = []
        while line := self.rfile.readline().decode("latin-1").rstrip("\r\n"):
            lines.append(line)
        if not lines:
            return False
        method, target, version = lines[0].split(" ")
        fields = [line.partition(":") for line in lines[1:]]
        headers = {name.lower(): value.strip() for name, _, value in fields}
        proxy = self.server.proxy
        proxy.log.append(Asked(method, target, headers))
        if proxy.wanted and headers.get("proxy-authorization") != proxy.wanted:
            return self._refuse(b"407 Proxy Authentication Required")
        url = urlsplit("//" + target if method == "CONNECT" else target)
        try:
            upstream = socket.create_connection(("127.0.0.1", url.port or 80))
        except OSError:
            return self._refuse(b"502 Bad Gateway")
        with upstream:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                return self._relay(upstream, until_client_speaks=False)
            path = target.removeprefix(f"{url.scheme}://{url.netloc}")
            kept = [line for line in lines[1:] if not line.lower().startswith("proxy-")]
            data = "\r\n".join([f"{method} {path} {version}", *kept, "", ""]).encode("latin-1")
            left = int(headers.get("content-length", 0))
            while left and (piece := self.rfile.read(left)):
                data, left = data + piece, left - len(piece)
            upstream.sendall(data)
            return self._relay(upstream, until_client_speaks=True)

    def _relay(self, upstream, until_client_speaks):
        """True if the client has begun its next request."""
        while True:
            source = select.select([upstream, self.request], [], [])[0][0]
            if source is self.request and until_client_speaks:
                return True
            if not (data := source.recv(1 << 16)):
                return False
            (self.request if source is upstream else upstream).sendall(data)

    def _refuse(self, status):
        self.wfile.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        return False
