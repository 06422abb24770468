"""Reads renderings. One that was unchanged is stored as a reference to an earlier capture.

Any capture of the same URL that holds the same rendering whole can stand in for the one named.
"""

from collections.abc import Iterable

from archiver.archive.payloads import ColdCaptureError
from archiver.archive.records import Records
from archiver.capture import Capture
from archiver.errors import ColdError, DamageError, MissingError
from archiver.rendering import Rendering
from archiver.warc.rendering import decode, rendering_among


def read_rendering(records: Records, capture: Capture, holders: Iterable[Capture]) -> Rendering:
    """From the first of `holders` that can be read. It hides nothing.

    Raises ColdCaptureError, MissingError or DamageError.
    """
    failure: Exception = MissingError(
        f"The rendering of {capture.url} is that of an earlier capture, "
        "which the archive does not hold"
    )
    for holder in holders:
        try:
            block = rendering_among(records.whole_exchange(holder))
            if block is None or block.refers_to or block.digest != capture.rendered_digest:
                raise DamageError(holder.object, holder.offset, "the rendering is not there")
            return decode(block.data)
        except ColdError:
            failure = ColdCaptureError(capture, holder)
        except (MissingError, DamageError) as error:
            if not isinstance(failure, ColdError):  # a restore would still help
                failure = error
    raise failure
