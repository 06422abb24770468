"""Calls our scripts in a tab's frames, in a world that a page's scripts cannot reach."""

import asyncio
import json
import secrets
from functools import cache
from importlib.resources import files
from typing import Any

from archiver.render.devtools import DevTools, DevToolsError

MAX_FRAMES = 100
_WORLD = "archiver"


class Frames:
    def __init__(self, devtools: DevTools, session: str, main: str) -> None:
        self._devtools = devtools
        self._session = session
        self.main = main
        self.has_new_page = asyncio.Event()
        self.has_too_many = False
        self.documents = 0  # how many the frames have had
        self._contexts: dict[str, int | None] = {main: None}

    def install(self) -> None:
        """Has the scripts run in each new document, before its own."""
        channel = json.dumps(secrets.token_hex(8))
        add = "Page.addScriptToEvaluateOnNewDocument"
        self._devtools.send(self._session, add, source=f"({_script('watch')})({channel})")
        ours = f"({_script('drive')})({channel}); ({_script('read')})()"
        self._devtools.send(self._session, add, source=ours, worldName=_WORLD)

    def note_document(self, frame: str) -> None:
        """The frame is new, or has a new document."""
        self.documents += 1
        if frame == self.main:
            self._contexts.clear()
            self.has_new_page.set()
            self.has_too_many = False
        if frame in self._contexts or len(self._contexts) <= MAX_FRAMES:
            self._contexts[frame] = None
        else:
            self.has_too_many = True

    def note_removed(self, frame: str) -> None:
        if frame != self.main:
            self._contexts.pop(frame, None)

    async def call_main(self, function: str, *arguments: object) -> Any:
        return await self._call(self.main, function, arguments)

    async def call_all(self, function: str, *arguments: object) -> list[Any]:
        """The main frame's result first. A frame that goes away meanwhile gives none."""
        frames = [*self._contexts]
        if len(frames) == 1:
            return [await self.call_main(function, *arguments)]
        calls = (self._call(frame, function, arguments) for frame in frames)
        results = await asyncio.gather(*calls, return_exceptions=True)
        if isinstance(results[0], BaseException):
            raise results[0]
        return [result for result in results if not isinstance(result, BaseException)]

    async def call_inner(self, frame: str, function: str, *arguments: object) -> Any:
        """None if the frame has gone."""
        try:
            return await self._call(frame, function, arguments)
        except DevToolsError:
            return None

    async def move_mouse(self) -> None:
        """A little, in a corner, and with no button pressed. Some pages ignore the first move."""
        move = "Input.dispatchMouseEvent"
        for step in (1, 2, 3):
            await self._devtools.call(self._session, move, type="mouseMoved", x=step, y=step)

    @property
    def inner(self) -> list[str]:
        return [frame for frame in self._contexts if frame != self.main]

    async def _call(self, frame: str, function: str, arguments: tuple[object, ...]) -> Any:
        call, session = self._devtools.call, self._session
        context = self._contexts.get(frame)
        if context is None:
            world = await call(session, "Page.createIsolatedWorld", frameId=frame, worldName=_WORLD)
            context = world["executionContextId"]
            if frame in self._contexts:
                self._contexts[frame] = context
        try:
            reply = await call(
                session,
                "Runtime.evaluate",
                expression=f"{function}(...{json.dumps(arguments)})",
                contextId=context,
                awaitPromise=True,
                returnByValue=True,
            )
        except DevToolsError:
            if frame in self._contexts:
                self._contexts[frame] = None
            raise
        if "exceptionDetails" in reply:
            raise DevToolsError(f"{function}: {reply['result'].get('description', '')[:300]}")
        return reply["result"].get("value")


@cache
def _script(name: str) -> str:
    source = files("archiver.render").joinpath(f"static/{name}.js").read_text("utf-8")
    return source.strip().removesuffix(";")
