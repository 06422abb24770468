"""A write that fails is told in one sentence, which names the place."""

import re
import resource
import shutil
from pathlib import Path

import pytest

from tests.support.archives import Page, add_segment
from tests.support.cli import run
from tests.support.foreign import members, response, text, write


def small_files_only():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


@pytest.fixture(autouse=True)
def _filled(archive, monkeypatch):
    add_segment(archive, [Page(f"http://a.test/{n}", text(n, 90_000)) for n in range(5)])
    write("a.warc.gz", members([response("http://b.test/", text(9, 400_000))]))
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").absolute()))


@pytest.mark.parametrize(
    ("command", "place"),
    [
        ("import a.warc.gz --work work", "work/import/"),
        ("export -o out.warc.gz", "out.warc.gz"),
        ("rearrange --all --work work", "work/rearrange-"),
        ("reindex", "temporary"),
    ],
)
def test_a_job_names_the_place_that_is_full(command, place):
    if command == "reindex":
        shutil.rmtree("archive/index")
    said = run(*command.split(), code=1, preexec_fn=small_files_only).stderr.splitlines()[-1]
    assert re.fullmatch(rf"archiver: File too large: \S*{place}\S*", said)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["ls", "get http://a.test/1"])
def test_output_that_cannot_be_written_is_named(command):
    with Path("/dev/full").open("w") as full:
        said = run(*command.split(), code=1, stdout=full).stderr
    assert said == "archiver: No space left on device: the standard output\n"
