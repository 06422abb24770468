"""Errors that a user can act on. Each carries the exit code that the command line gives it."""


def sentence(error: BaseException) -> str:
    """An error as a person should read it: an OSError's cause and file, with no number."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.strerror}: {error.filename}" if error.filename else error.strerror


class ArchiverError(Exception):
    """Something failed. The message gives the cause and, where there is one, the way out."""

    exit_code = 1


class UsageError(ArchiverError):
    """A URL, option, setting or path is wrong."""

    exit_code = 2


class NoArchiveError(UsageError):
    """The folder or bucket holds no archive."""


class BudgetError(ArchiverError):
    """A restore would pass a limit, and none was sent."""

    exit_code = 3


class ColdError(ArchiverError):
    """The bytes are in cold storage, and can be read only after a restore."""

    exit_code = 4


class StoreError(ArchiverError):
    """The store could not be reached, or refused a call."""


class OutageError(StoreError):
    """The store failed in a way that may pass by itself. It says nothing of what is stored."""

    waited_for = False  # set by the retries that gave up, so that outer ones do not start again


class MissingError(ArchiverError):
    """An object or a capture does not exist."""


class HiddenError(MissingError):
    """A block hides the URL, or the only originals of its revisits."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url

    def __str__(self) -> str:
        return f"{self.url} is hidden by a block: see `archiver block --list`"


class DamageError(ArchiverError):
    """Stored bytes are not what was written."""

    def __init__(self, source: str, offset: int, problem: str) -> None:
        super().__init__(source, offset, problem)
        self.source = source
        self.offset = offset
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.source} is damaged at offset {self.offset}: {self.problem}"
