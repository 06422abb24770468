"""An erasure can be killed anywhere, and any other job can run before it is taken up again."""

import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from archiver.archive.erasures import list_erasures, pending_erasures
from tests.erasure.scene import PATTERN, WORDS, assert_whole, derive, fill, readings, without_secret
from tests.support import killing_at
from tests.support.in_process import call
from tests.support.mixed import FLAGS, assert_tidy
from tests.support.traces import files_with

SEEDS = int(os.environ.get("ERASE_KILL_SEEDS", "2"))
JOB = "archiver.upkeep.erase.job"


def is_killed_at(step, *arguments):
    command = [sys.executable, "-P", killing_at.__file__, step, "erase", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, -signal.SIGKILL), done.stdout + done.stderr
    return done.returncode != 0


def lose_the_catalog():
    shutil.rmtree("archive/catalog")
    call("reindex")


MEANWHILE = [
    lambda: None,
    lambda: call("rearrange", "--all", *FLAGS, "-s", "grace=0"),
    lambda: call("reindex"),
    lambda: call("extract"),
    lose_the_catalog,
]


def assert_erased(archive, kept):
    assert files_with(WORDS) == [] and readings() == kept
    assert pending_erasures(archive.store) == []
    assert_whole()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_kills(archive, seed):
    """Every write to a folder is synced, so a count of syncs can name any step."""
    chance = random.Random(seed)
    fill(archive)
    derive(archive, *[("--all", "--dense"), (), ("--processes", 1)][seed % 3])
    kept, kills = without_secret(readings()), 0
    assert all(files_with([word]) for word in WORDS)
    while kills < 4 and is_killed_at(f"os:fsync:{chance.randint(1, 110)}", PATTERN, "--yes"):
        kills += 1
        assert without_secret(readings()) == kept
        assert_whole()
        chance.choice(MEANWHILE)()
        assert without_secret(readings()) == kept
    assert kills, "it ended before the step at which it was to be killed"
    if kills == 4:
        call("erase", PATTERN, "--yes")
    assert_erased(archive, kept)


def test_kills_on_either_side_of_the_commit_and_among_the_deletions(archive):
    fill(archive)
    derive(archive)
    kept = without_secret(readings())
    steps = [
        "archiver.upkeep.erase.rewriting:write_sidecar:2",
        "archiver.upkeep.erase.traces:remove_history",
        f"{JOB}:_Erase._delete",
        "archiver.upkeep.erase.traces:remove_old_catalogs",
        f"{JOB}:lift_erasure",
    ]
    for number, step in enumerate(steps):
        assert is_killed_at(step, *(["--resume"] if number else [PATTERN, "--yes"]))
        assert readings() == kept
        assert_whole()
    assert "is done: 3 captures" in call("tick", "-s", "rearrange_every=0").stdout
    assert_erased(archive, kept)
    assert_tidy(archive)
    assert len(list_erasures(archive.store)) == 1
