"""What a crawl captures when a real browser loads its pages."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.support import cli
from tests.support.apps import ALWAYS, AUTO, app, app_urls, data, fetching, script, shell
from tests.support.browser import chromium
from tests.support.crawls import (
    FILLER,
    all_stored_bytes,
    captures,
    crawl,
    image,
    links,
    payload,
    reasons,
    redirect,
    segments,
    setting,
    urls,
)
from tests.support.site import Raw, Reply
from tests.support.tools import pywb, run_tool


def test_a_plain_crawl_says_that_pages_look_script_built(site):
    app(site, 5)
    site["/"] = links("/0", "/1", text=FILLER + '<script src="/app.js"></script>')
    said = crawl(site.url()).stdout
    assert "2 pages look script-built" in said
    assert "--render auto" in said
    assert not any(row.rendered for row in captures())
    assert json.loads(crawl(site.url(), "--json").stdout)["script_built"] == 2


@pytest.mark.parametrize("mode", [ALWAYS, AUTO])
def test_an_app_is_captured_whole_and_each_file_is_fetched_once(site, mode):
    app(site, 13)
    said = crawl(site.url("/0"), *mode).stdout
    assert urls() == app_urls(site, 13)
    assert set(Counter(site.targets()).values()) == {1}
    assert "Rendered: 13 pages" in said
    assert "script-built" not in said
    rows = {row["url"]: row for row in cli.ls()}
    page, call = rows[site.url("/7")], rows[site.url("/api/7.json")]
    assert (page["rendered"], page["title"]) == (True, "Page 7")
    assert (bool(call["rendered"]), call["caused_by"]) == (False, site.url("/7"))
    assert "The story of 7" in cli.run("get", "--text", site.url("/7")).stdout


def test_a_video_that_waits_to_be_played_is_a_part_of_its_page(site):
    video = "Object.assign(document.createElement('video'), {preload: 'none', src: '/fi' + 'lm'})"
    site["/"] = shell(f"document.body.append({video})")
    site["/film"] = Reply(b"frames", mime="video/webm")
    crawl(site.url(), *ALWAYS, "--max-depth", "0")
    assert site.url("/film") in urls()


def test_all_that_a_page_loads_is_recorded_with_the_bytes_of_the_wire(site):
    site["/"] = """<!doctype html><script type="module" src="/main.js"></script>
        <div style="height: 9000px"></div><img id="late" loading="lazy">"""
    site["/main.js"] = script("""
        await import('/chunk' + 1 + '.js');
        new Worker('/work' + 'er.js');
        late.src = '/lazy' + '.png';
        document.body.append(Object.assign(document.createElement('iframe'), {src: '/fra' + 'me'}));
        new FontFace('f', 'url(/fo' + 'nt.woff2)').load().catch(() => 0);
        const call = new XMLHttpRequest(); call.open('GET', '/zip' + 'ped'); call.send();
        call.onload = () => document.body.append(call.responseText);
        for (const body of ['{"page":1}', '{"page":2}'])
          fetch('/que' + 'ry', {method: 'POST', body});
        history.pushState(null, '', '/rou' + 'te');
    """)
    site["/chunk1.js"] = script("export {}")
    site["/worker.js"] = script("fetch('/from' + '-worker')")
    site["/frame"] = shell("fetch('/from' + '-frame')")
    site["/query"] = lambda hit: data(hit.body.decode())
    packed = gzip.compress(b"unpacked words")
    head = b"HTTP/1.1 200 Fine\r\ncontent-ENCODING: gzip\r\nContent-Length: %d\r\n\r\n"
    site["/zipped"] = Raw(head % len(packed) + packed, close=False)
    site["/lazy.png"], site["/route"] = image(), "A route"
    crawl(site.url(), *ALWAYS, *setting(screenshots=1))

    paths = "chunk1.js worker.js from-worker frame from-frame font.woff2 lazy.png zipped route"
    assert {site.url(f"/{path}") for path in paths.split()} <= urls()
    stored = all_stored_bytes()
    assert head % len(packed) + packed in stored
    assert all(hit.raw in stored for hit in site.hits)
    posted = [row for row in captures() if row.url == site.url("/query")]
    assert {json.loads(payload(row)) for row in posted} == {'{"page":1}', '{"page":2}'}
    assert "unpacked words" in cli.run("get", "--text", site.url()).stdout
    assert cli.get("--screenshot", site.url())[:2] in (b"\xff\xd8", b"\x89P")
    cli.run("check", *segments(), program="warcio")
    cli.run("verify")


def test_an_unchanged_shell_is_rendered_again_for_the_data_behind_it(site):
    app(site, 4)
    crawl(site.url("/0"), *AUTO)
    app(site, 5, words="sequel")
    crawl(site.url("/0"), *AUTO)
    assert [row.status for row in captures() if row.url == site.url("/1")] == [200, 304]
    assert urls() == app_urls(site, 5)
    assert "The sequel of 1" in cli.run("get", "--text", site.url("/1")).stdout


def test_a_script_that_answers_304_still_runs(site):
    site["/"] = '<div id="root"></div><script src="/a.js"></script>'
    whole = Reply(f"fetch('/ne' + 'ws') /* {FILLER} */", 200, {"ETag": '"1"'}, "text/javascript")
    site["/a.js"] = lambda hit: Reply(status=304) if "if-none-match" in hit.headers else whole
    site["/news"] = data("news")
    crawl(site.url(), *ALWAYS)
    crawl(site.url(), *ALWAYS)
    assert [row.status for row in captures() if row.url == site.url("/a.js")] == [200, 304]
    assert site.targets().count("/news") == 2


def test_routes_in_the_fragment_are_loaded_and_their_text_is_kept(site):
    site["/"] = shell("""
        const show = async () => {
          const page = await (await fetch('/' + (location.hash.slice(2) || 'home') + '.md')).text();
          root.innerHTML = `<p>${page}</p><a href="#/guide">a</a> <a href="#/faq">b</a>`;
        };
        onhashchange = show; show();
    """)
    for name in ("home", "guide", "faq"):
        site[f"/{name}.md"] = Reply(f"All about the {name}", mime="text/markdown")
    crawl(site.url(), *AUTO)
    assert {site.url(f"/{name}.md") for name in ("home", "guide", "faq")} <= urls()
    assert "All about the faq" in cli.run("get", "--text", site.url()).stdout


def test_a_redirect_that_sets_a_cookie_is_followed_as_a_browser_would(site):
    site["/"] = shell("fetch('/da' + 'ta').then(r => r.json()).then(t => root.append(t))")
    site["/data"] = lambda hit: data("let in") if "cookie" in hit.headers else redirect("/gate")
    site["/gate"] = redirect("/data", **{"Set-Cookie": "seen=1"})
    crawl(site.url(), *ALWAYS)
    assert "let in" in cli.run("get", "--text", site.url()).stdout


def test_a_page_that_passes_a_limit_or_misses_a_file_is_logged_as_partial(site):
    site["/"] = links("/greedy", "/needy")
    site["/greedy"] = shell("(async () => { for (let n = 0; ; n++) await fetch('/x' + n) })()")
    site["/needy"] = shell("fetch('/bro' + 'ken')")
    site["/broken"] = Reply(status=500)
    said = crawl(site.url(), *ALWAYS, *setting(render_requests=10)).stdout
    assert reasons()[site.url("/greedy")] == "render-limit"
    assert reasons()[site.url("/needy")] == "render-incomplete"
    assert sum(target.startswith("/x") for target in site.targets()) == 10
    assert "render-limit" in said
    assert "/broken" in cli.run("why", site.url("/needy")).stdout


def test_an_endless_stream_of_events_does_not_hold_the_crawl(site):
    site["/"] = shell("new EventSource('/eve' + 'nts').onmessage = e => root.append(e.data)")
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
    site["/events"] = Raw(head, b"data: first news\n\n", 3600)
    summary = json.loads(crawl(site.url(), *ALWAYS, "--json").stdout)
    assert b"data: first news" in all_stored_bytes()
    assert summary["gaps"] is None


def test_an_override_renders_a_seed_a_domain_or_a_pattern(site):
    site.default = lambda hit: fetching("/data") if hit.target.endswith("/") else None
    seeds = [site.url(path, host) for host in ("a.test", "b.test") for path in ("/x/", "/y/")]
    seeds += [site.url("/x/", "c.test"), site.url("/plain/", "c.test")]
    Path("archiver.toml").write_text(f"""
        [collections.mixed]
        seeds = {json.dumps(seeds)}
        delay = 0
        schedule = "0 3 * * *"
        resolve = ["*=127.0.0.1"]
        overrides = [
          {{ seed = "{seeds[0]}", render = "always" }},
          {{ match = 'b\\.test.*/y/', render = "auto" }},
          {{ match = '/plain/', render = "never" }},
          {{ domain = "c.test", render = "always" }},
        ]
    """)
    cli.run("tick")
    assert {row.url for row in captures() if row.rendered} == {seeds[0], seeds[3], seeds[4]}


def test_scrapy_crawl_renders(site):
    app(site, 2)
    arguments = "-a", f"seeds={site.url('/0')}", *setting(render="auto", delay=0)
    project = {"SCRAPY_SETTINGS_MODULE": "archiver.settings"}
    cli.run("crawl", "archive", *arguments, program="scrapy", env=project)
    assert urls() == app_urls(site, 2)


def test_with_no_browser_it_names_the_package_and_begins_nothing(site):
    said = crawl(site.url(), *AUTO, code=2, env={"PATH": str(cli.BIN)}).stderr
    assert "chromium-headless-shell" in said
    assert not site.hits
    assert not Path("archive").exists()
    assert "never" in crawl(site.url(), "--render", "yes", code=2).stderr


def test_pywb_replays_a_rendered_app_from_its_export(site):
    app(site, 4)
    crawl(site.url("/0"), *AUTO, *setting(screenshots=1))
    cli.run("export", "-o", "app.warc.gz")
    cli.run("check", "app.warc.gz", program="warcio")
    run_tool("pywb", "wb-manager", "init", "app")
    run_tool("pywb", "wb-manager", "add", "app", "app.warc.gz")
    site.hits.clear()
    with pywb(".") as port, chromium() as browser:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/app/{site.url('/2')}")
        shown = page.frame_locator("iframe").locator("#root p").text_content()
    assert (shown, site.hits) == ("The story of 2", [])


@pytest.mark.parametrize("mode", [(), AUTO])
def test_what_loads_only_on_use_is_captured_where_pages_are_rendered(site, mode):
    site["/"] = '<script src="/main.js"></script>'
    site["/main.js"] = script('r = {}; r.u=e=>e+"."+{7:"aa"}[e]+".js"')
    site["/7.aa.js"] = script('onkeydown = () => fetch("/index.json")')
    site["/index.json"] = data([])
    crawl(site.url(), *mode)
    lazy = {"/7.aa.js", "/index.json"}
    assert lazy & {*site.targets()} == (lazy if mode else set())
