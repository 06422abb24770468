"""The built package is whole, and its Scrapy folders stay apart."""

import ast
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import ROOT
from tests.support.crawls import tree, urls
from tests.support.package import SCRAPY_FOLDERS, copy_checkout


def test_the_wheel_has_every_file_and_crawls(site, tmp_path):
    checkout = copy_checkout(tmp_path / "checkout")
    sources = {
        ("archiver/" * (path.parts[0] != "archiver")) + path.as_posix()
        for path in (found.relative_to(checkout) for found in checkout.glob("*/**/*"))
        if (checkout / path).is_file()
    }
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", checkout]
    subprocess.run(build, check=True, capture_output=True)
    shutil.rmtree(checkout)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources
        wheel.extractall("installed")
    venv.create("env", symlinks=True)
    tree(site, 4)
    path = {"PYTHONPATH": f"installed:{sysconfig.get_path('purelib')}"}
    command = ["env/bin/python", "-m", "archiver", "crawl", site.url("/0"), "--delay", "0"]
    subprocess.run(command, env=path, check=True, capture_output=True)
    assert len(urls()) == 5


@pytest.mark.parametrize("folder", ["archiver", *SCRAPY_FOLDERS])
def test_nothing_imports_a_scrapy_folder_but_itself(folder):
    banned = tuple(prefix + name for name in SCRAPY_FOLDERS for prefix in ("", "archiver."))
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 1 or not node.module.startswith(banned), path
            elif isinstance(node, ast.Import):
                assert not any(alias.name.startswith(banned) for alias in node.names), path


def test_reading_commands_load_no_heavy_library():
    script = "import sys, archiver.cli.ls, archiver.cli.get; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "archiver.catalog.captures" in loaded.split()
    assert {"scrapy", "pyarrow", "boto3", "redis", "archiver.web.document"}.isdisjoint(
        loaded.split()
    )
