"""The examples of the manual run, and DuckDB and Hugging Face read every format."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.archives import Page, add_segment
from tests.support.cli import ROOT
from tests.support.in_process import call
from tests.support.tools import run_tool

MANUAL = (ROOT / "docs/datasets.md").read_text()
OTHER_FORMATS = """
for name in ("out.jsonl", "out.jsonl.gz", "out.jsonl.zst"):
    texts = duckdb.sql(f"SELECT text FROM '{name}'").fetchall()
    print(len(texts), load_dataset("json", data_files=name, split="train").num_rows)
"""


def test_the_python_examples_give_the_right_numbers(archive):
    texts = ["A short page.", "word " * 99 + "end.."]
    pages = [Page(f"http://a.test/{n}", text.encode()) for n, text in enumerate(texts)]
    first, *_ = add_segment(archive, [*pages, Page("http://a.test/gone", b"Gone", status=404)])
    add_segment(
        archive, [Page(first.url, time=first.time.replace(day=20), status=304, original=first)]
    )
    for line in re.search(r"```sh\n(.*?)```", MANUAL, re.S)[1].splitlines():
        call(*line.split()[1:])
    for ending in ("", ".gz", ".zst"):
        call("export", "-o", f"out.jsonl{ending}")
    ours, *theirs = re.findall(r"```python\n(.*?)```", MANUAL, re.S)
    assert subprocess.check_output([sys.executable, "-c", ours], text=True) == "3\n"
    # Otherwise `datasets` reports each use of a format to its makers.
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_OFFLINE": "1",
        "HF_HOME": str(Path("hf").absolute()),
    }
    script = "\n".join([*theirs, OTHER_FORMATS])
    printed = run_tool("datasets", "python", "-c", script, env=os.environ | offline)
    assert printed.splitlines() == ["[('a.test', 2, 513)]", "2 1", "4 4", "4 4", "4 4"]
