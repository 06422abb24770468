"""Turns many small questions from the event loop into few blocking calls on a thread."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

Q = TypeVar("Q")
A = TypeVar("A")
_MOST = 1000


class Batcher(Generic[Q, A]):
    """Questions that come while a call is under way go together in the next."""

    def __init__(
        self, executor: Executor, answer: Callable[[list[Q]], Sequence[A]], gather: float = 0
    ) -> None:
        """`gather` is how long to wait for more questions, where nothing is held up meanwhile."""
        self._executor, self._answer, self._gather = executor, answer, gather
        self._waiting: list[tuple[Q, asyncio.Future[A]]] = []
        self._task: asyncio.Task[None] | None = None

    def ask(self, question: Q) -> asyncio.Future[A]:
        loop = asyncio.get_running_loop()
        self._waiting.append((question, future := loop.create_future()))
        if self._task is None:
            self._task = loop.create_task(self._run())
        return future

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            await asyncio.sleep(self._gather)
            batch, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
            questions = [question for question, _ in batch]
            try:
                answers = await loop.run_in_executor(self._executor, self._answer, questions)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
        self._task = None
