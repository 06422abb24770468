import hashlib
import random

import pytest

from archiver.search import fingerprint as module
from archiver.search.fingerprint import NEAR, bands, fingerprint, similarity


def words(seed, count):
    chance = random.Random(seed)
    return [f"w{chance.randrange(10**6)}" for _ in range(count)]


def test_fingerprints_never_change_since_they_are_stored():
    text = " ".join(f"Wort{number} 灯台 É" for number in range(200))
    assert hashlib.sha256(fingerprint(text)).hexdigest()[:16] == "0b14266d1900beae"


def test_spacing_and_case_do_not_count_and_a_blank_text_has_none():
    assert fingerprint("One two\n three  FOUR five") == fingerprint("one two three four five")
    assert fingerprint(" \n") is fingerprint("") is None
    assert similarity(fingerprint("Yes"), fingerprint("No")) == 0


@pytest.mark.parametrize("shared", [0, 300, 700, 900, 1000])
def test_similarity_estimates_the_share_of_common_runs(shared):
    estimates = []
    for seed in range(20):
        first = words(seed, 1000)
        second = first[:shared] + words(seed + 100, 1000 - shared)
        estimates.append(similarity(*(fingerprint(" ".join(text)) for text in (first, second))))
    assert sum(estimates) / 20 == pytest.approx(shared / (2000 - shared), abs=0.04)


@pytest.mark.parametrize("unspaced", [False, True])
def test_a_copy_with_a_date_line_is_near_and_has_a_band_in_common(unspaced):
    def text(seed):
        chance = random.Random(seed)
        characters = "".join(chr(chance.randrange(0x4E00, 0x5000)) for _ in range(200))
        return characters if unspaced else " ".join(words(seed, 200))

    for seed in range(50):
        page, other = fingerprint(text(seed)), fingerprint(text(seed + 50))
        copy = fingerprint("Printed on 3 May 2026 " + text(seed))
        assert similarity(page, copy) >= NEAR > 0.1 > similarity(page, other)
        assert set(bands(page)) & set(bands(copy))
        assert not set(bands(page)) & set(bands(other))


def test_all_of_a_long_text_counts(monkeypatch):
    text = " ".join(words(1, 20_000))
    whole = fingerprint(text)
    monkeypatch.setattr(module, "_STRETCH", 20_000)
    assert similarity(whole, fingerprint(text)) > 0.97
