"""The order in which waiting pages get a tab."""

import asyncio
import random

import pytest

from archiver.render import turns
from archiver.render.turns import Turns


@pytest.mark.parametrize(("seconds", "order"), [(60, "aaabbc"), (0, "abacba")])
def test_a_turn_stays_with_its_site_only_for_a_while(monkeypatch, seconds, order):
    monkeypatch.setattr(turns, "SAME_SITE_SECONDS", seconds)
    one, served = Turns(1), []

    async def page(site):
        async with one.take(site):
            served.append(site)
            await asyncio.sleep(0)

    async def run():
        await asyncio.gather(*map(page, "abacba"))

    asyncio.run(run())
    assert "".join(served) == order


def test_a_site_whose_pages_are_slow_does_not_get_every_turn():
    two, served = Turns(2), []

    async def page(site):
        async with two.take(site):
            served.append(site)
            for _ in range(100 if site == "a" else 1):
                await asyncio.sleep(0)

    async def run():
        await asyncio.gather(*map(page, "abaacd"))

    asyncio.run(run())
    assert "".join(served) == "abcdaa"


def test_no_turn_is_lost_or_doubled_whenever_pages_are_cancelled():
    rng, two, inside, most = random.Random(1), Turns(2), set(), []

    async def page():
        async with two.take(rng.choice("abc")):
            inside.add(asyncio.current_task())
            try:
                await asyncio.sleep(0)
                most.append(len(inside))
            finally:
                inside.remove(asyncio.current_task())

    async def run():
        tasks = []
        for _ in range(3000):
            tasks.append(asyncio.create_task(page()))
            if rng.random() < 0.3:
                rng.choice(tasks[-6:]).cancel()
            if rng.random() < 0.7:
                await asyncio.sleep(0)
        await asyncio.wait(tasks)
        assert all(task.cancelled() or not task.exception() for task in tasks)
        await asyncio.gather(page(), page(), page())

    asyncio.run(run())
    assert max(most) == most[-3] == 2
