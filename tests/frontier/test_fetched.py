import random

import pytest

from archiver.frontier.fetched import FetchedTickets


@pytest.mark.parametrize("seed", range(10))
def test_it_is_a_set_that_survives_its_text(seed):
    rng, tickets, model = random.Random(seed), FetchedTickets(), set()
    for step in range(300):
        if rng.random() < 0.9:
            ticket = max(1, step + rng.randrange(-60, 60))
            tickets.add(ticket)
            model.add(ticket)
        else:
            gone = rng.sample(range(400), 350)
            tickets.discard(gone)
            model -= {*gone}
        read = FetchedTickets.load(tickets.dump())
        assert {ticket for ticket in range(400) if ticket in read} == model
