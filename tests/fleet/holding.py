"""Keeps a crawl from ending before the test has done its part, however slow the machine is."""

import threading
from dataclasses import replace


def hold(site, target):
    """On every host of a `tree`, this page's answer waits. Gives the function that ends that."""
    released = threading.Event()

    def pauses(usual):
        yield usual
        while not released.is_set():
            yield 0.05

    def answer(hit):
        reply = site.default(hit)
        return replace(reply, delay=pauses(reply.delay))

    site[target] = answer
    return released.set
