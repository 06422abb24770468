"""Crawl the web into a durable, cheap, readable archive.

The names in `__all__` are the public API. Each is imported on first use, because every command
passes through this module.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would cost more than the rest of this module
if TYPE_CHECKING:
    from archiver.addon.addon import Addon
    from archiver.api import Reader, open_archive
    from archiver.capture import Capture
    from archiver.errors import ArchiverError, ColdError, DamageError, MissingError, UsageError
    from archiver.rendering import Rendering
    from archiver.search.fulltext.results import Hit, Results

__all__ = [
    "Addon",
    "ArchiverError",
    "Capture",
    "ColdError",
    "DamageError",
    "Hit",
    "MissingError",
    "Reader",
    "Rendering",
    "Results",
    "UsageError",
    "open_archive",
]
_HOMES = {
    "Addon": "addon.addon",
    "ArchiverError": "errors",
    "Capture": "capture",
    "ColdError": "errors",
    "DamageError": "errors",
    "Hit": "search.fulltext.results",
    "MissingError": "errors",
    "Reader": "api",
    "Results": "search.fulltext.results",
    "Rendering": "rendering",
    "UsageError": "errors",
    "open_archive": "api",
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for a lazy one

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
