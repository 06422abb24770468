import re
import subprocess
import sys

from tests.support.archives import Page, add_segment
from tests.support.cli import ROOT, run


def test_the_python_examples_run(archive):
    add_segment(archive, [Page("http://127.0.0.1:8000/", b"<p>An archive</p>", title="Home")])
    run("extract")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reading.md").read_text(), re.S)
    lines = subprocess.check_output([sys.executable, "-c", "\n".join(examples)], text=True)
    listed, home, changed, mentions, rows = lines.splitlines()
    assert listed.endswith("Home") and home.endswith(" 17") and "'versions': 1" in changed
    assert (mentions, rows) == ("1", "1")
