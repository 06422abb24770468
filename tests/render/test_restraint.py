"""A page stays in its tab, sends no form, and leaves nothing running for the next page."""

import asyncio

import pytest

from archiver.reasons import Reason
from tests.support.rendering import HOME, FakeNetwork, Rig, answer

FORM = "<form action=/send method={method} target={target}><input name=a><button>Go</button></form>"


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("target", ["_self", "_blank", "inner"])
@pytest.mark.parametrize("act", ["forms[0].submit()", "querySelector('button').click()"])
def test_no_form_is_sent(rig, method, target, act):
    form = FORM.format(method=method, target=target)
    page, network = rig.render(
        f"<iframe name=inner></iframe>{form}<script>document.{act}</script>End"
    )
    assert network.paths == ["/"]
    assert page.rendering.text.endswith("End")
    assert page.rendering.links == ()
    assert [(m, url.partition("?")[0], reason) for m, url, reason, _ in network.refusals] == [
        (method, f"{HOME}/send", Reason.RENDER_REFUSED)
    ]


@pytest.mark.parametrize("source", ["src=//other.test/frame", "srcdoc", "src=data"])
def test_no_form_is_sent_from_a_frame(rig, source):
    inner = f"<form action={HOME}/send></form><script>document.forms[0].submit()</script>"
    sources = {"srcdoc": f'srcdoc="{inner}"', "src=data": f'src="data:text/html,{inner}"'}
    _, network = rig.render(
        {"/": f"<iframe {sources.get(source, source)}></iframe>", "/frame": inner}
    )
    assert "/send" not in network.paths
    assert [refusal[1] for refusal in network.refusals] == [f"{HOME}/send"]


def test_nothing_is_clicked_or_typed(rig):
    _, network = rig.render("""<button style="height: 3000px">Delete</button><script>
        for (const name of ['click', 'pointerdown', 'keydown', 'submit', 'scroll', 'mousemove'])
            addEventListener(name, () => fetch(name), {capture: true, once: true})</script>""")
    assert sorted(network.paths) == ["/", "/mousemove", "/scroll"]


@pytest.mark.parametrize(
    "markup",
    [
        "<script>location = '/away'</script>",
        "<script>setTimeout(() => location.replace('/away'), 100)</script>",
        "<meta http-equiv=refresh content='0; url=/away'>",
        "<script>open('/away')</script>",
        "<script>Object.assign(document.createElement('a'), {href: '/away'}).click()</script>",
        "<script>Object.assign(document.createElement('a'), {href: '/away', download: ''}).click()"
        "</script>",
    ],
)
def test_a_place_that_the_page_goes_to_becomes_a_link(rig, markup):
    page, network = rig.render(f"{markup}Stayed")
    assert (page.final_url, page.rendering.text) == (f"{HOME}/", "Stayed")
    assert page.rendering.links == ((f"{HOME}/away", ""),)
    assert network.paths == ["/"]


@pytest.mark.parametrize(
    "script",
    [
        "alert(1); confirm(1); prompt(1); print()",
        "history.back()",
        "close()",
        "location = 'about:blank'",
        "location = 'mailto:a@site.test'",
        "onbeforeunload = (event) => event.preventDefault()",
        "debugger",
        "setTimeout(() => {}, 9000); Map.prototype.get = () => '['.repeat(9000)",
        "setTimeout(() => {}, 9000); Map.prototype.get = () => 'NaN'",
        "Map.prototype.forEach = null; Object.prototype.then = () => {}",
        "JSON = Promise = Array = setTimeout = Element.prototype.querySelectorAll = null",
    ],
)
def test_a_page_is_read_whatever_it_tries(rig, script):
    page, network = rig.render(f"<script>{script}</script>Stayed")
    assert page.rendering.text == "Stayed"
    assert network.paths == ["/"]


@pytest.mark.parametrize("route", ["", "#/route"])
def test_a_page_may_reload_itself_once(rig, route):
    script = "document.write(sessionStorage.n = +(sessionStorage.n ?? 0) + 1); location.reload()"
    page, network = rig.render(f"<script>{script}</script>", f"{HOME}/{route}", site=route)
    assert (page.rendering.text, page.rendering.links, page.routes) == ("2", (), ())
    assert network.paths == ["/", "/"]


def test_a_page_served_as_a_download_is_shown(rig):
    page, _ = rig.render({"/": answer("Shown", Content_Disposition="attachment")})
    assert page.rendering.text == "Shown"


@pytest.mark.parametrize(
    ("script", "asks_at_once"),
    [
        (
            "onpagehide = onunload = document.onvisibilitychange = "
            "() => navigator.sendBeacon('old')",
            False,
        ),
        ("fetchLater('old')", False),
        ("for (let n = 0; n < 30; n++) fetch('old?' + n, {keepalive: true})", True),
        ("new SharedWorker('ticking.js', {extendedLifetime: true})", True),
        ("navigator.serviceWorker.register('ticking.js')", True),
    ],
)
def test_the_next_page_is_not_taken_to_ask_for_what_the_last_one_did(rig, script, asks_at_once):
    files = {
        "/ticking.js": "setInterval(() => fetch('old'), 50)",
        "/old": lambda _: asyncio.Future(),
    }
    limit = {"seconds": 1, "clock_starts_at": "/old"} if asks_at_once else {}
    rig.render({"/": f"<script>{script}</script>", **files}, **limit)
    _, network = rig.render("<script>setTimeout(() => {}, 300)</script>")
    assert network.paths == ["/"]


@pytest.mark.parametrize("target", ["_self", "_blank"])
def test_no_form_is_sent_by_a_page_that_hides_it_from_our_script(rig, target):
    page, network = rig.render(f"""{FORM.format(method="GET", target=target)}<script>
        document.forms[0].onsubmit = (event) => event.stopPropagation();
        document.forms[0].requestSubmit()</script>""")
    assert (network.paths, page.rendering.links) == (["/"], ())
    assert [refusal[1] for refusal in network.refusals] == [f"{HOME}/send"]


def test_pages_that_follow_each_other_at_once_are_kept_apart():
    show = "<body><script>document.write(location.href, name); name = 'left'</script>"
    ticking = f"{show}<script>setInterval(() => fetch('old'), 40)</script>"
    paths = ["/a", "/b", "/b", "/b#/c", "/ticking", "/d", "/gone", "/e"]
    files = dict.fromkeys(paths, show) | {"/ticking": ticking, "/gone": answer("", 204)}
    networks = [FakeNetwork(files) for _ in paths]
    with Rig(tabs=1) as rig:
        pages = [rig.begin(n, HOME + path) for n, path in zip(networks, paths, strict=True)]
        for page, network, path in zip(pages, networks, paths, strict=True):
            if path == "/gone":
                assert "could not open" in str(page.exception())
            else:
                assert page.result().rendering.text == HOME + path
            assert network.paths[0] == path.partition("#")[0]
            assert len(network.paths) == 1 or path == "/ticking"


def test_a_service_worker_does_not_answer_for_the_next_page(rig):
    worker = """oninstall = (event) => event.waitUntil(fetch('kept'));
        onfetch = (event) => event.respondWith(new Response('From the worker'))"""
    html = "<script>navigator.serviceWorker.register('worker.js')</script>"
    _, network = rig.render({"/": html, "/worker.js": worker})
    assert network.paths == ["/", "/worker.js", "/kept"]
    assert rig.render("From the site")[0].rendering.text == "From the site"
