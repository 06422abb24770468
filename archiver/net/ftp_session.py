"""One FTP control connection and its data connection, by aioftp. Every failure is a FetchError.

Text is Latin-1 here, so that names pass through as the bytes that they are.
"""

import asyncio
import math
import re
from collections.abc import Awaitable
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

import aioftp

from archiver.net.errors import FetchError
from archiver.net.options import NetOptions
from archiver.reasons import Reason

BLOCK = 256 << 10

_REPLY = re.compile(r"([1-6]\d\d)(-?)", re.A)
_PASV_PORT = re.compile(r"(?:\d{1,3}, ?){4}(\d{1,3}), ?(\d{1,3})", re.A)
_PORTS = range(1, 65536)  # uvloop would take a larger number for another port

T = TypeVar("T")


class Refusal(FetchError):
    """The server answered a command with an error code."""

    def __init__(self, step: str, code: int, text: str = "") -> None:
        said = "".join(filter(str.isprintable, f"{code} {text}"))[:200].strip(" .")
        super().__init__(
            Reason.FTP, f"The FTP server answered {step} with {said}.", retry=code < 500
        )
        self.code = code


class _Client(aioftp.Client):
    """Reads the replies that aioftp's own parsers refuse."""

    max_reply_size = math.inf

    async def parse_response(self) -> tuple[aioftp.Code, list[str]]:
        """A reply's last line. The lines before it have a bound, and may begin with a number."""
        code, rest = await self.parse_line()
        first = _REPLY.match(code + rest)
        if first is None:
            raise ValueError(code)
        size = len(rest)
        while first[2] and (code != first[1] or rest.startswith("-")):
            code, rest = await self.parse_line()
            size += len(code + rest) + 2
            if size > self.max_reply_size:
                detail = "The FTP server's reply is larger than the limit."
                raise FetchError(Reason.HEADER_SIZE, detail, retry=False)
        return code, [rest[1:]]

    @staticmethod
    def parse_epsv_response(s: str) -> tuple[None, int]:
        """A reply with no usable port counts as a refusal, so that PASV is tried."""
        with suppress(IndexError, ValueError):
            _, port = aioftp.Client.parse_epsv_response(s)
            if port in _PORTS:
                return None, port
        raise Refusal("EPSV", 229, s)

    @staticmethod
    def parse_pasv_response(s: str) -> tuple[str, int]:
        """The numbers need no brackets, by RFC 1123. The address that they name is never used."""
        match = _PASV_PORT.search(s)
        port = int(match[1]) * 256 + int(match[2]) if match else 0
        if port not in _PORTS:
            raise ValueError(s)
        return "", port


class FtpSession:
    """Gives each step the idle timeout, and ends all of them at `deadline`."""

    def __init__(self, options: NetOptions, address: str, bind: tuple[str, int] | None) -> None:
        self._options = options
        extra: dict[str, Any] = {"local_addr": (bind[0], 0)} if bind else {}
        self._client = _Client(encoding="latin-1", trust_server_pasv_ipv4_address=False, **extra)
        self._client.max_reply_size = options.max_header_size or math.inf
        self._data: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._has_epsv = True
        self.address = address
        self.home = ""  # where the login began, with no slash at the end
        self.deadline = math.inf
        self.closed = False

    async def connect(self, port: int) -> "FtpSession":
        """The one method that raises OSError, so that the caller can try another address."""
        await aioftp.BaseClient.connect(self._client, self.address, port)  # with no greeting yet
        self._client.connection_timeout = self._options.connect_timeout or None
        return self

    async def log_in(self, user: str, password: str) -> None:
        """Waits for the greeting, logs in, and learns the home folder."""
        await self._wait("the connection", self._client.command(None, "220", "1xx"))
        try:
            await self._wait("the login", self._client.login(user, password))
        except Refusal as refusal:
            if refusal.code // 100 != 2:  # 202 says that no password was needed
                # Without the server's words, which might repeat the password.
                raise Refusal("the login", refusal.code) from None
        await self.require("TYPE I", "2xx")  # SIZE counts bytes only in this mode
        with suppress(Refusal):
            home = await self._wait("PWD", self._client.get_current_directory())
            self.home = str(home).rstrip("/") if home.parts else ""

    async def require(self, command: str, expected: str) -> str:
        """The text of the reply. Raises Refusal unless its code is like `expected`, as `2xx`."""
        step = command.partition(" ")[0]
        _, lines = await self._wait(step, self._client.command(command, expected))
        return lines[-1]

    async def start(self, command: str) -> None:
        """Opens a data connection, and sends the command that fills it."""
        data = await self._open_data()
        # Not sooner: some servers send a stray reply when an unused data connection is closed.
        self._close_data()
        self._data = data
        await self.require(command, "1xx")

    async def read(self) -> bytes:
        """The next piece of a transfer. Empty only at an end that the server confirms."""
        assert self._data is not None
        data = await self._wait("the transfer", self._data[0].read(BLOCK))
        if not data:
            self._close_data()
            await self._wait("the transfer", self._client.command(None, "2xx"))
        return data

    def close(self) -> None:
        """Drops both connections, with no farewell."""
        self.closed = True
        self._close_data()
        self._client.close()

    async def _open_data(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._has_epsv:
            try:
                return await self._wait("EPSV", self._client.get_passive_connection("I", ["epsv"]))
            except Refusal:  # aioftp would go on to PASV only after a few of the possible codes
                self._has_epsv = False
        return await self._wait("PASV", self._client.get_passive_connection("I", ["pasv"]))

    async def _wait(self, step: str, work: Awaitable[T]) -> T:
        patience = min(self._options.idle_timeout or math.inf, self.deadline - monotonic())
        try:
            async with asyncio.timeout(patience):
                return await work
        except aioftp.StatusCodeError as error:
            raise Refusal(step, int(error.received_codes[-1]), error.info[-1]) from None
        except TimeoutError:
            raise FetchError(Reason.TIMEOUT, "The FTP server did not answer in time.") from None
        except (OSError, RuntimeError):  # uvloop raises the latter on a closed socket
            raise FetchError(Reason.DISCONNECT, "A connection to the FTP server failed.") from None
        except (ValueError, aioftp.AIOFTPException):
            detail = "The server's answer is not FTP."
            raise FetchError(Reason.BAD_RESPONSE, detail, retry=False) from None

    def _close_data(self) -> None:
        if self._data is not None:
            self._data[1].close()
            self._data = None
