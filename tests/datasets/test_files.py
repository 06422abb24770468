"""The formats of text exports, shards, and their manifest."""

import hashlib
import json
import random
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from tests.support.archives import Page, add_segment
from tests.support.exports import TEXT_ENDINGS, exported, listed, text_rows
from tests.support.in_process import call, call_json

ODD = 'Caf\xe9 \u2028 \x85 日本語 "\\ WARC/1.1'
SHARD = 40_000


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Pages of many sizes, of which one is larger than a shard, and revisits of some."""
    archive = Archive.open(str(tmp_path_factory.mktemp("files") / "archive"), create=True)
    chance = random.Random(1)
    sizes = [chance.randrange(4000) for _ in range(80)] + [2 * SHARD]
    bodies = [f"<meta charset=utf-8><p>{ODD} {chance.randbytes(n).hex()}".encode() for n in sizes]
    rows = add_segment(archive, [Page(f"http://a.test/{n}", b) for n, b in enumerate(bodies)])
    add_segment(archive, [Page(f"{r.url}/again", status=304, original=r) for r in rows[:40]])
    call("rearrange", "--all", "--dense", "--archive", archive.store.location)
    call("extract", "--archive", archive.store.location)
    return archive.store.location


@pytest.fixture(autouse=True)
def _use_it(filled, monkeypatch):
    monkeypatch.setenv("ARCHIVER_ARCHIVE", filled)


def checked_shards(name):
    manifest = json.loads(Path(f"{name}.manifest.json").read_text())
    files = [Path(shard["file"]) for shard in manifest["shards"]]
    assert files == sorted(Path().glob("pages-*"))
    for shard, path in zip(manifest["shards"], files, strict=True):
        data = path.read_bytes()
        assert (shard["bytes"], shard["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())
        assert len(data) <= manifest["shard_size"] or shard["rows"] == 1
    assert manifest["rows"] == sum(shard["rows"] for shard in manifest["shards"])
    return manifest, files


@pytest.mark.parametrize("ending", TEXT_ENDINGS)
def test_every_format_has_the_same_rows_whole_or_in_shards(ending):
    plain, _ = exported()
    whole, _ = exported(name=f"whole{ending}")
    assert whole == [{name: row[name] for name in whole[0]} for row in plain]
    assert len(whole) == 121 and all("\x85 日本語" in row["text"] for row in whole)

    result = call_json("export", "--status", 200, "-o", f"pages{ending}", "--shard-size", "40kB")
    manifest, files = checked_shards(f"pages{ending}")
    shards = [*map(text_rows, files)]
    assert [*map(len, shards)] == [shard["rows"] for shard in manifest["shards"]]
    assert sorted((row for rows in shards for row in rows), key=lambda row: row["url"]) == whole
    assert 4 < len(files) < 2 * manifest["bytes"] / SHARD
    assert (manifest["filters"], manifest["cursor"]) == ({"status": [200]}, result["cursor"])
    assert (result["shards"], result["output_bytes"]) == ([*map(str, files)], manifest["bytes"])


def test_warc_shards_hold_whole_exchanges():
    call("export", "-o", "pages.warc.gz", "--shard-size", SHARD)
    manifest, files = checked_shards("pages.warc.gz")
    call("import", *files, "--archive", "copy")
    before, after = (
        [(row["record_id"], row["method"]) for row in listed(*where)]
        for where in ((), ("--archive", "copy"))
    )
    assert before == after and manifest["rows"] == 121 and len(files) > 4
    assert call_json("verify", "--archive", "copy")["unresolved_revisits"] == 0


def test_a_smaller_export_leaves_no_shard_of_the_one_that_it_replaces():
    call("export", "-o", "pages.jsonl", "--shard-size", SHARD)
    filters = ("--domain", "a.test", "--from", "2026", "--match", "/1$", "--latest")
    assert (
        "1 shard and" in call("export", *filters, "-o", "pages.jsonl", "--shard-size", SHARD).stdout
    )
    manifest, files = checked_shards("pages.jsonl")
    assert len(files) == 1 and manifest["filters"] == {
        "domain": ["a.test"],
        "from": ["2026-01-01T00:00:00.000000Z"],
        "match": ["/1$"],
        "latest": True,
    }


def test_a_manifest_cannot_have_other_files_deleted():
    Path("notes.txt").touch()
    Path("pages.jsonl.manifest.json").write_text('{"shards": [{"file": "notes.txt"}]}')
    done = call("export", "-o", "pages.jsonl", "--shard-size", SHARD, code=2)
    assert "describes other files" in done.stderr and Path("notes.txt").exists()


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("a.wacz", "1MB", "cannot be split"), ("a.jsonl", "0", "zero"), ("a.jsonl", "big", "300MB")],
)
def test_bad_shards_are_refused(name, size, message):
    assert message in call("export", "-o", name, "--shard-size", size, code=2).stderr
