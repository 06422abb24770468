"""Installs the four Scrapy folders inside `archiver`, so that site-packages gains one name."""

from setuptools import find_packages, setup

SCRAPY_FOLDERS = {f"archiver.{n}": n for n in ("spiders", "pipelines", "middlewares", "settings")}

setup(
    packages=[*find_packages(include=["archiver", "archiver.*"]), *SCRAPY_FOLDERS],
    package_dir=SCRAPY_FOLDERS,
    package_data={"": ["py.typed", "lua/*.lua", "*.sql", "*.toml", "templates/*", "static/*"]},
    entry_points={
        "console_scripts": ["archiver = archiver.cli.main:main"],
        # scrapyd finds the project's settings through this entry point.
        "scrapy": ["settings = archiver.settings"],
    },
)
