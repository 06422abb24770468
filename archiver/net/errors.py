"""Why a fetch gave no answer."""

from archiver.reasons import Reason


class FetchError(Exception):
    """Nothing came back that could be stored. A cut answer is an `Exchange`, not an error."""

    def __init__(self, reason: str, detail: str, retry: bool = True, reached: bool = True) -> None:
        super().__init__(reason, detail, retry, reached)
        self.reason = reason
        self.detail = detail  # a sentence that is safe to log: it never holds a password
        self.retry = retry
        self.reached = reached  # False when no connection to the server could be made

    def __str__(self) -> str:
        return self.detail


def unsendable(problem: str, reason: Reason = Reason.CONNECT) -> FetchError:
    """The error for a request that is refused before any connection is made."""
    return FetchError(reason, f"The request was not sent: {problem}.", retry=False, reached=False)
