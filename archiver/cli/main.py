"""The `archiver` command: finds the sub-command, and turns errors into a sentence and a code."""

import errno
import os
import sys
from contextlib import suppress
from importlib import import_module

from archiver.catalog.panics import panics
from archiver.display import printable
from archiver.errors import ArchiverError, UsageError, sentence
from archiver.files import STDOUT, naming
from archiver.version import VERSION

# Only the chosen command's module is imported, which keeps `--help` instant.
COMMANDS = {
    "Crawl": {
        "crawl": "Archive sites, or resume an interrupted crawl.",
        "status": "Show crawls, workers, queues and what they wait for.",
        "queue": "Show what waits and what was just fetched, to find a trap.",
        "pause": "Make a crawl, or one of its domains, wait.",
        "resume": "End a pause.",
        "steer": "Change a running crawl's delay, seeds, patterns or limits.",
        "stop": "End a crawl for good, and log what was left.",
        "qa": "Report what a crawl reached, missed and found changed.",
        "patch": "Fetch what a crawl missed, as a part of that crawl.",
        "why": "Say what became of a URL.",
        "block": "Stop fetching a site or pattern, and optionally hide it.",
        "tick": "Run what is due. The one line for a crontab.",
        "estimate": "Size a large crawl: storage, servers, bandwidth.",
    },
    "Read": {
        "ls": "List captures.",
        "search": "Find pages by their words.",
        "get": "Print a captured payload.",
        "serve": "Replay captures in a browser, with a dashboard and a CDX API.",
        "open": "Browse the archive in Chromium, with the sites' real addresses.",
        "export": "Write captures or their text to a file, within a budget.",
        "report": "Show sizes, savings and costs.",
    },
    "Keep": {
        "verify": "Check that the archive is whole.",
        "reindex": "Rebuild the catalog and the URL history.",
        "rearrange": "Regroup segments into packs by domain.",
        "lifecycle": "Show or install the rules that move packs to cold storage.",
        "extract": "Write the text of new pages to a table.",
        "erase": "Remove captures and every trace of them, for good.",
        "import": "Take in WARC, ARC and WACZ files.",
        "merge": "Take in another archive, or what is new in it: also the backup.",
    },
}
_SUMMARIES = {name: text for group in COMMANDS.values() for name, text in group.items()}


def _help() -> str:
    lines = ["Usage: archiver COMMAND [OPTIONS]", "", "Crawl the web into a durable archive."]
    for group, commands in COMMANDS.items():
        lines += ["", f"{group}:", *(f"  {name:<11}{text}" for name, text in commands.items())]
    lines += ["", "Start with `archiver crawl https://example.org/`."]
    return "\n".join([*lines, "`archiver COMMAND --help` gives a command's options."])


def _split(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The command, and its arguments with any common options that came before it."""
    at, with_value = 0, ("--archive", "--work", "--redis", "--config", "-s", "--set")
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in with_value else 1
    if at >= len(arguments):
        return None, arguments
    return arguments[at], arguments[:at] + arguments[at + 1 :]


def _run(arguments: list[str]) -> int:
    name, rest = _split(arguments)
    if name is None:
        if "--version" in rest:
            print(f"scrapy-archiver {VERSION}")
        elif not rest or "--help" in rest or "-h" in rest:
            print(_help())
        else:
            raise UsageError(f"No command was given with {rest[0]}: see `archiver --help`")
        return 0
    if name not in _SUMMARIES:
        from archiver.config.values import nearest

        hint = nearest(name, [*_SUMMARIES]) or ": see `archiver --help`"
        raise UsageError(f"Unknown command {name!r}{hint}")
    from archiver.cli.options import invoke

    module = import_module(f"archiver.cli.{'import_' if name == 'import' else name}")
    if name == "search":
        rest = module.arguments(rest)
    return invoke(name, _SUMMARIES[name], module.command, rest)


def complain(message: str) -> None:
    lines = "\n".join(printable(line) for line in message.split("\n"))
    print(f"archiver: {lines}", file=sys.stderr)


def _discard_output() -> None:
    """Python would otherwise try again at exit to write what is left, and fail aloud."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def execute(arguments: list[str]) -> int:
    """Gives the exit code."""
    try:
        code = _run(arguments)
        with naming(STDOUT):
            sys.stdout.flush()
    except ArchiverError as error:
        complain(str(error))
        code = error.exit_code
    except KeyboardInterrupt:
        code = 130
    except OSError as error:
        if error.errno == errno.EPIPE:  # the reader, such as `head`, has what it wanted
            _discard_output()
            code = 0
        else:
            complain(sentence(error))
            if error.filename == STDOUT:
                _discard_output()
            code = 1
    return code


def main() -> None:
    panics.hide()
    code = execute(sys.argv[1:])
    if _split(sys.argv[1:])[0] in ("crawl", "serve") and "--help" not in sys.argv:
        # All is committed. A thread that is stuck in DNS or on the store must not delay the exit,
        # and one that is still in a query would crash the interpreter as that shuts down.
        with suppress(OSError):  # what was printed before an error is still in the buffer
            sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
