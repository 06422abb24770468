"""A loopback port that leads to another, which can be changed, as a name in DNS can."""

import socket
import threading
from contextlib import suppress


class Relay:
    """Connections that are open stay with the port that they were made to."""

    def __init__(self, target_port, hear=len):
        self.target_port = target_port
        self._hear = hear  # is given all that clients send
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        address = "127.0.0.1", self.target_port
        with client, suppress(OSError), socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=(server, client), daemon=True).start()
            _copy(client, server, self._hear)


def _copy(source, sink, note=len):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            note(data)
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
