"""The pages that show, make and change collections."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from starlette.responses import Response

from archiver.archive.crawls import CrawlRecord, last_whole_crawl, list_crawls, read_crawl
from archiver.archive.setups import read_about, read_setup
from archiver.config.editing import EditedMeanwhileError, edit_collection, remove_collection
from archiver.control.schedule import next_runs
from archiver.control.seed_uploads import keep_seed_list
from archiver.errors import MissingError, UsageError
from archiver.server.admin import exclusions, schedule_form
from archiver.server.admin.collection_form import KEYS, CollectionForm
from archiver.server.admin.context import MOST_UPLOAD, Call
from archiver.server.admin.crawls import start_crawl_of
from archiver.server.admin.progress import under_way
from archiver.server.admin.seeds import MOST_TYPED, admit_seeds
from archiver.server.context import shared
from archiver.times import now
from archiver.web.seeds import parse_seed
from archiver.web.urls import host_of

_FIRST_PAGES = 200
_FIRST_SEGMENT_AGE = 15  # seconds, so that a newcomer need not wait ten minutes for a first page
_SHOWN = 10


@dataclass(frozen=True)
class Summary:
    name: str
    title: str
    is_set_up: bool  # it is in archiver.toml, and not only in the archive
    last: CrawlRecord | None
    schedule: str | None  # in words
    runs: list[datetime]  # the next ones, in the schedule's time zone

    @property
    def is_due(self) -> bool:
        return bool(self.runs) and self.runs[0] <= now()


def summary_of(call: Call, name: str) -> Summary:
    """Of a collection in the file or in the archive."""
    store, own = call.archive.store, call.configuration.collections.get(name)
    title = (own.title if own else read_about(store, name).title) or name
    settings, last = call.configuration.settings_of(name), read_crawl(store, name)
    if own is None or settings.schedule is None:
        return Summary(name, title, own is not None, last, None, [])
    zone = ZoneInfo(settings.timezone) if settings.timezone else None
    runs = next_runs(settings, last_whole_crawl(store, name), now(), 4)
    words = schedule_form.in_words(settings.schedule)
    return Summary(name, title, True, last, words, [run.astimezone(zone) for run in runs])


def show(call: Call) -> Response:
    """One collection: what it is set to do, when, and its crawls."""
    name = call.name("name")
    summary, form = summary_of(call, name), CollectionForm(call, name)
    if not (summary.is_set_up or summary.last):
        raise MissingError("There is no such collection.")
    seeds = [*dict.fromkeys([*form.collection.seeds, *form.listed_seeds()])]
    return call.page(
        "collection.html",
        summary=summary,
        form=form,
        seeds=seeds[:_SHOWN],
        seed_count=len(seeds),
        others=sorted(form.table.keys() - KEYS),
        records=list_crawls(call.archive.store, _SHOWN, [name]),
        under_way=[crawl for crawl in under_way(call) if crawl.collection == name],
        is_published=name in shared(call.request).reader.published,
        text_in=exclusions.text_in,
    )


def _form_page(
    call: Call, form: CollectionForm, fields: dict[str, str], errors: dict[str, str]
) -> Response:
    listed = form.collection.seeds_file
    return call.page(
        "collection_form.html",
        400 if errors else 200,
        form=form,
        fields=fields,
        errors=errors,
        list_name=listed and Path(listed).name,
        lost_upload=call.upload and call.upload.name,
        zones=[(zone, zone.replace("_", " ")) for zone in sorted(available_timezones())],
        days=[(day, day) for day in range(1, 29)],  # which every month has
        most_typed=MOST_TYPED,
        most_upload=MOST_UPLOAD,
    )


def edit(call: Call) -> Response:
    """The form. For a collection that is only in the archive, it is as the last crawl was."""
    name = call.name("name") if call["name"] else None
    form, store = CollectionForm(call, name), call.archive.store
    fields = form.fields()
    last = read_crawl(store, name) if name and not form.version else None
    if last and (setup := read_setup(store, last.collection, last.id)):
        fields["title"] = read_about(store, last.collection).title or last.collection
        fields |= form.fields_of_crawl(setup)
    return _form_page(call, form, fields, {})


def _free_name(call: Call, title: str) -> str:
    """A name in ASCII that neither the file nor the archive has."""
    plain = unicodedata.normalize("NFKD", title.casefold().replace("'", ""))
    plain = plain.encode("ascii", "ignore").decode()
    stem = "-".join(re.findall("[a-z0-9]+", plain))[:50].rstrip("-") or "collection"
    taken = {*call.configuration.collections, *call.archive.catalog.collections()}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(n for n in names if n not in taken and not read_crawl(call.archive.store, n))


def save(call: Call) -> Response:
    """Writes what was changed to archiver.toml, or shows the form again with what is wrong."""
    name = call.name("name") if call["name"] else None
    form, path = CollectionForm(call, name), call.admin.config_path
    sent = {field: call[field].replace("\r\n", "\n") for field in form.fields()}
    wanted = form.read(sent)
    if not (name or sent["title"]):
        wanted.errors = {"title": "Give the collection a title."} | wanted.errors
    if call["version"] != form.version:
        raise EditedMeanwhileError(
            "Somebody else has changed this collection since you opened it, so nothing was "
            "saved. Open it again to see their changes."
        )
    if wanted.errors:
        call.log("refused", " ".join(wanted.errors.values())[:500])
        return _form_page(call, form, sent, wanted.errors)
    name = name or _free_name(call, sent["title"])
    if any(crawl.collection == name for crawl in under_way(call)):
        wanted.notes.append("The crawl that is under way keeps its own seeds and scope.")
    if wanted.seed_list:
        wanted.changes["seeds_file"] = keep_seed_list(path, name, wanted.seed_list)
    edit_collection(path, name, wanted.changes, form.version)
    changed = ", ".join(key.replace("_", " ") for key in wanted.changes) or "nothing"
    text = f"Saved {name}. Changed: {changed}." if form.version else f"Made the collection {name}."
    return call.done(text, "/admin/collection", *wanted.notes, name=name)


def archive_now(call: Call) -> Response:
    """Makes a collection of one address, and starts its crawl."""
    if not call["url"]:
        raise UsageError("Give the address of a page, such as https://example.org/.")
    url, form = parse_seed(call["url"]), CollectionForm(call, None)
    is_page = call["scope"] != "prefix"
    wanted = {"seeds": [url], "scope": "page" if is_page else "prefix"}
    wanted |= admit_seeds(call, form.settings, [url], [])
    changes = wanted if is_page else {**wanted, "max_pages": _FIRST_PAGES}
    with call.admin.starting:
        # The same address again is another crawl of its collection, so that they can be compared.
        known = call.configuration.collections.values()
        same = (c.name for c in known if c.seeds == (url,) and not c.seeds_file)
        scope_of = call.configuration.settings_of
        name = next((name for name in same if scope_of(name).scope == changes["scope"]), None)
        if name is None:
            title = url.partition("://")[2].removeprefix("www.").rstrip("/")[:200]
            name = _free_name(call, host_of(url).removeprefix("www."))
            edit_collection(call.admin.config_path, name, {"title": title, **changes}, "")
    is_set = "segment_age" in call.configuration.shared
    return start_crawl_of(call, name, **{} if is_set else {"segment_age": _FIRST_SEGMENT_AGE})


def _set_up(call: Call) -> CollectionForm:
    form = CollectionForm(call, call.name("name"))
    if not form.version:
        raise MissingError("This collection is not set up here.")
    return form


def exclude(call: Call) -> Response:
    """Leaves a pattern out of the collection's later crawls."""
    form, pattern = _set_up(call), exclusions.checked(call["pattern"])
    name, patterns = form.collection.name, [*dict.fromkeys([*form.settings.exclude, pattern])]
    edit_collection(call.admin.config_path, name, {"exclude": patterns}, form.version)
    text = f"Later crawls of {name} will leave out {pattern}"
    return call.done(text, "/admin/collection", name=name)


def remove(call: Call) -> Response:
    """Takes a collection out of the file, unless that would lose what no form can put back."""
    form = _set_up(call)
    name = form.collection.name
    if form.table.keys() - KEYS:
        raise UsageError("This collection has settings that only the operator can remove.")
    if any(crawl.collection == name for crawl in under_way(call)):
        raise UsageError("A crawl of this collection is unfinished. Stop it first.")
    remove_collection(call.admin.config_path, name, call["version"])
    return call.done(f"Removed the settings of {name}. Its captures stay.", "/admin")
