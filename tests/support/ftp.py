"""A real FTP server (pyftpdlib) on loopback, that logs what it was asked."""

import errno
import logging
import os
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer


@dataclass
class FtpSite:
    port: int = 0
    log: list = field(default_factory=list)  # of (time, command, argument)
    handler: type = None  # this server's own handler class, for a test to change

    def url(self, path="/", host="127.0.0.1"):
        return f"ftp://{host}:{self.port}{path}"


class _Files(AbstractedFS):
    def chdir(self, path):
        """The stock method moves the whole process, under the feet of the test."""
        if not Path(path).is_dir():
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        self.cwd = self.fs2ftp(path)


@contextmanager
def ftp_server(folder, users=None, without=()):
    """Anonymous, unless `users` maps names to passwords. It lacks the commands in `without`."""
    site = FtpSite()
    logins = DummyAuthorizer()
    for name, password in (users or {}).items():
        logins.add_user(name, password, str(folder))
    if not users:
        logins.add_anonymous(str(folder))

    class Handler(FTPHandler):
        authorizer = logins
        abstracted_fs = _Files
        auth_failed_timeout = 0.001

        def pre_process_command(self, line, cmd, arg):
            site.log.append((time.time(), cmd, arg))
            if cmd in without:
                self.respond("502 Command not implemented.")
            else:
                super().pre_process_command(line, cmd, arg)

    logging.getLogger("pyftpdlib").setLevel(logging.WARNING)
    loop = IOLoop()
    server = FTPServer(("127.0.0.1", 0), Handler, ioloop=loop)
    site.port, site.handler = server.address[1], Handler
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            loop.loop(timeout=0.01, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve, name="ftp", daemon=True)
    thread.start()
    try:
        yield site
    finally:
        stop.set()
        thread.join(10)
