"""Which pages `--render auto` gives to the browser."""

import asyncio
from types import SimpleNamespace

from archiver.crawl.rendering.sampling import Sample, Sampling
from archiver.frontier.target import Target
from archiver.policy.page_kinds import Choice, PageKind
from archiver.web.links import Kind
from tests.support.apps import AUTO, data, script
from tests.support.crawls import FILLER, captures, crawl, links, urls


def article(number, code):
    return f'<h1>Article {number}</h1>{FILLER}<script src="{code}"></script>'


def rendered(prefix):
    return [row.url for row in captures() if row.rendered and prefix in row.url]


def make_site(site, plain, lively):
    pages = [f"/plain/{n}" for n in range(plain)] + [f"/lively/{n}" for n in range(lively)]
    site["/"] = links(*pages, text=FILLER)
    site["/menu.js"] = script("document.body.className = 'ready'")
    site["/comments.js"] = script("fetch('/comments' + location.pathname)")

    def answer(hit):
        kind, _, number = hit.target[1:].partition("/")
        if kind == "comments":
            return data(hit.target)
        return article(number, "/menu.js" if kind == "plain" else "/comments.js")

    site.default = lambda hit: answer(hit) if hit.target != "/robots.txt" else None


def test_it_keeps_rendering_only_the_kind_where_the_browser_finds_more(site):
    make_site(site, plain=150, lively=20)
    crawl(site.url(), *AUTO)
    assert {site.url(f"/comments/lively/{n}") for n in range(20)} <= urls()
    assert len(rendered("/plain/")) == 3  # a sample of two, and one check
    assert site.url() not in rendered("/")  # it has no script


def test_the_next_crawl_takes_a_smaller_sample_of_a_kind_that_had_nothing(site):
    make_site(site, plain=20, lively=0)
    crawl(site.url(), *AUTO)
    assert len(rendered("/plain/")) == 2
    crawl(site.url(), *AUTO)
    assert len(rendered("/plain/")) == 3


def test_when_a_check_finds_something_the_pages_that_were_passed_are_rendered_too(site):
    make_site(site, plain=0, lively=70)
    site["/comments.js"] = script(
        "if (location.pathname.slice(8) >= 10) fetch('/comments' + location.pathname)"
    )
    crawl(site.url(), *AUTO)
    assert {site.url(f"/comments/lively/{n}") for n in range(10, 70)} <= urls()


def test_text_that_only_a_script_adds_counts_as_a_find(site):
    words = ["".join(f"{'abcdefghij'[n] * 4}{end} " for end in "xyz") for n in range(10)]
    site["/"] = links(*(f"/{n}" for n in range(10)))
    for n, own in enumerate(words):
        site[f"/{n}"] = f"{FILLER}<script>document.body.append('{own}')</script>"
    crawl(site.url(), *AUTO)
    assert len(rendered("/")) == 10


def test_a_page_does_not_wait_for_a_rendering_that_has_ended():
    async def choices():
        rules = SimpleNamespace(settings=SimpleNamespace(collection="default"))
        sampling = Sampling(SimpleNamespace(rules=rules), None, None)
        sample = Sample(1, PageKind(False, earlier_finds=0), stored=0)
        visit = SimpleNamespace(target=Target("http://a.test/", Kind.PAGE))
        made = [sampling.choose(sample, visit), sampling.choose(sample, visit)]
        await sampling.finish(sample, visit, False)  # while the second follows its links
        return [*made, await asyncio.wait_for(sampling.await_choice(sample, visit), 10)]

    assert asyncio.run(choices()) == [Choice.RENDER, Choice.WAIT, Choice.PLAIN]
