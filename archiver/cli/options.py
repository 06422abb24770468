"""Gives every command the common options, and turns options into settings.

A command is a module with `def command(context: Context, ...) -> int | None`, whose other
parameters are typer's. A parameter that is named like a setting sets that setting, and is checked
by it; such a parameter defaults to None.
"""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import typer

from archiver.cli.output import note
from archiver.config.load import Configuration, load
from archiver.config.settings import DECLARED, PREFIX, Settings, parse_prefixed, parse_value
from archiver.errors import UsageError

if TYPE_CHECKING:
    from archiver.archive.core import Archive


@dataclass
class Context:
    configuration: Configuration
    scrapy: dict[str, str]  # what `-s` gave that is not ours

    @cached_property
    def settings(self) -> Settings:
        return self.configuration.settings

    def archive(self, *, create: bool = False) -> "Archive":
        from archiver.archive.core import Archive

        return Archive.open(self.settings.archive, create=create)

    def url_meant(self, text: str) -> str:
        """As `ArchiveReader.url_meant`. With no archive, a bad URL is still the first complaint."""
        from archiver.archive.reader import ArchiveReader
        from archiver.web.seeds import parse_seed

        with suppress(UsageError):
            if parse_seed(text) == text:  # which spares opening the archive twice
                return text
        with suppress(UsageError):
            return ArchiveReader(self.archive()).url_meant(text)
        return parse_seed(text)


def option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def _common(
    archive: Annotated[
        str | None, option("A folder or s3://bucket/prefix (./archive).", "LOCATION", "--archive")
    ] = None,
    work: Annotated[str | None, option("The work folder (<archive>/.work).", "DIR")] = None,
    redis: Annotated[str | None, option("Keep crawl state in this Redis.", "URL")] = None,
    config: Annotated[str | None, option("The configuration (./archiver.toml).", "FILE")] = None,
    json: Annotated[bool | None, option("Print results as JSON.", None, "--json")] = None,
    assignments: Annotated[
        list[str] | None, option("Set any setting. Repeatable.", "SETTING=VALUE", "-s", "--set")
    ] = None,
) -> None: ...


def _parse_option(name: str, value: Any) -> Any:
    declared, flag = DECLARED[name], "--" + name.replace("_", "-")
    if name == "media_types":  # each of its values is a list
        return tuple(kind for text in value for kind in parse_value(declared, text, flag))
    return parse_value(declared, value, flag)


def _note_repeats(parameters: list[Any], words: list[str]) -> None:
    """An option that takes one value keeps its last, so that a script can override its own."""
    names = [word.partition("=")[0] for word in words]
    for parameter in parameters:
        if parameter.param_type_name == "option" and not (parameter.multiple or parameter.is_flag):
            repeats = [name for name in names if name in parameter.opts]
            if len(repeats) > 1:
                note(f"{repeats[-1]} takes one value, so only the last one counts.")


def _context(values: dict[str, Any], takes_scrapy_settings: bool) -> Context:
    pairs = {}
    for assignment in values["assignments"] or ():
        key, equals, value = assignment.partition("=")
        if not equals or not key:
            raise UsageError(f"-s takes SETTING=VALUE, not {assignment!r}")
        ours = key.lower() in DECLARED or not takes_scrapy_settings
        pairs[PREFIX + key.upper() if ours and not key.startswith(PREFIX) else key] = value
    given = parse_prefixed(pairs)
    for name, value in values.items():
        if name in DECLARED and value is not None and value != []:
            given[name] = _parse_option(name, value)
    return Context(load(given), {k: v for k, v in pairs.items() if not k.startswith(PREFIX)})


def invoke(name: str, summary: str, command: Callable[..., int | None], words: list[str]) -> int:
    own = [*inspect.signature(command).parameters.values()][1:]
    parameters = [*own, *inspect.signature(_common).parameters.values()]
    calls: list[dict[str, Any]] = []

    def collect(**values: Any) -> None:
        calls.append(values)

    collect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(
        help=f"{summary}\n\n{inspect.getdoc(command) or ''}",
        context_settings={"help_option_names": ["-h", "--help"]},
    )(collect)
    parser = typer.main.get_command(app)
    try:
        parser.main(words, f"archiver {name}", standalone_mode=False)
    except Exception as error:
        # typer keeps the class of its usage errors private.
        if not hasattr(error, "format_message"):
            raise
        raise UsageError(f"{error.format_message()} (see `archiver {name} --help`)") from None
    if not calls:  # --help
        return 0
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    _note_repeats(parser.params, words)
    context = _context(calls[0], takes_scrapy_settings=name == "crawl")
    return command(context, **{parameter.name: calls[0][parameter.name] for parameter in own}) or 0
