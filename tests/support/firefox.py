"""Headless Firefox, kept from the network and driven by its own Marionette protocol.

Playwright drives only its own build of Firefox, and the tests are about Debian's.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.cli import wait_for

_PREFERENCES = {
    "marionette.port": 0,  # it takes a free one, and names it in its profile
    # Every name is loopback's, with no look-up. A page that did leak would reach only the test.
    "network.dns.native-is-localhost": True,
    "network.dns.native_https_query": False,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.peerconnection.ice.loopback": True,
    "media.peerconnection.ice.obfuscate_host_addresses": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    # Marionette turns these off, and a reader has them on.
    "dom.disable_open_during_load": True,
    "network.dns.disablePrefetch": False,
    "network.http.speculative-parallel-limit": 20,
}
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


class FirefoxError(Exception):
    pass


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()
        self.send(
            "NewSession",
            acceptInsecureCerts=True,
            pageLoadStrategy="none",
            unhandledPromptBehavior="accept",
        )
        self._tab = self.send("GetWindowHandle")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise FirefoxError(f"{error['error']}: {error['message']}")
        return result.get("value", result) if isinstance(result, dict) else result

    def goto(self, url):
        """Returns once the page that was there has gone."""
        self.enter()
        with suppress(FirefoxError):  # as on the page that says that a connection failed
            self.evaluate("document.documentElement.dataset.old = 1")
        self.send("Navigate", url=url)
        wait_for(self._has_left, 60)

    def _has_left(self):
        with suppress(FirefoxError):
            return self.evaluate("!document.documentElement.dataset.old")

    def close_other_tabs(self):
        for handle in {*self.send("GetWindowHandles")} - {self._tab}:
            self.send("SwitchToWindow", handle=handle)
            self.send("CloseWindow")
        self.send("SwitchToWindow", handle=self._tab)

    def enter(self, *path):
        """Makes a frame the current one. The numbers lead to it from the tab."""
        for index in (None, *path):
            self.send("SwitchToFrame", id=index)

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def click(self, selector):
        found = self.send("FindElement", using="css selector", value=selector)
        self.send("ElementClick", id=found[_ELEMENT])


def _port_of(process, profile):
    assert process.poll() is None, "Firefox has ended"
    with suppress(FileNotFoundError, ValueError):  # it has not been written yet
        return int(Path(profile, "MarionetteActivePort").read_text())


@contextmanager
def firefox(**environment):
    program = shutil.which("firefox-esr")
    assert program, "These tests need Firefox on PATH: apt-get install firefox-esr"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in _PREFERENCES.items())
        Path(profile, "user.js").write_text("\n".join(lines))
        process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=os.environ
            | environment
            | {"HOME": profile, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            port = wait_for(lambda: _port_of(process, profile), 180)
            with socket.create_connection(("127.0.0.1", port), timeout=180) as connection:
                yield Firefox(connection)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
