"""Headless Chromium, kept from the network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_ARGUMENTS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
]
# A page that did leak would reach nothing but loopback, and the test would still see it ask.
_RULES = "MAP *localhost 127.0.0.1, MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# Playwright also turns off the storage of frames from other sites. This list replaces its own.
_AS_READERS_HAVE_IT = (
    "--disable-features=AvoidUnnecessaryBeforeUnloadCheckSync,HttpsUpgrades,MediaRouter,AimEnabled,"
    "OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,PaintHolding,LensOverlay"
)


@contextmanager
def chromium(rules=_RULES, frames_have_storage=True, more=()):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH: apt-get install chromium"
    arguments = [*_ARGUMENTS, *more, f"--host-resolver-rules={rules}"]
    if frames_have_storage:
        arguments.append(_AS_READERS_HAVE_IT)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=arguments)
        try:
            yield browser
        finally:
            browser.close()
