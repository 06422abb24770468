"""An FTP client. A file is its bytes, and a directory is a page of links."""

import asyncio
import mimetypes
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from time import monotonic
from urllib.parse import unquote_to_bytes

from archiver.exchange import Exchange, Truncation
from archiver.net.dial import dial
from archiver.net.dns import Resolver
from archiver.net.errors import FetchError, unsendable
from archiver.net.ftp_session import FtpSession, Refusal
from archiver.net.listing import Entries, parse_listing, render_listing
from archiver.net.options import Fetch, NetOptions
from archiver.net.payload import BodyCollector
from archiver.net.pool import Pool
from archiver.net.urls import LINE_BREAK_OR_NUL, Origin, split_url
from archiver.reasons import Reason

MAX_LISTING_SIZE = 16 << 20
MAX_IDLE_SESSIONS = 64

_ANONYMOUS = (b"anonymous", b"anonymous@")
_LIST_COMMANDS = ("MLSD", "LIST -a", "LIST", "NLST")
_TYPE_CODE = re.compile(r";type=[aid]$", re.I)
_SIZE = re.compile(r"[0-9]{1,19}")
_PACKED = {"gzip": "application/gzip", "bzip2": "application/x-bzip2", "xz": "application/x-xz"}


@dataclass(frozen=True, slots=True)
class _Target:
    origin: Origin
    url: str
    folder_url: str
    path: str  # these three are bytes, held as Latin-1
    user: str
    password: str


class FtpClient:
    """Fetches ftp: URLs, and keeps a login open for the next URL of its server."""

    def __init__(self, options: NetOptions, resolver: Resolver) -> None:
        self._options = options
        self._resolver = resolver
        self._pool: Pool[FtpSession] = Pool(min(options.max_idle_connections, MAX_IDLE_SESSIONS))
        # A task that waits on a stream is collected unless something holds it.
        self._busy: dict[FtpSession, object] = {}

    async def fetch(self, fetch: Fetch) -> Exchange:
        """Raises FetchError, OSError for a full disk, or whatever one of the hooks raised."""
        target = _parse_target(fetch)
        host = target.origin.host
        key = (host, target.origin.port, target.user, target.password, fetch.bind)
        if fetch.pace is not None:
            await fetch.pace()
        deadline = monotonic() + fetch.seconds_allowed(self._options)
        time = datetime.now(UTC)
        session = await self._revive(key, host, fetch, deadline)
        fresh = session is None
        session = session or await self._connect(target.origin, fetch, deadline)
        payload = BodyCollector(fetch, self._options)
        exchange = Exchange(target.url, time, payload.body, address=session.address)
        self._busy[session] = asyncio.current_task()
        try:
            if fresh:
                await session.log_in(target.user, target.password)
            await _retrieve(session, target, payload, exchange)
        except BaseException:
            session.close()
            payload.discard()
            raise
        finally:
            del self._busy[session]
        exchange.truncated = payload.truncated
        if exchange.truncated or session.closed:
            session.close()
        else:
            self._pool.put(key, session)
        return exchange

    async def close(self) -> None:
        """Drops every connection, idle or in use."""
        self._pool.close()
        for session in list(self._busy):
            session.close()
        await asyncio.sleep(0)  # transports close their sockets on the loop's next turn

    async def _revive(
        self, key: tuple[object, ...], host: str, fetch: Fetch, deadline: float
    ) -> FtpSession | None:
        """An idle session that is allowed and still answers."""
        session = self._pool.take(key)
        if session is None:
            return None
        session.deadline = deadline
        self._busy[session] = asyncio.current_task()
        alive = False
        try:
            if fetch.allow_address is None or fetch.allow_address(host, session.address):
                await session.require("NOOP", "2xx")
                alive = True
        except FetchError:
            pass
        finally:
            del self._busy[session]
            if not alive:
                session.close()
        return session if alive else None

    async def _connect(self, origin: Origin, fetch: Fetch, deadline: float) -> FtpSession:
        try:
            async with asyncio.timeout(deadline - monotonic()):
                session = await dial(
                    self._resolver,
                    origin.host,
                    origin.port,
                    fetch.allow_address,
                    self._options.connect_timeout,
                    lambda ip: FtpSession(self._options, ip, fetch.bind).connect(origin.port),
                )
        except TimeoutError:
            detail = f"Connecting to {origin.host} took all the time allowed for a fetch."
            raise FetchError(Reason.TIMEOUT, detail, reached=False) from None
        session.deadline = deadline
        return session


