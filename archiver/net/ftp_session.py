"""One FTP control connection and its data connection. Every failure is a FetchError.

Text is Latin-1 here, so that names pass through as the bytes that they are.
"""

import asyncio
import math
import re
from collections.abc import Awaitable
from time import monotonic
from typing import Any, TypeVar

import aioftp

from archiver.net.errors import FetchError
from archiver.net.options import NetOptions

BLOCK = 256 << 10

_REPLY = re.compile(r"([1-6]\d\d)(-?)", re.A)
_EPSV_PORT = re.compile(r"\((.)\1\1(\d{1,5})\1\)", re.A)
_PASV_PORT = re.compile(r"(?:\d{1,3}, ?){4}(\d{1,3}), ?(\d{1,3})", re.A)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')

T = TypeVar("T")


class Refusal(FetchError):
    """The server answered a command with an error code."""

    def __init__(self, step: str, code: int, text: str = "") -> None:
        said = "".join(filter(str.isprintable, f"{code} {text}"))[:200].strip(" .")
        super().__init__("ftp", f"The FTP server answered {step} with {said}.", retry=code < 500)
        self.code = code


class FtpSession:
    def __init__(self, options: NetOptions, address: str, bind: tuple[str, int] | None) -> None:
        self._options = options
        self._data_bind = (bind[0], 0) if bind else None
        extra: dict[str, Any] = {"local_addr": bind} if bind else {}
        self._client = aioftp.BaseClient(encoding="latin-1", **extra)
        self._data: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._extended = True
        self.address = address
        self.home = ""  # where the login began, with no slash at the end
        self.deadline = math.inf
        self.closed = False

    async def connect(self, port: int) -> "FtpSession":
        """The one method that raises OSError, so that the caller can try another address."""
        await self._client.connect(self.address, port)
        return self

    async def log_in(self, user: str, password: str) -> None:
        code, text = await self.reply()
        while code < 200:
            code, text = await self.reply()
        if code != 220:
            raise Refusal("the connection", code, text)
        code, _ = await self.ask(f"USER {user}")
        if code == 331:
            code, _ = await self.ask(f"PASS {password}")
        if code // 100 != 2:
            raise Refusal("the login", code)  # not its text, which might repeat the password
        await self.require("TYPE I", 2)
        code, text = await self.ask("PWD")
        if code == 257 and (match := _QUOTED.search(text)):
            self.home = match[1].replace('""', '"').rstrip("/")

    async def ask(self, command: str) -> tuple[int, str]:
        await self._wait(self._client.command(command))
        return await self.reply()

    async def require(self, command: str, first_digit: int) -> str:
        code, text = await self.ask(command)
        if code // 100 != first_digit:
            raise Refusal(command.partition(" ")[0], code, text)
        return text

    async def reply(self) -> tuple[int, str]:
        # aioftp's own reader has no bound, and fails on a banner line that begins with a number.
        line = await self._read_line()
        match = _REPLY.match(line)
        if match is None:
            raise _not_ftp()
        size = len(line)
        while match[2] and (line[:3] != match[1] or line[3:4] == "-"):
            line = await self._read_line()
            size += len(line)
            if size > (self._options.max_header_size or math.inf):
                detail = "The FTP server's reply is larger than the limit."
                raise FetchError("header-size", detail, retry=False)
        return int(match[1]), line[4:].rstrip("\r\n")

    async def start(self, command: str) -> None:
        """Opens a data connection, and sends the command that fills it."""
        port = await self._passive_port()
        # Not sooner: some servers send a stray reply when an unused data connection is closed.
        self._close_data()
        # Whatever address the server names, only its own is dialled.
        opening = asyncio.open_connection(self.address, port, local_addr=self._data_bind)
        self._data = await self._wait(opening, self._options.connect_timeout)
        await self.require(command, 1)

    async def read(self) -> bytes:
        """The next piece from the data connection. Empty at its end."""
        assert self._data is not None
        return await self._wait(self._data[0].read(BLOCK))

    async def confirm(self) -> None:
        """Raises unless the server says that the transfer was whole."""
        self._close_data()
        code, text = await self.reply()
        if code // 100 != 2:
            raise Refusal("the transfer", code, text)

    def close(self) -> None:
        self.closed = True
        self._close_data()
        self._client.close()

    async def _passive_port(self) -> int:
        port = 0
        if self._extended:
            code, text = await self.ask("EPSV")
            if code == 229 and (match := _EPSV_PORT.search(text)):
                port = int(match[2])
            self._extended = bool(port)
        if not port and (match := _PASV_PORT.search(await self.require("PASV", 2))):
            port = int(match[1]) * 256 + int(match[2])
        if not 0 < port < 65536:
            raise _not_ftp()
        return port

    async def _read_line(self) -> str:
        line = await self._wait(self._client.stream.readline())
        if not line:
            raise FetchError("disconnect", "The FTP server closed the connection.")
        return line.decode("latin-1")

    async def _wait(self, step: Awaitable[T], seconds: float | None = None) -> T:
        patience = (self._options.idle_timeout if seconds is None else seconds) or math.inf
        try:
            async with asyncio.timeout(min(patience, self.deadline - monotonic())):
                return await step
        except TimeoutError:
            raise FetchError("timeout", "The FTP server did not answer in time.") from None
        except (OSError, RuntimeError):  # uvloop raises the latter on a closed socket
            raise FetchError("disconnect", "A connection to the FTP server failed.") from None
        except (ValueError, aioftp.AIOFTPException):  # a line of no end
            raise _not_ftp() from None

    def _close_data(self) -> None:
        if self._data is not None:
            self._data[1].close()
            self._data = None


def _not_ftp() -> FetchError:
    return FetchError("bad-response", "The server's answer is not FTP.", retry=False)
