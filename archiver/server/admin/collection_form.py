"""Between a collection's form and its table in archiver.toml.

Only the keys that are named here can be written, whatever fields a request has. A key is written
only if its field was changed, so the rest stays as the operator spelt it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from archiver.archive.setups import Setup
from archiver.config.collection import Collection
from archiver.config.editing import table_of, version_of
from archiver.config.settings import DECLARED, Settings, parse_value
from archiver.control.seed_uploads import as_csv
from archiver.errors import UsageError
from archiver.frontier.seed_list import parse_cell, parse_seed_list, read_seed_file
from archiver.frontier.seeding import typed_seed
from archiver.render.programs import find_browser
from archiver.server.admin import exclusions, schedule_form
from archiver.server.admin.context import Call
from archiver.server.admin.seeds import admit_seeds, typed_seeds

_NUMBERS = {
    "max_pages": "a whole number above zero, such as 500",
    "max_depth": "a whole number, such as 3",
    "max_bytes": "a size with its unit, such as 500 MB or 2 GB",
    "max_time": "a time with its unit, such as 30 minutes or 6 hours",
    "delay": "a number of seconds, such as 1 or 0.5",
}
_UNITS = {"max_bytes": " B", "max_time": " seconds"}
_CHOICES = ("scope", "render", "offsite_embeds")
KEYS = {
    *("title", "description", "seeds", "seeds_file", "private_seeds"),
    *("exclude", "schedule", "timezone", *_NUMBERS, *_CHOICES),
}
_MOST_LETTERS = {"title": 200, "description": 5000}
_MOST_NOTES = 20


def number_in(name: str, text: str) -> Any:
    """A limit or a delay as somebody typed it, parsed. Raises UsageError."""
    value = parse_cell(name, text)
    # A bare 5 would be bytes or seconds, which nobody means.
    lacks_unit = name in _UNITS and not text[-1:].isalpha()
    if isinstance(value, ValueError) or lacks_unit:
        raise UsageError(f"“{text[:100]}” is not {_NUMBERS[name]}.")
    return value


@dataclass
class Edit:
    """What a form that was sent asks for. With `errors`, by field, nothing may be saved."""

    changes: dict[str, Any] = field(default_factory=dict)
    seed_list: bytes | None = None  # to be kept, as the collection's `seeds_file`
    notes: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """A UsageError in the block is one of this field."""
        try:
            yield
        except UsageError as error:
            self.errors[name] = str(error)


class CollectionForm:
    def __init__(self, call: Call, name: str | None) -> None:
        """With no name, it is the form of a new collection."""
        self._call, configuration = call, call.configuration
        table = table_of(call.admin.config_path, name) if name else None
        self.table, self.version = table or {}, version_of(table)
        self.collection = configuration.collections.get(name or "", Collection(name or ""))
        # As `tick` has them: without what this server was given on its command line.
        self.inherited = Settings(**configuration.shared)
        self.settings = Settings(**configuration.shared | self.collection.values)

    def fields(self) -> dict[str, str]:
        """What the form shows at first."""
        settings = self.settings
        found = {key: str(self.table.get(key, "")) for key in (*_MOST_LETTERS, *_NUMBERS)}
        found["seeds"] = "\n".join(self.collection.seeds)
        found["timezone"] = settings.timezone or ""
        return found | _rules(settings) | schedule_form.fields_of(settings.schedule)

    def fields_of_crawl(self, setup: Setup) -> dict[str, str]:
        """The fields that would repeat a crawl, as far as the form has them."""
        names = {*_NUMBERS, *_CHOICES, "exclude"} & setup.settings.keys()
        settings = Settings(**{name: setup.settings[name] for name in names})
        found = _rules(settings) | {"seeds": "\n".join(setup.seeds)}
        for name in _NUMBERS:
            if (value := getattr(settings, name)) not in (None, getattr(self.inherited, name)):
                found[name] = f"{value:.15g}{_UNITS.get(name, '')}"
        return found

    def read(self, sent: Mapping[str, str]) -> Edit:
        """`sent` has every field. It changes nothing."""
        edit, before = Edit(), self.fields()
        changed = {name for name in before if sent[name] != before[name].strip()}
        readers: dict[str, Callable[[str, str], Any]] = dict.fromkeys(_MOST_LETTERS, _prose)
        readers |= dict.fromkeys(_NUMBERS, _number)
        readers |= dict.fromkeys((*_CHOICES, "timezone"), self._choice)
        for name, read in readers.items():
            if name in changed:
                with edit.reading(name):
                    edit.changes[name] = read(name, sent[name])
        with edit.reading("seeds"):
            self._read_seeds(edit, sent["seeds"] if "seeds" in changed else None)
        if changed & {"exclude", "exclude_patterns"}:
            with edit.reading("exclude_patterns"):
                edit.changes["exclude"] = self._patterns(sent)
        with edit.reading("repeat"):
            schedule = schedule_form.schedule_of(sent)
            if schedule is None and self.inherited.schedule:
                raise UsageError("The operator has given every collection a schedule.")
            if schedule != self.settings.schedule:
                edit.changes["schedule"] = schedule
        return edit

    def _choice(self, name: str, text: str) -> Any:
        if name == "offsite_embeds":
            return bool(text)
        value = parse_value(DECLARED[name], text, name) if text else None
        if name == "render" and value in ("auto", "always") and not self.settings.scrapyd:
            find_browser(self.settings.browser)
        return value

    def _patterns(self, sent: Mapping[str, str]) -> list[str] | None:
        wanted = [*map(exclusions.pattern_for, _lines(sent["exclude"]))]
        wanted += map(exclusions.checked, _lines(sent["exclude_patterns"]))
        kept = [pattern for pattern in self.settings.exclude if pattern in wanted]  # in their order
        patterns = [*dict.fromkeys(kept + wanted)]
        return patterns if patterns or self.inherited.exclude else None

    def listed_seeds(self) -> tuple[str, ...]:
        """Those in the collection's file. One that cannot be read can still be replaced."""
        with suppress(UsageError):
            if self.collection.seeds_file:
                return read_seed_file(self.collection.seeds_file, quiet=True).urls
        return ()

    def _read_seeds(self, edit: Edit, text: str | None) -> None:
        """`text` is None if the typed seeds are as they were."""
        call, spelt = self._call, {}
        for seed in self.collection.seeds:
            with suppress(UsageError):  # a bad one can be mended here
                spelt[typed_seed(seed, self.settings)] = seed
        typed, listed = [*spelt], self.listed_seeds()
        earlier = [*typed, *listed]
        if text is not None:
            # A line that was there stays as it is, even if it looks like a row of a table.
            meant, lines = {seed: url for url, seed in spelt.items()}, text.split("\n")
            seeds = typed_seeds("\n".join("" if line.strip() in meant else line for line in lines))
            kept = [meant[line.strip()] for line in lines if line.strip() in meant]
            typed = [*dict.fromkeys(kept + seeds.urls)]
            edit.changes["seeds"] = [spelt.get(url, url) for url in typed] or None
            if seeds.rows:
                edit.notes.append(
                    "Only the addresses were taken from the pasted table. To keep its other "
                    "columns, upload it as a file."
                )
        has_file = bool(self.collection.seeds_file)
        if call.upload:
            parsed = parse_seed_list(call.upload.data, call.upload.name)
            edit.seed_list, listed, has_file = as_csv(parsed), parsed.seed_list.urls, True
            for notes in (parsed.left_out, parsed.notes):
                edit.notes += notes[:_MOST_NOTES]
                if more := notes[_MOST_NOTES:]:
                    edit.notes.append(f"And {len(more):,} more like that.")
        elif call["drop_list"]:
            edit.changes["seeds_file"], listed, has_file = None, (), False
        if not (typed or has_file):
            raise UsageError("Give at least one address, or upload a list.")
        edit.changes |= admit_seeds(call, self.settings, [*typed, *listed], earlier)


def _rules(settings: Settings) -> dict[str, str]:
    """The fields that say what is captured."""
    texts = {pattern: exclusions.text_in(pattern) for pattern in settings.exclude}
    return {
        "scope": settings.scope,
        "render": settings.render,
        "offsite_embeds": "yes" if settings.offsite_embeds else "",
        "exclude": "\n".join(text for text in texts.values() if text),
        "exclude_patterns": "\n".join(pattern for pattern, text in texts.items() if not text),
    }


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _prose(name: str, text: str) -> str | None:
    if len(text) > _MOST_LETTERS[name]:
        raise UsageError(f"The {name} may have at most {_MOST_LETTERS[name]:,} characters.")
    if name == "title":
        text = " ".join(text.split())
    if re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text):
        raise UsageError(f"The {name} cannot hold control characters.")
    return text or None


def _number(name: str, text: str) -> Any:
    """Sizes and times are written as they were typed, where the file can have them so."""
    if not text:
        return None
    value = number_in(name, text)
    if name in _UNITS:
        with suppress(ValueError):
            DECLARED[name].parse(text)
            return text
    return int(value) if value == int(value) else value