def _parse_target(fetch: Fetch) -> _Target:
    if fetch.proxy:  # going around it would reveal what the operator meant to hide
        raise unsendable("FTP cannot go through a proxy", Reason.PROXY)
    try:
        origin, written, url = split_url(fetch.url)
    except FetchError as error:
        raise FetchError(Reason.FTP, error.detail, retry=False, reached=False) from None
    if origin.scheme != "ftp":
        raise unsendable("the URL is not an ftp: URL", Reason.FTP)
    written = _TYPE_CODE.sub("", written.partition("?")[0])
    login = [part.encode() for part in fetch.login] if fetch.login else origin.login or _ANONYMOUS
    path, user, password = (part.decode("latin-1") for part in (unquote_to_bytes(written), *login))
    if LINE_BREAK_OR_NUL.search(path + user + password):
        raise unsendable("the path or the login holds a line break or a NUL", Reason.FTP)
    folder_url = f"ftp://{origin.authority}{written.removesuffix('/')}/"
    return _Target(origin, url, folder_url, path, user, password)


async def _retrieve(
    session: FtpSession, target: _Target, payload: BodyCollector, exchange: Exchange
) -> None:
    # By RFC 1738 a path starts where the login does, and /%2F starts at the root.
    path = target.path[1:] if target.path.startswith("//") else session.home + target.path
    asked = monotonic()
    not_a_file = None
    if not path.endswith("/"):
        size = await _size(session, path)
        exchange.latency = monotonic() - asked
        try:
            await session.start(f"RETR {path}")
        except Refusal as refusal:
            not_a_file = refusal
        else:
            exchange.mime = _guess_mime(path)
            await _download(session, payload, size)
            return
    try:
        await session.require(f"CWD {path.rstrip('/') or '/'}", "2xx")
    except FetchError as error:
        raise not_a_file or error from None
    exchange.latency = exchange.latency or monotonic() - asked
    exchange.mime = "text/html"
    entries, cut = await _list(session)
    title = target.path.encode("latin-1")
    page = await asyncio.to_thread(render_listing, target.folder_url, title, entries)
    payload.add(page, last=True)
    payload.truncated = payload.truncated or cut


async def _size(session: FtpSession, path: str) -> int | None:
    try:
        text = await session.require(f"SIZE {path}", "213")
    except Refusal:
        return None
    return int(text) if _SIZE.fullmatch(text) else None


async def _download(session: FtpSession, payload: BodyCollector, size: int | None) -> None:
    body = payload.body
    while not payload.truncated:
        try:
            data = await session.read()
        except FetchError as error:
            session.close()
            # A long transfer can outlive its silent control connection, and still be whole.
            if body.size != size:
                payload.truncated = _truncation(error)
            return
        if not data:
            if size is not None and body.size < size:
                payload.truncated = "disconnect"
            return
        payload.add(data, last=body.size + len(data) == size)


async def _list(session: FtpSession) -> tuple[Entries, Truncation | None]:
    """Goes from the best command to the worst, until one gives lines that are all understood."""
    entries: Entries = {}
    refusals = []
    for command in _LIST_COMMANDS:
        try:
            await session.start(command)
        except Refusal as refusal:
            if refusal.retry and command != "LIST -a":
                raise
            refusals.append(refusal)
            continue
        data, cut = await _read_listing(session)
        found, understood = await asyncio.to_thread(parse_listing, command, data)
        entries = found | entries
        # To some servers, -a is the name of a file that is not there.
        if cut or (understood and (found or command != "LIST -a")):
            return entries, cut
    if len(refusals) == len(_LIST_COMMANDS):
        raise refusals[-2]
    session.close()
    return entries, "unspecified"


async def _read_listing(session: FtpSession) -> tuple[bytes, Truncation | None]:
    data = bytearray()
    cut: Truncation = "length"
    try:
        while len(data) <= MAX_LISTING_SIZE:
            if not (piece := await session.read()):
                return bytes(data), None
            data += piece
    except FetchError as error:
        cut = _truncation(error)
    return bytes(data[: data.rfind(b"\n", 0, MAX_LISTING_SIZE) + 1]), cut  # no half of a name


def _truncation(error: FetchError) -> Truncation:
    return "time" if error.reason == Reason.TIMEOUT else "disconnect"


@cache
def _types() -> mimetypes.MimeTypes:
    return mimetypes.MimeTypes()  # Python's own table, so that every machine guesses alike


def _guess_mime(path: str) -> str:
    mime, packing = _types().guess_type("/file." + path.rpartition("/")[2].partition(".")[2])
    return (_PACKED.get(packing) if packing else mime) or "application/octet-stream"
