"""Erasing from cold storage goes through the budget, and stays pending until the restores end."""

import pytest

from archiver.archive.core import Archive
from tests.erasure.scene import PATTERN, WORDS, assert_whole, fill, readings, without_secret
from tests.support.archives import Page, add_segment
from tests.support.in_process import call, call_json
from tests.support.mixed import FLAGS
from tests.support.traces import files_with, holds


@pytest.fixture
def cloud(s3):
    return Archive.open(s3.location, create=True)


def keys_with_words(store):
    folders = [
        "raw",
        "packs",
        "staging",
        "index",
        "catalog",
        "log",
        "text",
        "links",
        "opt_outs",
        "tombstones",
        "feed",
    ]
    keys = [info.key for folder in folders for info in store.list(f"{folder}/")]
    keys += ["erasures.json", "blocks.json", "rearrange.json", "ledger.json"]
    return [key for key in keys if holds(store.read(key), WORDS)]


def test_cold_objects_are_priced_restored_and_then_rewritten(s3, cloud):
    fill(cloud)
    call("extract")
    call("rearrange", "--all", *FLAGS, "-s", "grace=0")
    kept = without_secret(readings(s3.location))
    s3.freeze("web/packs/")

    plan = call_json("erase", PATTERN)
    assert plan["objects_to_restore"] == 1 and plan["cost"]["early_deletion_usd"] > 0
    refused = call("erase", PATTERN, "--yes", "--max-restore", "1", "--max-cost", "1e-9", code=3)
    assert "--max-cost" in refused.stdout and "one export" not in refused.stdout
    assert "--max-restore" in refused.stdout and s3.restores() == []
    assert PATTERN not in call("ls").stdout

    assert "restore of 1 object" in call("erase", "--resume", code=4).stdout
    assert "erase:" not in call("tick").stdout and len(s3.restores()) == 1
    assert [entry["state"] for entry in call_json("erase", "--list")] == ["pending"]
    s3.finish_restores()
    assert holds(cloud.store.read("erasures.json"), WORDS)
    assert "is done: 3 captures" in call("tick").stdout
    s3.freeze("web/packs/", "STANDARD")
    assert keys_with_words(cloud.store) == files_with(WORDS) == []
    assert readings(s3.location) == kept
    assert_whole(s3.location)


def test_a_cold_object_in_which_nothing_stays_needs_no_restore(s3, cloud):
    add_segment(cloud, [Page("http://b.test/", b"marmaladecrime")])
    s3.freeze("web/raw/")
    assert call_json("erase", "b.test", "--yes")["state"] == "done"
    assert s3.restores() == [] and [*cloud.store.list("raw/")] == []
