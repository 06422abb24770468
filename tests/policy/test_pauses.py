import random

import pytest

from archiver.policy.pauses import Pauses


@pytest.mark.parametrize("seed", range(20))
def test_running_time_is_the_seconds_in_which_no_pause_held(seed):
    rng, pauses, held = random.Random(seed), Pauses(), []
    for second in range(60):
        if rng.random() < 0.3:
            change = rng.choice([Pauses.begun, Pauses.ended])
            pauses = change(pauses, rng.choice([None, "a", "b"]), second)
        held.append({"a": pauses.holds("a"), None: pauses.whole})
    since = rng.randrange(60)
    for domain in ("a", None):
        assert pauses.running_time(domain, since, 60) == sum(not h[domain] for h in held[since:])
