"""Loads one page in the browser, with the views that its `#/` links lead to."""

from dataclasses import dataclass, replace

from archiver.config.settings import Settings
from archiver.crawl.rendering.network import PageNetwork
from archiver.render.renderer import Limits, RenderedPage, Renderer, RenderError
from archiver.rendering import Rendering
from archiver.web.limits import MAX_LINKS
from archiver.web.urls import normalize

_TRIES = 2
_TRIES_WITH_BAD_LUCK = 6  # when it was another page that took the browser down
_MOST_TEXT = 4 << 20
_ROUTES = ("/", "!")  # how a fragment begins that a script shows as a page of its own


@dataclass(frozen=True)
class Loaded:
    rendering: Rendering
    links: list[str]  # with the routes that its scripts went to
    embeds: list[str]  # files that the finished page names, which the browser may have passed over
    cut: str | None  # the sentence for a limit that ended it


class PageLoader:
    def __init__(
        self, renderer: Renderer, settings: Settings, network: PageNetwork, site: str
    ) -> None:
        self._renderer, self._settings = renderer, settings
        self._network, self._site = network, site

    async def load(self, url: str) -> Loaded:
        """Raises RenderError if the browser fails on the page again and again."""
        first = await self._render(url, screenshot=self._settings.screenshots)
        views, cut = [first], first.cut
        # A server is never told a fragment, so these views have no URL of their own to be queued.
        seen = {"/", "!", "!/", first.final_url.partition("#")[2]}
        due = _new_routes(first, url, seen)
        while due and len(views) <= self._settings.render_routes:
            try:
                views.append(await self._render(f"{url}#{due.pop(0)}", screenshot=False))
            except RenderError as error:
                return _joined(views, f"One of its #/ routes could not be loaded: {error}")
            due += _new_routes(views[-1], url, seen)
            cut = cut or views[-1].cut
        if due and self._settings.render_routes:
            cut = cut or f"It has more #/ routes than render_routes ({len(views) - 1})."
        return _joined(views, cut)

    async def _render(self, url: str, *, screenshot: bool) -> RenderedPage:
        settings, tries, own_failures = self._settings, 0, 0
        limits = Limits(settings.render_time, settings.render_requests, settings.render_bytes)
        while True:
            try:
                return await self._renderer.render(
                    url, self._network, site=self._site, limits=limits, screenshot=screenshot
                )
            except RenderError as error:
                tries += 1
                if not error.innocent:
                    own_failures += 1
                if own_failures >= _TRIES or tries >= _TRIES_WITH_BAD_LUCK:
                    raise


def _new_routes(view: RenderedPage, url: str, seen: set[str]) -> list[str]:
    """The fragments that are not in `seen`, to which it adds them."""
    routes = []
    for link, _ in view.rendering.links:
        fragment = link.partition("#")[2]
        route = fragment.partition("?id=")[0].partition("#")[0]  # those name a place in a view
        if route.startswith(_ROUTES) and route not in seen and normalize(link) == url:
            seen.add(route)
            routes.append(route)
    return routes


def _joined(views: list[RenderedPage], cut: str | None) -> Loaded:
    """The first view, with the lines and links that only the others have."""
    rendering = views[0].rendering
    if len(views) > 1:
        shown = {*rendering.text.splitlines()}
        lines = (line for view in views[1:] for line in view.rendering.text.splitlines())
        text = "\n".join([rendering.text, *dict.fromkeys(x for x in lines if x not in shown)])
        links = dict.fromkeys(link for view in views for link in view.rendering.links)
        rendering = replace(rendering, text=text[:_MOST_TEXT], links=tuple(links)[:MAX_LINKS])
    routes = [route for view in views for route in view.routes]
    embeds = dict.fromkeys(url for view in views for url in view.embeds)
    return Loaded(rendering, [url for url, _ in rendering.links] + routes, [*embeds], cut)
