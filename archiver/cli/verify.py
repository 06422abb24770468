import time
from collections.abc import Callable
from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.display import human_size, plural
from archiver.upkeep.verify.job import verify
from archiver.upkeep.verify.verdict import Loss, Verdict

_SHOWN = 20
_PROGRESS_SECONDS = 10


def progress_notes() -> Callable[[int, int], None]:
    """A function to report progress to, which prints only now and then."""
    last = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_SECONDS:
            last = time.monotonic()
            note(f"{done:,} of {plural(total, 'object')}")

    return progress


def _loss(loss: Loss) -> str:
    text = f"{plural(loss.captures, 'capture')} lost"
    if loss.dependent_revisits:
        text += f", and the original of {plural(loss.dependent_revisits, 'revisit')}"
        text += f" ({loss.readable_elsewhere:,} still readable through another record)"
    return text


def _show_damage(verdict: Verdict) -> None:
    for damage in verdict.damage[:_SHOWN]:
        say(f"DAMAGED {damage.object}")
        for problem in damage.problems:
            say(f"  {problem}")
        if damage.loss != Loss():
            say(f"  {_loss(damage.loss)}")
    if verdict.damaged_objects > _SHOWN:
        say(f"... and {verdict.damaged_objects - _SHOWN:,} more: --json names them.")
    say(
        f"Damage in {plural(verdict.damaged_objects, 'object')}: {_loss(verdict.loss)}. "
        f"In all, {plural(verdict.loss.unreadable, 'capture')} cannot be read."
    )
    if any(damage.reindex_helps for damage in verdict.damage):
        say("`archiver reindex` rebuilds the catalog and the sidecars.")
    if verdict.repaired is not None and verdict.loss != Loss():
        say(
            f"No new revisit will point at {plural(verdict.repaired, 'lost original')}, "
            "and the URLs that suffered are due."
        )
    elif verdict.loss != Loss():
        say("Put back a copy if you have one. Else `archiver verify --repair` makes the URLs due.")


def _show(verdict: Verdict, quick: bool) -> None:
    say(
        f"Checked {plural(verdict.captures, 'capture')} ({plural(verdict.revisits, 'revisit')}) "
        f"in {plural(verdict.objects, 'object')}; read {verdict.objects_read:,} "
        f"({human_size(verdict.bytes_read)})."
    )
    for count, noun, text in (
        (verdict.unresolved_revisits, "revisit", "unresolved: imported without the original"),
        (verdict.foreign_digests, "record", "imported with a wrong digest, and unchanged since"),
        (verdict.uncommitted_objects, "segment", "left unread: not committed yet"),
        (verdict.spare_objects, "spare object", "left unread: catalogued elsewhere"),
    ):
        if count:
            say(f"{plural(count, noun)} {text}.")
    if quick:
        say("With --quick, every object was left unread and only its size was checked.")
    if verdict.cold_objects:
        say(
            f"{plural(verdict.cold_objects, 'cold object')} with "
            f"{plural(verdict.cold_captures, 'capture')} left unread. "
            "To restore one for the next verify:"
        )
        for cold in verdict.cold[:_SHOWN]:
            say(f"  {cold.object}")
            say(f"    {cold.command or '(the catalog has no capture in it to export)'}")
        if verdict.cold_objects > _SHOWN:
            say(f"  ... and {verdict.cold_objects - _SHOWN:,} more: --json names them.")
    if not verdict.whole:
        _show_damage(verdict)
    elif quick or verdict.cold_objects:
        say("No damage was found in what was read.")
    else:
        say("The archive is whole.")


def command(
    context: Context,
    repair: Annotated[
        bool, option("Stop using lost originals, and make their URLs due.", None, "--repair")
    ] = False,
    quick: Annotated[bool, option("Check sizes, and read no WARC file.", None, "--quick")] = False,
) -> int:
    """Exits 1 on damage. It never starts a restore, and is safe beside any other command."""
    archive, settings = context.archive(), context.settings
    verdict = verify(archive, settings, repair=repair, quick=quick, progress=progress_notes())
    if settings.json:
        say_json(verdict.to_json())
    else:
        _show(verdict, quick)
    return 0 if verdict.whole else 1
