"""TLS contexts, and a TLS session that works on bytes alone.

The event loops' own TLS layers hold a 256 KiB buffer for each connection, which is too much for
thousands of idle ones.
"""

import asyncio
import ssl
import threading
import warnings
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from time import monotonic

import certifi

from archiver.errors import UsageError

MAX_UNVERIFIED_HOSTS = 20_000
UNVERIFIED_SECONDS = 3600.0

_RECORD = 16 << 10
_RECORD_HEADER = 5  # bytes, of which the last two are the length
_SLICE = 8 << 10  # a MemoryBIO never shrinks, so it is never given much at once
_OP_LEGACY_SERVER_CONNECT = 0x4  # named in the ssl module from Python 3.12


class TlsContexts:
    """The two shared contexts, and the servers that are known to need the lenient one."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file
        self._lock = threading.Lock()
        self._verifying: ssl.SSLContext | None = None
        self._lenient: ssl.SSLContext | None = None
        self._problems: OrderedDict[tuple[str, int], tuple[str, float]] = OrderedDict()

    async def verifying(self) -> ssl.SSLContext:
        """The context that checks certificates. Its roots are loaded in a thread, at first use."""
        return self._verifying or await asyncio.to_thread(self._load_roots)

    def lenient(self) -> ssl.SSLContext:
        """The context that accepts any certificate, and old protocols and ciphers."""
        if self._lenient is None:
            context = self._lenient = _new_context()
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
            context.options |= _OP_LEGACY_SERVER_CONNECT
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
            with suppress(ssl.SSLError):  # not every TLS library has security levels
                context.set_ciphers("ALL:@SECLEVEL=0")
        return self._lenient

    def known_problem(self, host: str, port: int) -> str | None:
        """Why a server could not be verified, if that was found within the last hour."""
        problem, expires = self._problems.get((host, port), (None, 0.0))
        return problem if expires > monotonic() else None

    def remember(self, host: str, port: int, problem: str) -> None:
        """Spares the next connections to this server a handshake that would fail."""
        self._problems[host, port] = problem, monotonic() + UNVERIFIED_SECONDS
        self._problems.move_to_end((host, port))
        if len(self._problems) > MAX_UNVERIFIED_HOSTS:
            self._problems.popitem(last=False)

    def _load_roots(self) -> ssl.SSLContext:
        with self._lock:
            if self._verifying is None:
                context = _new_context()
                context.load_default_certs()
                context.load_verify_locations(certifi.where())
                if self._ca_file is not None:
                    try:
                        context.load_verify_locations(self._ca_file)
                    except OSError as error:
                        message = f"Cannot read PEM certificates from {self._ca_file}: {error}"
                        raise UsageError(message) from None
                self._verifying = context
            return self._verifying


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    return context


def describe(error: ssl.SSLError) -> str:
    """The cause of a TLS error, as a phrase."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    return (getattr(error, "reason", None) or "protocol error").lower().replace("_", " ")


class TlsSession:
    """The client's side of one TLS connection. It starts the handshake when it is made."""

    __slots__ = (
        "_header",
        "_incoming",
        "_left",
        "_ssl",
        "ended",
        "error",
        "established",
        "outgoing",
    )

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._incoming = ssl.MemoryBIO()
        self.outgoing = ssl.MemoryBIO()  # what the owner has to send after each call
        name = host.removesuffix(".").encode()
        self._ssl = context.wrap_bio(self._incoming, self.outgoing, server_hostname=name)
        self._header = b""  # what has come of the next record's header
        self._left = 0  # the bytes of a record that are still to come
        self.established = False
        self.ended = False  # by the server's close_notify, or by `error`
        self.error: ssl.SSLError | None = None
        self._advance([])

    def encrypt(self, data: bytes) -> bytes:
        """The bytes to put on the wire for `data`."""
        records = []
        for at in range(0, len(data), _RECORD):
            self._ssl.write(data[at : at + _RECORD])
            records.append(self.outgoing.read())
        return b"".join(records)

    def decrypt(self, data: bytes) -> bytes:
        """Returns whatever was readable before an error, too."""
        pieces: list[bytes] = []
        self._follow_records(data)
        view = memoryview(data)
        for at in range(0, len(data), _SLICE):
            if self.ended:
                break
            self._incoming.write(view[at : at + _SLICE])
            self._advance(pieces)
        return b"".join(pieces)

    @property
    def inside_record(self) -> bool:
        """Whether only a part of the last record has come. OpenSSL does not tell."""
        return bool(self._left or self._header)

    def _follow_records(self, data: bytes) -> None:
        at = self._left
        while at < len(data):
            end = at + _RECORD_HEADER - len(self._header)
            self._header += data[at:end]
            if end > len(data):
                at = len(data)
            else:
                at, self._header = end + int.from_bytes(self._header[-2:]), b""
        self._left = at - len(data)

    def _advance(self, pieces: list[bytes]) -> None:
        try:
            if not self.established:
                self._ssl.do_handshake()
                self.established = True
            while not self.ended and (self._incoming.pending or self._ssl.pending()):
                pieces.append(self._ssl.read(_RECORD))
                self.ended = not pieces[-1]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.ended = True
        except ssl.SSLError as error:
            self.ended, self.error = True, error.with_traceback(None)
