"""What a crawl fetches, in what order, and the reason that it gives for all else."""

import gzip

import pytest

from tests.support.cli import get, ls, run, run_json
from tests.support.crawls import (
    ANY_HOST,
    captures,
    crawl,
    image,
    links,
    pages_hit,
    reasons,
    redirect,
    seed_file,
    setting,
    text,
    tree,
    urls,
)
from tests.support.site import Reply, Site


def hits(site):
    return {f"{hit.host}{hit.target}" for hit in site.hits if hit.target != "/robots.txt"}


def test_a_small_site_is_captured_whole_with_titles(site):
    home = '<title>Home</title><meta name=description content="About us">'
    home += '<link rel=stylesheet href="s.css"><a href="a#top">a</a><a href="./x/../a">again</a>'
    site["/"], site["/a"] = home, "<title>A</title>"
    site["/s.css"] = Reply("p { background: url(i.png) }", mime="text/css")
    site["/i.png"] = image()
    done = crawl(site.url(), "--contact", "me@example.org")
    assert site.targets() == ["/robots.txt", "/", "/s.css", "/i.png", "/a"]
    assert site.hits[1].headers["user-agent"].startswith("scrapy-archiver/")
    assert site.hits[1].headers["user-agent"].endswith("(+me@example.org)")
    assert len({hit.connection for hit in site.hits}) == 1
    (row,) = ls(site.url())
    assert (row["title"], row["description"], row["status"]) == ("Home", "About us", 200)
    assert get(site.url()) == home.encode()
    assert "5 responses" in done.stdout
    assert "archiver ls" in done.stdout
    assert run_json("why", site.url("/a"))["state"] == "captured"
    assert run_json("why", site.url("/never"))["state"] == "unknown"


def test_embeds_come_first_and_shallow_before_deep(site):
    site["/"] = links(*(f"/p{n}" for n in range(20)))
    for n in range(20):
        site[f"/p{n}"] = f'<a href="/deep{n}"></a><img src="/i{n}">'
    crawl(site.url())
    level_one = [target for n in range(20) for target in (f"/p{n}", f"/i{n}")]
    assert pages_hit(site) == ["/", *level_one, *(f"/deep{n}" for n in range(20))]


SCOPES = {
    "page": [],
    "prefix": ["a.test/docs/in"],
    "host": ["a.test/docs/in", "a.test/out"],
    "domain": ["a.test/docs/in", "a.test/out", "www.a.test/"],
    "any": ["a.test/docs/in", "a.test/out", "www.a.test/", "b.test/"],
}


@pytest.mark.parametrize("scope", SCOPES)
def test_each_scope(site, scope):
    others = site.url("/", "www.a.test"), site.url("/", "b.test")
    site["/docs/"] = links("in", "/out", *others) + f'<img src="{site.url("/i", "cdn.test")}">'
    crawl(site.url("/docs/", "a.test"), "--scope", scope, *ANY_HOST)
    assert hits(site) == {"a.test/docs/", "cdn.test/i", *SCOPES[scope]}
    assert [*reasons().values()] == ["out-of-scope"] * (4 - len(SCOPES[scope]))


def test_with_no_offsite_embeds_nothing_leaves_the_site(site):
    with Site() as other:
        site["/docs/"] = f'<img src="{other.url("/i")}"><img src="/own"><img src="/moved">'
        site["/docs/"] += links("leaves")
        site["/moved"], site["/docs/leaves"] = redirect(other.url("/m")), redirect(other.url("/l"))
        crawl(site.url("/docs/"), "--no-offsite-embeds")
        assert other.hits == []
    assert "/own" in site.targets()
    left = {other.url("/i"): "offsite-embed", other.url("/m"): "offsite-embed"}
    assert reasons() == left | {other.url("/l"): "out-of-scope"}


def test_a_robots_txt_on_a_host_that_may_not_be_asked_sets_its_site_aside(site):
    with Site() as other:
        rules = other.url("/robots.txt", "rules.test")
        site["/robots.txt"], site["/"] = redirect(rules), links("/open", "/private")
        other["/robots.txt"] = text("User-agent: *\nDisallow: /private")
        said = crawl(site.url(), "--no-offsite-embeds", *ANY_HOST, code=1).stderr
        assert (other.hits, pages_hit(site)) == ([], [])
        assert reasons() == {site.url(): "robots-elsewhere"}
        assert f"add {rules} as a seed" in said
        crawl(site.url(), rules, "--no-offsite-embeds", *ANY_HOST)
        assert {*other.targets()} == {"/robots.txt"}
    assert pages_hit(site) == ["/", "/open"]


