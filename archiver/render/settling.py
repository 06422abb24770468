"""Waits until a page is quiet, and scrolls it until nothing more comes."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field

from archiver.render.activity import PATIENCE, Activity, PageClock, Timer
from archiver.render.devtools import Message
from archiver.render.frames import Frames

# Seconds for which a page has to stay as it is. One that has been changing gets longer.
_QUIET = 0.02
_QUIET_AFTER_CHANGES = 0.2
_ANIMATION = 0.5  # seconds after progress for which frames are taken for work, not for decoration
_SLOWEST_HANDLER = 0.5  # the longest timer of a scroll handler that is waited for at each step
_FRUITLESS_PAUSES = 6.0  # seconds of such waits, with nothing coming of them, before they stop


@dataclass(slots=True)
class Look:
    """What all the frames of a page say of themselves at one moment."""

    changes: int = 0
    elements: int = 0
    frames_asked: int = 0
    is_parsed: bool = True
    is_working: bool = False
    is_still: bool = True  # no timer, loop of drawing or worker is left
    has_workers: bool = False
    wants_reload: bool = False
    watches_mouse: bool = False
    watches_scroll: bool = False
    scroll_poll: float = 0.0  # seconds between a timer's looks at the position, if one looks
    timers: list[Timer] = field(default_factory=list)

    def add(self, probe: Message) -> None:
        self.changes += probe["changes"]
        self.elements += probe["elements"]
        self.wants_reload |= probe["wantsReload"]
        self.is_working |= not probe["isIdle"]
        self.watches_scroll |= probe["watchesScroll"]
        # This part comes from the page's own world, so it can be anything.
        with suppress(TypeError, ValueError, KeyError, OverflowError, RecursionError):
            watched = json.loads(probe["watched"])
            self.frames_asked += int(watched["framesAsked"])
            self.is_working |= int(watched["jobs"]) > 0 or bool(watched["isAnimated"])
            self.is_still &= bool(watched["isStill"])
            self.has_workers |= bool(watched["hasWorkers"])
            self.watches_scroll |= bool(watched["watchesScroll"])
            self.watches_mouse |= bool(watched["watchesMouse"])
            self.scroll_poll = max(self.scroll_poll, min(1.0, float(watched["scrollPoll"])))
            for left, delay, runs, number in watched["timers"]:
                self.timers.append(Timer(float(left), float(delay), int(runs), int(number)))


class Settler:
    """Its calls have no end of their own: whoever keeps the limits cancels them."""

    def __init__(
        self, frames: Frames, activity: Activity, clock: PageClock, changed: asyncio.Event
    ) -> None:
        self._frames = frames
        self._activity = activity
        self._clock = clock
        self._changed = changed
        self._most_elements = 0

    async def load(self) -> Look:
        """Returns when the page is quiet, and has been scrolled to its end."""
        look = await self.until_quiet()
        if look.watches_mouse:  # many sites put their scripts off until there is a sign of a reader
            await self._frames.move_mouse()
            self._activity.note_progress()
            look = await self.until_quiet()
        while look.watches_scroll:
            await self._frames.call_all("findScrollers")
            if not await self._scroll(look):
                break
            look = await self.until_quiet()
        return look

    async def until_quiet(self) -> Look:
        activity, last = self._activity, None
        quiet_since = 0.0
        while True:
            while activity.is_loading:
                await self._pause(0.25)
            events = activity.events
            look = await self._look()
            is_young = activity.since_progress < _ANIMATION
            is_recent = activity.since_progress < PATIENCE
            timers = [timer.left for timer in look.timers if activity.awaits(timer)]
            signs = (events, look.changes * is_recent, look.frames_asked * is_young)
            if timers:
                last = None
                await self._pause(min(max(min(timers) + 0.005, 0.03), 0.5))
            elif not look.is_parsed or (is_recent and (look.is_working or look.has_workers)):
                last = None
                await self._pause(0.25 if look.has_workers else 0.05)
            elif signs != last or activity.events != events:
                last, quiet_since = signs, self._clock.now()
                await asyncio.sleep(_QUIET)
            else:
                quiet = _QUIET_AFTER_CHANGES if activity.fetches or look.changes else _QUIET
                left = quiet_since + quiet - self._clock.now()
                if left > 0.005 and not self._clock.is_stopped:
                    await self._pause(left)
                elif not activity.is_loading:
                    return look

    async def _scroll(self, look: Look) -> bool:
        """Goes to the end of every box as it is now, and says whether anything moved."""
        has_moved, paused, events = False, 0.0, self._activity.events
        while any(await self._frames.call_all("scrollOn")):
            has_moved = True
            self._activity.note_progress()
            await self._frames.call_main("draw", self._clock.is_stopped)
            known = {timer.number for timer in look.timers}
            look = await self._look()
            if self._activity.events != events:
                paused, events = 0.0, self._activity.events
            # A handler that waits for scrolling to pause would see only the page's end.
            waits = [
                timer.left
                for timer in look.timers
                if timer.number not in known and timer.delay <= _SLOWEST_HANDLER
            ]
            wait = max([look.scroll_poll, *waits])
            if wait and paused < _FRUITLESS_PAUSES:
                paused += wait
                await asyncio.sleep(wait + 0.01)
                await self._frames.call_main("catchUp", self._clock.is_stopped)
            while self._clock.is_stopped and self._activity.is_loading:
                await self._pause(0.25)  # the handlers' timers stand still too
        return has_moved

    async def _look(self) -> Look:
        look = Look()
        probes = await self._frames.call_all("probe", self._clock.is_stopped)
        for probe in probes:
            look.add(probe)
        look.is_parsed = probes[0]["isParsed"]
        if look.elements > self._most_elements:
            self._most_elements = look.elements
            self._activity.note_progress()
        return look

    async def _pause(self, seconds: float) -> None:
        """Ends early if a request does."""
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
