"""A tab's window. A page is laid out for all of it, but it is drawn only for a screenshot."""

import base64

from archiver.render.devtools import DevTools

WIDTH, HEIGHT = 1280, 1024

_SET_SIZE = "Emulation.setDeviceMetricsOverride"
_WINDOW = {"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
_CORNER = {"x": 0, "y": 0, "width": 16, "height": 16, "scale": 1}


def draw_little(devtools: DevTools, session: str) -> None:
    """Saves a sixth of a page's cost. The page cannot tell."""
    devtools.send(session, _SET_SIZE, viewport=_CORNER, **_WINDOW)


async def take_screenshot(devtools: DevTools, session: str) -> bytes:
    """A JPEG of the whole window."""
    await devtools.call(session, _SET_SIZE, **_WINDOW)
    picture = await devtools.call(session, "Page.captureScreenshot", format="jpeg", quality=70)
    draw_little(devtools, session)
    return base64.b64decode(picture["data"])
