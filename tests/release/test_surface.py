"""Every name, component path, setting and flag of the release is still there."""

import json
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.release import surface
from tests.release.command import call
from tests.release.fixture import unpack
from tests.support.cli import run

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())
# A value for each setting that has no default.
EXAMPLES = {
    **dict.fromkeys(["max_depth", "max_pages", "domain_max_pages", "metrics_port"], "9000"),
    **dict.fromkeys(["max_bytes", "domain_max_bytes"], "2GB"),
    **dict.fromkeys(["max_time", "domain_max_time"], "6h"),
    **dict.fromkeys(["include", "exclude"], "/news/"),
    **dict.fromkeys(["media_types", "exclude_media_types", "dedup_exclude"], "text/*,image/png"),
    **dict.fromkeys(["work", "lookup_folder"], "folder"),
    **dict.fromkeys(["config", "prices", "ca_file"], "empty.toml"),
    **dict.fromkeys(["proxy", "scrapyd"], "http://127.0.0.1:9"),
    "redis": "redis://127.0.0.1:9/0",
    "dask": "tcp://127.0.0.1:9",
    "traps": "repeat=0",
    "allow_private": "127.0.0.0/8",
    "scope_rules": "project.rule",
    "extractors": "audio/x-mpegurl=project.playlist",
    "protocols": "memo=project.Client",
    "contact": "me@library.test",
    "user_agent": "Mine/1.0",
    "resolve": "*=127.0.0.1",
    "headers": "Accept-Language=de",
    "mask_headers": "X-Key",
    "schedule": "0 3 * * *",
    "timezone": "Europe/Vienna",
    "serve_names": "archive.test",
}


def assert_takes_the_same_calls(old, new):
    positional = [each for each in old if each[1] != "KEYWORD_ONLY"]
    assert [each[:2] for each in new[: len(positional)]] == [each[:2] for each in positional]
    defaults = {name: default for name, kind, default in new if not kind.startswith("VAR")}
    for name, _, default in old:
        now = defaults.pop(name)
        assert default is None or now == default, name
    assert None not in defaults.values(), "a new parameter needs a default"


@pytest.mark.parametrize("name", RELEASED["names"])
def test_an_exported_name_keeps_its_members_and_parameters(name):
    old, new = RELEASED["names"][name], surface.exported_names()[name]
    assert set(old.get("members", ())) <= set(new.get("members", ()))
    assert old.get("values", {}).items() <= new.get("values", {}).items()
    for method, parameters in old.get("calls", {}).items():
        assert_takes_the_same_calls(parameters, new["calls"][method])


def test_components_keep_their_paths_and_their_order():
    old, new = RELEASED["components"], surface.components()
    for setting, orders in old["orders"].items():
        assert {path: new["orders"][setting].get(path) for path in orders} == orders
        assert all(isinstance(resolve_name(path), type) for path in orders)
    assert all(isinstance(resolve_name(path), type) for path in old["classes"])
    assert all(map(import_module, old["modules"]))


def test_settings_keep_their_defaults():
    defaults = surface.setting_defaults()
    assert {name: defaults.get(name) for name in RELEASED["settings"]} == RELEASED["settings"]


def test_every_setting_is_accepted():
    unpack("finished")
    Path("empty.toml").touch()
    options = []
    for name, default in RELEASED["settings"].items():
        options += ["-s", f"ARCHIVER_{name.upper()}={default or EXAMPLES[name]}"]
    assert b"http://tiny.test/" in call("ls", *options)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags(command):
    if command == "crawl":
        help_text = run(command, "--help").stdout
    else:
        help_text = call(command, "--help").decode()
    flags = surface.flags(help_text)
    assert set(RELEASED["flags"][command]) - set(flags) == set()
