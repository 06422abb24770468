"""Headless Chromium, kept from the network."""

import shutil
from contextlib import closing, contextmanager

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


def _options(rules, *more):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on PATH: apt-get install chromium"
    return {"executable_path": path, "args": [*_ARGUMENTS, f"--host-resolver-rules={rules}", *more]}


def command_line():
    """For starting it without Playwright."""
    options = _options(_RULES, _AS_READERS_HAVE_IT)
    return [options["executable_path"], *options["args"]]


@contextmanager
def chromium(rules=_RULES, frames_have_storage=True):
    options = _options(rules, *[_AS_READERS_HAVE_IT] * frames_have_storage)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(**options)) as browser:
        yield browser


@contextmanager
def eager_chromium(folder, rules, *more):
    """A context that follows connection hints, as a reader's does. A private window does not."""
    (folder / "Default").mkdir()
    (folder / "Default/Preferences").write_text('{"net": {"network_prediction_options": 0}}')
    (folder / "First Run").touch()  # or the distribution's preferences would replace these
    options = _options(rules, _AS_READERS_HAVE_IT, *more)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch_persistent_context(folder, **options) as context,
    ):
        yield context
