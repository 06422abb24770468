"""Finds a browser on this machine."""

import shutil
from pathlib import Path

from archiver.errors import UsageError

_HEADLESS = ("chromium-headless-shell", "chrome-headless-shell")
_FULL = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find_browser(named: str | None = None, *, headed: bool = False) -> str:
    """The path of the browser that the setting `browser` names, or else of the lightest one here.

    `headed` asks for one that can show a window. Raises UsageError if there is none.
    """
    package = "chromium" if headed else "chromium-headless-shell"
    way_out = f"On Debian, run `apt-get install {package}`."
    if named:
        path = shutil.which(Path(named).expanduser() if named.startswith("~/") else named)
        if path is None:
            raise UsageError(
                f"The setting `browser` names {named}, which is no program that can be run. "
                f"Correct it, or remove it to use a Chromium on the PATH. {way_out}"
            )
        if not (headed and Path(path).name in _HEADLESS):
            return str(Path(path).absolute())
    for name in _FULL if headed else _HEADLESS + _FULL:
        if path := shutil.which(name):
            return str(Path(path).absolute())
    raise UsageError(
        f"No browser was found. {way_out} Elsewhere, put Chromium or Chrome on the PATH, "
        "or name it with the setting `browser`."
    )
