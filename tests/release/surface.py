"""Describes the public surface of the installed package. surface.json is the release's.

RELEASE/bin/python -P tests/release/surface.py > tests/release/surface.json
"""

import enum
import inspect
import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from scrapy.settings import Settings

import archiver

ORDERED = ["DOWNLOADER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS"]
SINGLE = ["SCHEDULER", "DOWNLOADER", "ITEM_PROCESSOR", "LOG_FORMATTER"]


def parameters(function):
    """Each is its name, its kind, and its default or None if it is required."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if not each.name.startswith("_")
    ]


def describe(value):
    """A function's parameters, or a class's public members."""
    if not inspect.isclass(value):
        return {"calls": {"": parameters(value)}}
    if issubclass(value, enum.Enum):
        return {"values": {member.name: member.value for member in value}}
    members = [name for name in dir(value) if not name.startswith("_")]
    members = [name for name in members if not hasattr(Exception, name)]
    calls = {name: getattr(value, name) for name in members}
    calls = {name: parameters(call) for name, call in calls.items() if inspect.isroutine(call)}
    # Only `open_archive` makes a Reader.
    if inspect.isfunction(value.__init__) and value is not archiver.Reader:
        calls[""] = parameters(value)
    found = {"members": members, "calls": calls}
    if issubclass(value, archiver.ArchiverError):
        found["values"] = {"exit_code": value.exit_code}
    return found


def exported_names():
    modules = [archiver, import_module("archiver.plugins")]
    return {
        f"{module.__name__}.{name}": describe(getattr(module, name))
        for module in modules
        for name in module.__all__
    }


def components():
    settings = Settings()
    settings.setmodule("archiver.settings")
    paths = [settings[name] for name in SINGLE] + [settings["DOWNLOAD_HANDLERS"]["http"]]
    return {
        "orders": {name: dict(settings.getwithbase(name)) for name in ORDERED},
        "classes": paths,
        "modules": [*settings["SPIDER_MODULES"], settings["COMMANDS_MODULE"]],
    }


def setting_defaults():
    """From the manual's tables, which another test holds to the code."""
    page = Path(archiver.__file__).parents[1] / "docs/settings.md"
    return dict(re.findall(r"^\| `([a-z_]+)` \| `?(.*?)`? \|", page.read_text(), re.M))


def _help(*command):
    program = Path(sys.executable).with_name("archiver")
    return subprocess.check_output([program, *command, "--help"], text=True)


def commands():
    return re.findall(r"^  ([a-z]+)  ", _help(), re.M)


def flags(help_text):
    """Those that begin a line of a command's help, with their other spellings."""
    lines = re.findall(r"^  (-[\w-]+(?:(?:, | / )-[\w-]+)*)", help_text, re.M)
    return sorted(flag for line in lines for flag in re.split(", | / ", line))


if __name__ == "__main__":
    surface = {
        "names": exported_names(),
        "components": components(),
        "settings": setting_defaults(),
        "flags": {command: flags(_help(command)) for command in commands()},
    }
    # One entry a line.
    parts = []
    for title, entries in surface.items():
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        parts.append(f'"{title}": {{\n' + ",\n".join(lines) + "\n}")
    print("{" + ",\n".join(parts) + "}")
