"""Stands for the live web. It notices even a connection that sends nothing, and a datagram."""

import selectors
import socket
import threading
from contextlib import ExitStack, suppress


class LiveWeb:
    """Each name gets a port of its own, so that `reached` can say who came."""

    def __init__(self):
        self.reached = set()
        self._selector = selectors.DefaultSelector()
        self._sockets = ExitStack()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._sockets.close()
        self._selector.close()

    def port_for(self, name):
        while True:
            stream = self._sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
            datagrams = self._sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            with suppress(OSError):  # the port is taken for UDP
                datagrams.bind(stream.getsockname())
                for listener in (stream, datagrams):
                    self._selector.register(listener, selectors.EVENT_READ, name)
                return stream.getsockname()[1]

    def _listen(self):
        while not self._stop.is_set():
            for key, _ in self._selector.select(0.05):
                self.reached.add(key.data)
                if key.fileobj.type == socket.SOCK_DGRAM:
                    key.fileobj.recv(1 << 16)
                else:
                    with suppress(OSError):  # this answer leaves a browser on its page
                        visitor = self._sockets.enter_context(key.fileobj.accept()[0])
                        visitor.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
