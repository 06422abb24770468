"""Writes settings.md from the settings' declarations. Run it after changing one."""

from dataclasses import fields
from pathlib import Path

from archiver.config.settings import DECLARED, Settings

INTRODUCTION = """# Settings

Each setting has a short name for `archiver.toml`, such as `delay`, and a long one, `ARCHIVER_DELAY`
for the environment, `-s` and Scrapy's settings. From weakest to strongest, a value comes from: its
default, the top of the file, the environment, the collection's table, and the command line or
Scrapy's settings. An unknown name is an error, except in the environment.

Sizes take units (`300MB`, `16MiB`), and so do times (`500ms`, `10m`, `6h`, `30d`; plain numbers are
seconds). Outside the file, write a list as `a,b` and a table as `key=value,key=value`, or either
as JSON. A list of regular expressions is one expression, or JSON.
"""


def shown(default):
    if default is None or default in ([], {}):
        return ""
    return f"`{str(default).lower() if isinstance(default, bool) else default}`"


def page():
    lines = [INTRODUCTION]
    for group in Settings.__bases__:
        lines += [f"## {group.__doc__}\n", "| Name | Default | Meaning |", "|---|---|---|"]
        for name in (field.name for field in fields(group)):
            lines.append(f"| `{name}` | {shown(DECLARED[name].default)} | {DECLARED[name].help} |")
        lines.append("")
    lines += ["## Scrapy's own names\n", "[Scrapy](scrapy.md#settings) says what each means here."]
    return "\n".join([*lines, "`-s LOG_LEVEL=INFO` shows Scrapy's log.", ""])


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page())
