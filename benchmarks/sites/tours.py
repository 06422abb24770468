"""For each site, the pages that are loaded, and what a reader then does."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Frame

from benchmarks import harness
from benchmarks.sites.build import built
from benchmarks.sites.content import TREES
from benchmarks.sites.origin import Origin, serving

Action = Callable[[Frame], object]


@dataclass(frozen=True)
class Step:
    name: str
    shows: str  # words that appear by this step, so that two broken pages never pass as equal
    actions: tuple[Action, ...] = ()
    reloads: bool = False


@dataclass(frozen=True)
class Tour:
    pages: list[str]  # the first is the crawl's only seed, and where the reader starts
    steps: list[Step]


def _click(selector: str) -> Action:
    return lambda frame: frame.locator(selector).first.click()


def _point(selector: str) -> Action:
    return lambda frame: frame.locator(selector).first.hover()


def _type(selector: str, words: str) -> Action:
    return lambda frame: frame.locator(selector).first.press_sequentially(words, delay=30)


def _press(selector: str, key: str) -> Action:
    return lambda frame: frame.locator(selector).first.press(key)


def _step(name: str, shows: str, *actions: Action) -> Step:
    return Step(name, shows, actions)


def _reload(shows: str) -> Step:
    return Step("reload", shows, reloads=True)


def _each_tree(pattern: str) -> list[str]:
    return ["/", *(pattern.format(tree["slug"]) for tree in TREES)]


_JUPYTER_MENU = ".lm-MenuBar-itemLabel:text-is('{}')"
_JUPYTER_ITEM = ".lm-Menu-itemLabel:text-is('{}')"

TOURS = {
    "swagger-ui": Tour(
        ["/"],
        [
            _step("first load", "Read the yew"),
            _step("operation", "girth", _click(".opblock-summary-control:has-text('the oak')")),
            _reload("girth"),
            _step("schema", "[...]", _click("button[data-name=model]")),
        ],
    ),
    "redoc": Tour(
        ["/"],
        [
            _step("first load", "longbows"),
            _step("menu and route", "Read the yew", _click("[role=menuitem]:has-text('conifers')")),
            _reload("longbows"),
            _step("search", "×", _type(".search-input", "violins")),
        ],
    ),
    "docsify": Tour(
        _each_tree("/#/trees/{}"),
        [
            _step("first load", "Twelve trees"),
            _step("route", "barrels", _click("article a:text-is('Oak')")),
            _reload("barrels"),
            _step("search", "violins.", _type("input[type=search]", "violins")),
        ],
    ),
    "leaflet": Tour(
        ["/"],
        [
            _step("first load", "Leaflet"),
            _step("pop-up", "keels", _click("img[alt=Elm]")),
            _step("menu", "Planted trees", _point(".leaflet-control-layers")),
        ],
    ),
    "vitepress": Tour(
        _each_tree("/trees/{}.html"),
        [
            _step("first load", "Twelve trees"),
            _step("route", "barrels", _click("main a:text-is('Oak')")),
            _reload("barrels"),
            _step("menu", "The oldest tree", _point(".VPNavBarMenuGroup button")),
            _step(
                "search",
                "to navigate",
                _click(".DocSearch-Button"),
                _type("#localsearch-input", "violins"),
                _point(".VPLocalSearchBox .result:has-text('Maple')"),
            ),
            _step("a result", "made into violins", _click(".VPLocalSearchBox .result")),
        ],
    ),
    "react": Tour(
        _each_tree("/trees/{}"),
        [
            _step("first load", "Willow"),
            _step("route", "barrels", _click("a:text-is('Oak')")),
            _reload("barrels"),
            _step("menu", "THE OLDEST TREE", _click("button:text-is('Menu')")),
            _step("a route in it", "longbows", _click("nav a")),
            _step(
                "search",
                "Found: Maple",
                _click("button:text-is('Search')"),
                _type("input[type=search]", "violins"),
            ),
        ],
    ),
    "mkdocs": Tour(
        _each_tree("/trees/{}/"),
        [
            _step("first load", "Twelve trees"),
            _step("link", "barrels", _click("article a:text-is('Oak')")),
            _reload("barrels"),
            _step("search", "1 matching document", _type(".md-search__input", "violins")),
            _step("a result", "In winter the maple", _click(".md-search-result__link")),
        ],
    ),
    "jupyterlite": Tour(
        ["/", "/lab/index.html"],
        [
            _step("first load", "Markdown File"),
            _step("menu", "Settings Editor", _click(_JUPYTER_MENU.format("Settings"))),
            _step(
                "settings", "Keyboard Shortcuts", _click(_JUPYTER_ITEM.format("Settings Editor"))
            ),
            _step(
                "a text file",
                "Ln 1, Col 1",
                _click(".lm-TabBar-tabLabel:text-is('Launcher')"),
                _click(".jp-LauncherCard:has-text('Markdown File')"),
            ),
            _step(
                "search",
                "Activate Previous Tab Bar",
                _click(_JUPYTER_MENU.format("View")),
                _click(_JUPYTER_ITEM.format("Activate Command Palette")),
                _type(".lm-CommandPalette-input", "previous tab"),
            ),
        ],
    ),
    # Not one of the eight: Python's manual, for Sphinx's search.
    "sphinx": Tour(
        ["/index.html"],
        [
            _step("first load", "Library Reference"),
            _step(
                "search",
                "Search finished",
                _type(".related input[name=q]", "zipimporter"),
                _press(".related input[name=q]", "Enter"),
            ),
            _reload("Search finished"),
            _step("a result", "This module adds the ability", _click("ul.search a")),
        ],
    ),
}


def live(folder: Path, name: str) -> AbstractContextManager[Origin]:
    """Serves one of the sites, which is built in `folder` if need be."""
    root = Path(harness.SITES["python3.11-doc"][0]) if name == "sphinx" else built(folder, name)
    return serving(root, has_router=name == "react")


def crawl(origin: Origin, name: str, mode: str, folder: Path) -> Path:
    """Archives a site from its first page, and gives the archive."""
    seed, archive = origin.url + TOURS[name].pages[0], folder / mode
    # The scope of a domain takes in the second origin, and nothing that is not on loopback.
    options = ["--scope", "domain", "--render", mode, "--archive", archive]
    harness.measure(harness.fast_crawl([seed], *options), folder)
    return archive
