"""A copy of what a build needs, so that building leaves nothing in the checkout."""

import shutil

from tests.support.cli import ROOT

SCRAPY_FOLDERS = ("spiders", "pipelines", "middlewares", "settings")
_FILES = ("setup.py", "pyproject.toml", "scrapy.cfg", "README.md", "LICENSE")


def copy_checkout(folder):
    for name in ("archiver", *SCRAPY_FOLDERS):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in _FILES:
        shutil.copy(ROOT / name, folder)
    return folder
