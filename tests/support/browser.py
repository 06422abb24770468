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


@contextmanager
def chromium(rules=_RULES):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH: apt-get install chromium"
    arguments = [*_ARGUMENTS, f"--host-resolver-rules={rules}"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=arguments)
        try:
            yield browser
        finally:
            browser.close()
