"""The settings for pages that a browser loads. A collection can set any of them."""

from dataclasses import dataclass

from archiver.config import values as v
from archiver.config.schema import setting

render_mode = v.choice("never", "auto", "always")


@dataclass(frozen=True)
class RenderSettings:
    """Rendering"""

    render: str = setting(
        "never", render_mode, "Which pages a browser loads: `never`, `auto` or `always`."
    )
    screenshots: bool = setting(False, v.flag, "Keep a picture of each rendered page.")
    render_time: float = setting(
        "30s", v.positive(v.duration), "The time that a page gets, besides waits for the delay."
    )
    render_requests: int = setting(1000, v.positive(v.count), "The requests that a page gets.")
    render_bytes: int = setting("200MB", v.positive(v.size), "The bytes that a page gets.")
    render_routes: int = setting(
        200, v.count, "The most addresses such as `#/guide` that are loaded for one page."
    )
    render_lazy_files: int = setting(
        1000, v.count, "The most files that are fetched for one script in case a reader needs them."
    )
    render_tabs: int = setting(4, v.at_most(64, v.positive(v.count)), "Tabs in a worker's browser.")
    browser: str | None = setting(
        None, v.text, "A Chromium or Chrome program. By default, the first on the PATH."
    )
    render_sandbox: bool = setting(
        True, v.flag, "Keep Chromium's sandbox on. Turn it off only where it cannot start."
    )
