"""When a page's request shares another's answer, and what a page does while it cannot have one."""

import json
from pathlib import Path

import pytest

from tests.support import cli
from tests.support.apps import ALWAYS, AUTO, data, fetching, script, shell
from tests.support.crawls import (
    ANY_HOST,
    captures,
    crawl,
    links,
    reasons,
    setting,
    start_crawl,
    text,
    urls,
)
from tests.support.site import Reply, Until

AS_DATA = "{headers: {Accept: 'application/json'}}"


def page_or_data(html, **headers):
    def answer(hit):
        wants_data = "json" in hit.headers["accept"]
        return data("data", **headers) if wants_data else Reply(html, headers=headers)

    return answer


def rendered():
    return {row.url for row in captures() if row.rendered}


def test_two_pages_that_ask_for_each_other_do_not_wait_for_ever(site):
    one, other = site.url("/", "one.test"), site.url("/", "other.test")
    site["one.test", "/"] = shell(f"fetch('{other}').catch(() => 0)")
    site["other.test", "/"] = shell(f"fetch('{one}').catch(() => 0)")
    crawl(one, other, *ALWAYS, *ANY_HOST)
    assert rendered() == {one, other}


def test_a_frame_of_another_site_cannot_use_its_pages_credentials(site):
    home, frame = site.url("/", "home.test"), site.url("/frame", "ads.test")
    own = "fetch('/mine', {method: 'POST', body: 'x'})"
    page = f'<iframe src="{frame}"></iframe><script>{own}</script>'
    site["/"] = Reply(page, headers={"Access-Control-Allow-Origin": "*"})
    site["/frame"] = shell(f"""
        for (const path of ['', 'secret'])
          fetch('{home}' + path).then(r => r.text()).then(() => fetch('/leak?' + path), () => 0);
        fetch('{home}action', {{method: 'POST', body: 'x'}});
    """)
    site["/secret"] = site["/action"] = site["/mine"] = data("hidden")
    Path("archiver.toml").write_text(f"""
        [collections.members]
        seeds = ["{home}"]
        credentials = [{{ origin = "{home}", headers = {{ X-Key = "hunter2" }} }}]
    """)
    crawl("--collection", "members", *ALWAYS, *ANY_HOST)
    keys = {hit.target: hit.headers.get("x-key") for hit in site.hits}
    assert (keys["/mine"], keys["/action"]) == ("hunter2", None)
    assert "/secret" in keys
    assert not any(target.startswith("/leak") for target in keys)


def test_a_url_whose_answer_depends_on_a_scripts_headers(site):
    site["/"] = links("/list", "/token", "/parts", "/self")
    site["/list"] = shell(f"""
        for (const path of ['/item', '/thing']) fetch(path, {AS_DATA}).then(() =>
          root.append(Object.assign(document.createElement('a'), {{href: path}})));
    """)
    site["/item"] = page_or_data("<p>The item", Vary="Accept")
    site["/thing"] = page_or_data("<p>The thing")
    site["/token"] = shell("""(async () => {
        for (const headers of [{}, {}, {Authorization: 'Bearer guest'}])
          root.append(await (await fetch('/api', {headers})).text());
    })()""")
    site["/api"] = lambda hit: text("in") if "authorization" in hit.headers else text("out ", 401)
    site["/parts"] = shell("""(async () => {
        for (const n of [1, 2]) {
          root.append(await (await fetch('/part', {headers: {'X-Part': n}})).text());
          await fetch('/same', {headers: {'X-Trace': n}});
        }
    })()""")
    site["/part"] = lambda hit: text(hit.headers["x-part"], Vary="X-Part")
    site["/same"] = text("the same")
    site["/self"] = page_or_data(shell(f"fetch('/self', {AS_DATA})"), Vary="Accept")
    crawl(site.url(), *ALWAYS)

    assert cli.get(site.url("/item")) == b"<p>The item"
    assert cli.get(site.url("/thing")) == b"<p>The thing"
    assert "out out in" in cli.run("get", "--text", site.url("/token")).stdout
    assert "12" in cli.run("get", "--text", site.url("/parts")).stdout
    assert [site.targets().count(path) for path in ("/api", "/same", "/self")] == [2, 1, 1]
    assert reasons() == {site.url("/self"): "render-refused"}