def test_include_exclude_and_depth(site):
    site["/"] = links("/keep1", "/other", "/keep-secret") + '<img src="/logo"><img src="/secret">'
    site["/keep1"] = links("/keep2") + '<img src="/i1">'
    crawl(site.url(), "--include", "keep", "--exclude", "secret", "--max-depth", "1")
    assert {*pages_hit(site)} == {"/", "/logo", "/keep1", "/i1"}
    left = {"/other": "not-included", "/keep-secret": "excluded", "/secret": "excluded"}
    assert reasons() == {site.url(p): r for p, r in (left | {"/keep2": "max-depth"}).items()}
    answer = run_json("why", site.url("/keep2"))
    assert (answer["state"], answer["referrer"]) == ("skipped", site.url("/keep1"))


def test_redirects_have_a_record_a_hop_and_loops_end(site):
    site["/"] = links("/one", "/loop", "/self", "/bad", "/far0", "/wall", "/file")
    site["/one"], site["/two"], site["/three"] = redirect("/two", 301), redirect("three"), "end"
    site["/loop"], site["/back"] = redirect("/back"), redirect("/loop")
    site["/self"], site["/bad"] = redirect("/self"), redirect("http://[bad")
    site["/file"] = redirect("file:///etc/passwd")
    site.default = lambda hit: (hit.target[1:4] == "far" and redirect(hit.target + "0")) or None
    crawl(site.url(), *setting(max_redirects=4))
    statuses = {row.url: row.status for row in captures()}
    assert [statuses[site.url(path)] for path in ("/one", "/two", "/three")] == [301, 302, 200]
    assert len(site.targets()) == len({*site.targets()})
    assert reasons() == {
        site.url("/loop"): "redirect-loop",
        site.url("/self"): "redirect-loop",
        site.url("/far000000"): "too-many-redirects",
        "http://[bad": "invalid-url",
        "file:///etc/passwd": "scheme",
    }


def test_a_redirect_that_sets_a_cookie_or_a_session_id_is_followed(site):
    site["/"] = lambda hit: (
        links("/shop") if "ok=1" in hit.headers.get("cookie", "") else cookie_wall
    )
    cookie_wall = redirect("/", **{"Set-Cookie": "ok=1"})
    session = "/shop;jsessionid=0123456789ABCDEF0123456789ABCDEF"
    site["/shop"], site[session] = redirect(session), "shop"
    crawl(site.url())
    assert pages_hit(site) == ["/", "/", "/shop", session]


def test_scope_follows_a_seed_to_www_and_only_lands_on_another_site(site):
    site["a.test", "/"] = redirect(site.url("/", "www.a.test"), 301)
    site["b.test", "/"] = redirect(site.url("/", "elsewhere.test"), 301)
    site["a.test", "/robots.txt"] = redirect(site.url("/robots.txt", "www.a.test"), 301)
    site["www.a.test", "/robots.txt"] = text("Sitemap: /map.txt")
    site["/map.txt"] = text(site.url("/listed", "www.a.test"))
    site["/"] = links("/more") + '<img src="/logo">'
    crawl(site.url("/", "a.test"), site.url("/", "b.test"), *ANY_HOST)
    followed = {f"www.a.test/{path}" for path in ("", "more", "logo", "map.txt", "listed")}
    landed = {"elsewhere.test/", "elsewhere.test/logo"}
    assert hits(site) - {"a.test/map.txt"} == {"a.test/", "b.test/", *followed, *landed}
    assert [(h.host, h.target) for h in site.hits].count(("www.a.test", "/robots.txt")) == 1


def test_a_seed_that_turns_out_to_be_a_folder_stays_in_it(site):
    site["/docs"], site["/docs/"] = redirect("/docs/", 301), links("in", "/out")
    crawl(site.url("/docs"))
    assert pages_hit(site) == ["/docs", "/docs/", "/docs/in"]


@pytest.mark.parametrize("hops", [["/docs/"], ["/docs", "/docs/"]])
def test_so_does_one_that_moves_to_www_on_the_way(site, hops):
    site["a.test", "/docs"] = redirect(site.url(hops[0], "www.a.test"))
    site["/docs"] = redirect("/docs/")
    site["/docs/"] = links("in", "/out", site.url("/out", "a.test"))
    crawl(site.url("/docs", "a.test"), *ANY_HOST)
    assert pages_hit(site) == ["/docs", *hops, "/docs/in"]


def test_a_sign_on_that_leads_back_to_its_page_gets_the_page(site):
    site["/"] = lambda hit: "inside" if "cookie" in hit.headers else redirect("/login")
    site["/login"], site["/done"] = redirect("/done"), redirect("/", **{"Set-Cookie": "ok=1"})
    crawl(site.url())
    assert get(site.url()) == b"inside"


