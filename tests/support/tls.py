"""A TLS server that chooses how each connection ends."""

import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

import trustme


@contextmanager
def closing_server(answer, ending):
    """Gives its URL and the requests so far. `ending` is notify, silence or mid-record."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    requests = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), context.wrap_socket(self.request, server_side=True) as tls:
                requests.append(tls.recv(65536))
                tls.sendall(answer)
                if ending == "notify":
                    tls.unwrap()
                elif ending == "mid-record":
                    super(ssl.SSLSocket, tls).sendall(b"\x17\x03\x03\x01\x00part")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}/", requests
        finally:
            server.shutdown()