@pytest.mark.parametrize("host", ["app.test", "cdn.test"])
def test_a_shell_whose_code_came_too_late_is_a_gap_that_a_patch_mends(site, host):
    pages = [f"/{n}" for n in range(12)]  # more than `auto` takes as a sample
    site["/"] = links(*pages)
    for page in pages:
        site[page] = f'<div id="root"></div><script src="{site.url("/app.js", host)}"></script>'
    code = script("root.innerHTML = '<a href=/beh' + 'ind>on</a>'")
    site["/app.js"] = [*[Reply(status=500)] * 4, code]  # it comes at the last try
    said = crawl(site.url("/", "app.test"), *AUTO, *ANY_HOST, "--json", code=None).stdout
    assert json.loads(said)["gaps"]["urls"] == len(pages)
    if host == "app.test":
        cli.run("patch")
        assert site.url("/behind", host) in urls()


def test_pages_that_wait_for_a_tab_do_not_outlast_the_crawls_time(site):
    pages = [f"/{n}" for n in range(12)]
    site["/"] = links(*pages)
    for page in pages:
        site[page] = shell("setTimeout(() => root.append('late'), 2000)")
    said = crawl(site.url(), *ALWAYS, "--max-time", "6s", *setting(render_tabs=1), "--json").stdout
    assert len(rendered()) <= 6
    wanted = {site.url(page) for page in ["/", *pages]}
    assert reasons() == dict.fromkeys(wanted - rendered(), "max-time")
    assert json.loads(said)["outcome"] == "max-time"

    for page in pages:
        site[page] = shell("root.append('soon')")
    cli.run("patch", "--reason", "max-time", "-s", "max_time=1h")
    assert rendered() == wanted


def test_a_page_that_waits_for_a_paused_domain_leaves_its_tab_to_others(site):
    def here(path, host):
        return site.url(path, f"{host}.test")

    site["/needy"] = '<script src="/go"></script>' + shell(f"""(async () => {{
        root.append(await (await fetch('{here("/data", "paused")}')).text());
    }})()""")
    site["/data"], site["/free"] = data("worth the wait"), fetching("/proof")
    site["/go"] = Reply(mime=None, delay=Until(Path("paused").exists))
    tabs = setting(render_tabs=1, render_time=100)
    worker = start_crawl(here("/needy", "one"), *ALWAYS, *ANY_HOST, *tabs)
    try:
        cli.wait_for(lambda: "/go" in site.targets())
        cli.run("pause", "--domain", "paused.test")
        cli.run("steer", "--add-seed", here("/free", "other"))
        cli.wait_for(lambda: "/free" in site.targets())  # so the worker knows of the pause
        Path("paused").touch()
        cli.wait_for(lambda: "/proof" in site.targets())
        assert "/data" not in site.targets()
        cli.run("resume")
        cli.finish(worker)
    finally:
        worker.kill()
    assert "worth the wait" in cli.run("get", "--text", here("/needy", "one")).stdout


def test_another_site_cannot_run_a_script_that_was_fetched_with_credentials(site):
    home, other = site.url("/", "home.test"), site.url("/", "other.test")
    site["home.test", "/"] = '<script src="/own.js"></script>'
    site["other.test", "/"] = f'<script src="{home}user.js"></script>'
    site["/own.js"] = script("fetch('/ran?' + 1)")
    site["/user.js"] = script("fetch('/leak?' + 'hidden')")
    Path("archiver.toml").write_text(f"""
        [collections.members]
        seeds = ["{home}", "{other}"]
        credentials = [{{ origin = "{home}", headers = {{ X-Key = "hunter2" }} }}]
    """)
    crawl("--collection", "members", *ALWAYS, *ANY_HOST)
    assert "/ran?1" in site.targets()
    assert "/leak?hidden" not in site.targets()
    assert reasons() == {other: "render-refused"}
