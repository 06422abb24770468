"""Stands for the live web. It notices even a connection that sends nothing, and a datagram."""

import itertools
import selectors
import socket
import threading
from contextlib import ExitStack, suppress

# Below those that the system hands out, where a client of some other test's dead server may call.
_PORTS = itertools.cycle(range(11000, 15000))


class LiveWeb:
    """Each name gets a port of its own, so that `reached` can say who came."""

    def __init__(self):
        self.reached = set()
        self.asked = set()  # those that also sent an HTTP request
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
        for port in itertools.islice(_PORTS, 1000):
            with suppress(OSError):  # the port is taken
                stream = self._sockets.enter_context(socket.create_server(("127.0.0.1", port)))
                datagrams = self._sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                datagrams.bind(("127.0.0.1", port))
                for listener in (stream, datagrams):
                    self._selector.register(listener, selectors.EVENT_READ, (name, False))
                return port
        raise AssertionError("No port is free")

    def _listen(self):
        while not self._stop.is_set():
            for key, _ in self._selector.select(0.05):
                name, is_visitor = key.data
                self.reached.add(name)
                with suppress(OSError):
                    if is_visitor:
                        self._answer(key.fileobj, name)
                    elif key.fileobj.type == socket.SOCK_DGRAM:
                        key.fileobj.recv(1 << 16)
                    else:
                        visitor = self._sockets.enter_context(key.fileobj.accept()[0])
                        self._selector.register(visitor, selectors.EVENT_READ, (name, True))

    def _answer(self, visitor, name):
        self._selector.unregister(visitor)
        if b" HTTP/1." in visitor.recv(1 << 16):
            self.asked.add(name)
            # This leaves a browser on the page where it is.
            visitor.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