def test_sitemaps_are_read_once_each(site):
    def xml(root, tag, *paths):
        entries = "".join(f"<{tag}><loc> {site.url(path)} </loc></{tag}>" for path in paths)
        return f"<{root}>{entries}</{root}>".encode()

    site["/robots.txt"] = text(f"Sitemap: {site.url('/index')}")
    site["/index"] = Reply(xml("sitemapindex", "sitemap", "/index", "/packed", "/plain"))
    site["/packed"] = Reply(gzip.compress(xml("urlset", "url", "/d/1", "/out")), mime="x/y")
    site["/plain"], site["/d/"] = text(site.url("/d/2")), "no links"
    crawl(site.url("/d/"))
    assert sorted(pages_hit(site)) == ["/d/", "/d/1", "/d/2", "/index", "/packed", "/plain"]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_the_page_limit_is_exact_and_every_url_left_has_its_reason(site, workers):
    tree(site, 200)
    site["/robots.txt"] = text("User-agent: *\nDisallow: /2$")
    arguments = *seed_file(site, 6), "--per-domain", "3", "--workers", workers
    done = crawl(*arguments, "--max-pages", "40", "--json")
    assert len(pages_hit(site)) == 40
    assert '"outcome": "max-pages"' in done.stdout
    found = {
        site.url(f"/{int(hit.target[1:]) * 3 + n}", hit.host)
        for hit in site.hits
        for n in (1, 2, 3)
        if hit.target[1:].isdigit() and int(hit.target[1:]) * 3 + n < 200
    }
    assert found - urls() <= reasons().keys()
    assert {*reasons().values()} <= {"max-pages", "robots"}


def test_the_last_page_within_the_limit_keeps_its_embeds(site):
    site["/"], site["/home"] = redirect("/home"), links("/next") + '<img src="/i">'
    crawl(site.url(), "--max-pages", "1")
    assert pages_hit(site) == ["/", "/home", "/i"]


@pytest.mark.parametrize(
    ("limit", "value", "least", "most"),
    [
        ("domain_max_pages", "5", 10, 10),
        ("domain_max_bytes", "5kB", 8, 10),
        ("max_bytes", "10kB", 8, 11),
        ("domain_max_time", "1s", 1, 60),
        ("max_time", "1s", 1, 60),
    ],
)
def test_the_other_limits(site, limit, value, least, most):
    tree(site, 500, delay=0.04)
    crawl(*seed_file(site, 2), *setting(**{limit: value}))
    assert least <= len(pages_hit(site)) <= most
    assert {*reasons().values()} == {limit.replace("_", "-")}


def test_a_crawl_can_keep_text_only(site):
    site["/"] = links("/paper", "/notes") + '<img src="/a.png"><img src="/b">'
    site["/paper"], site["/b"] = Reply(b"%" * 3_000_000, mime="application/pdf"), image()
    site["/notes"] = text("notes")
    crawl(site.url(), "--media-types", "text/*")
    assert urls() == {site.url(path) for path in ("/robots.txt", "/", "/notes")}
    assert reasons() == {site.url(path): "media-type" for path in ("/paper", "/a.png", "/b")}
    assert "/a.png" not in site.targets()


def test_pages_are_read_for_their_links_when_only_images_are_kept(site):
    site["/"], site["/next"], site["/i"] = links("/next"), '<img src="/i">', image()
    crawl(site.url(), "--media-types", "image/*")
    assert urls() == {site.url("/robots.txt"), site.url("/i")}


def test_nofollow_is_ignored_unless_a_setting_obeys_it(site):
    site["/"] = '<a rel=nofollow href="/a"></a><a href="/b"></a>'
    site["/b"] = Reply(links("/c") + '<img src="/i">', headers={"X-Robots-Tag": "nofollow"})
    crawl(site.url(), "--archive", "all")
    assert reasons("all") == {}
    crawl(site.url(), *setting(obey_nofollow=True))
    assert reasons() == {site.url("/a"): "nofollow", site.url("/c"): "nofollow"}
    assert site.url("/i") in urls()


def test_a_private_address_is_dialled_only_if_a_seed_or_setting_names_it(site):
    with Site() as inner:
        site["/"] = f'<img src="{inner.url("/admin")}"><img src="/jump">'
        site["/jump"] = redirect(inner.url("/other", "localhost"))
        seed = site.url("/", "localhost")
        crawl(seed, "--archive", "named")
        assert "/admin" in inner.targets()
        inner.hits.clear()
        site["/"] = f'<img src="{inner.url("/admin", "127.0.0.2")}"><img src="/jump">'
        site["/jump"] = redirect(inner.url("/other", "127.0.0.3"))
        crawl(site.url())
        assert inner.hits == []
    assert [*reasons().values()] == ["private-address"] * 2
    assert "private address" in run("why", inner.url("/admin", "127.0.0.2")).stdout
