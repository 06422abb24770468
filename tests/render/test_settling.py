"""A page is loaded until it is quiet, scrolled to its end, and kept to its limits."""

import asyncio
import itertools
import json

import pytest

from archiver.reasons import Reason
from tests.support.rendering import HOME, FakeNetwork, answer

LATE = "() => fetch('late')"
TALL = "<div style='height: 4000px'></div>"


@pytest.mark.parametrize(
    "script",
    [
        f"setTimeout({LATE}, 900)",
        f"setTimeout(() => fetch('a').then(() => setTimeout({LATE}, 400)), 400)",
        "setTimeout(\"fetch('late')\", 300)",
        f"let n = 0; (function f() {{ requestAnimationFrame(n++ < 8 ? f : {LATE}) }})()",
        f"requestIdleCallback({LATE})",
        f"onload = {LATE}",
        "let n = 0; addEventListener('mousemove', (e) => e.isTrusted && n++ && fetch('late'))",
        f"indexedDB.open('data').onsuccess = {LATE}",
        f"scheduler.postTask({LATE}, {{delay: 400}})",
        f"WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])).then({LATE})",
        "setTimeout(() => { for (const t = Date.now(); Date.now() < t + 700; ); fetch('late') })",
        f"new Worker('worker.js').onmessage = {LATE}",
        f"document.body.animate({{opacity: [0, 1]}}, 700).onfinish = {LATE}",
        f"onload = () => {{ document.open(); document.close(); setTimeout({LATE}, 400) }}",
    ],
)
def test_what_a_script_does_later_is_waited_for(rig, script):
    worker = "setTimeout(() => postMessage(1), 600)"
    page, network = rig.render({"/": f"<body><script>{script}</script>", "/worker.js": worker})
    assert "/late" in network.paths
    assert page.cut is None


@pytest.mark.parametrize(
    "script",
    [
        f"requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame({LATE})))",
        f"new IntersectionObserver({LATE}).observe(document.body)",
    ],
)
def test_a_browser_that_is_slow_to_draw_is_waited_for(rig, script):
    def once_stalled(_):
        drawing.suspend()
        rig.loop.call_later(0.7, drawing.resume)
        return f"setTimeout(() => {{ {script} }}, 100)"

    rig.render("This starts the browser.")
    (drawing,) = rig.processes("gpu-process")
    try:
        _, network = rig.render({"/": "<body><script src=a.js></script>", "/a.js": once_stalled})
    finally:
        drawing.resume()
    assert "/late" in network.paths


def test_a_page_that_never_rests_still_ends_before_its_limit(rig):
    page, network = rig.render("""<body><p id=clock></p><script>
        setInterval(() => clock.textContent = Date.now(), 50);
        setInterval(() => fetch('poll?_=' + Date.now()), 300);
        (function draw() { requestAnimationFrame(draw) })();
        new EventSource('events')</script>""")
    assert page.cut is None
    assert "/poll" in network.paths


def test_a_request_that_is_never_answered_is_given_up_with_a_reason(rig):
    files = {"/": "Text<script>fetch('wait')</script>", "/wait": lambda _: asyncio.Future()}
    page, network = rig.render(files, seconds=4, clock_starts_at="/wait")
    assert page.rendering.text == "Text"
    assert [refusal[1:3] for refusal in network.refusals] == [(f"{HOME}/wait", Reason.RENDER_LIMIT)]


LAZY = {
    "attribute": "for (const i of document.images) { i.loading = 'lazy'; i.src = i.id }",
    "observer": """for (const i of document.images) new IntersectionObserver(
        ([seen]) => seen.isIntersecting && (i.src = i.id)).observe(i)""",
    "listener": "addEventListener('scroll', show, true)",
    "debounced": """let t; addEventListener('scroll',
        () => { clearTimeout(t); t = setTimeout(show, 100) }, true)""",
    "polling": "setInterval(show, 100)",
    "drawing": "(function draw() { show(); requestAnimationFrame(draw) })()",
}


@pytest.mark.parametrize(
    ("way", "box"), [*((way, "") for way in LAZY), ("observer", "height: 500px; overflow: auto")]
)
def test_lazy_images_load_all_the_way_down(rig, way, box):
    images = "".join(f"{TALL}<img id={n}.png width=50 height=50>" for n in range(3))
    _, network = rig.render(f"""<!doctype html><div style="{box}">{images}{TALL}</div><script>
        const show = () => {{ for (const i of document.images) {{
            const {{top}} = i.getBoundingClientRect();
            if (top > -50 && top < innerHeight && !i.src) i.src = i.id }} }};
        {LAZY[way]}</script>""")
    assert sorted(network.paths) == ["/", "/0.png", "/1.png", "/2.png"]


def endless_list(pages, *, drops_rows=False):
    def rows(request):
        number = int(request.url.partition("=")[2])
        return json.dumps([f"{number}-{row}" for row in range(10) if number < pages])

    html = f"""<!doctype html><div id=list></div><p id=end>End</p><script>let n = 0;
        new IntersectionObserver(async ([seen]) => {{
            if (!seen.isIntersecting) return;
            const rows = await (await fetch('rows?page=' + n++)).json();
            if ({json.dumps(drops_rows)} && rows.length)
                for (const row of list.children) row.replaceChildren();
            for (const row of rows) list.insertAdjacentHTML('beforeend',
                `<div style="height: 150px"><a href="item/${{row}}">Row ${{row}}</a></div>`);
        }}).observe(end)</script>"""
    return {"/": html, "/rows": rows}


@pytest.mark.parametrize("drops_rows", [False, True])
def test_a_list_is_scrolled_to_its_end(rig, drops_rows):
    page, _ = rig.render(endless_list(12, drops_rows=drops_rows))
    wanted = {f"{HOME}/item/{number}-{row}" for number in range(12) for row in range(10)}
    assert {url for url, _ in page.rendering.links} == wanted
    assert page.cut is None


def test_a_list_with_no_end_stops_at_the_limit_of_requests(rig):
    page, network = rig.render(endless_list(10**9), requests=4)
    assert page.cut == "The page made more than 4 requests."
    assert len(network.requests) == 1 + 4
    assert "Row 3-9" in page.rendering.text
    assert network.refusals == [("GET", f"{HOME}/rows?page=4", Reason.RENDER_LIMIT, page.cut)]


def test_loading_stops_at_the_limit_of_bytes(rig):
    script = "for (let n = 0; ; n++) await (await fetch('part?' + n)).text()"
    files = {"/": f"<script type=module>{script}</script>", "/part": "x" * 1000}
    page, network = rig.render(files, bytes=2500)
    assert page.cut == "The page loaded more than 2,500 bytes."
    assert network.paths.count("/part") == 3


def test_a_page_that_runs_out_of_time_keeps_what_it_showed(rig):
    files = {"/": "So far<script src=stuck.js></script>", "/stuck.js": lambda _: asyncio.Future()}
    page, network = rig.render(files, seconds=2, clock_starts_at="/stuck.js")
    assert page.cut == "The page was still loading after 2 seconds."
    assert page.rendering.text == "So far"
    assert network.refusals == [("GET", f"{HOME}/stuck.js", Reason.RENDER_LIMIT, page.cut)]


def test_a_wait_for_politeness_trips_neither_our_limit_nor_the_pages_own(rig):
    async def politely(_):
        network.is_waiting = True
        await asyncio.sleep(5)
        network.is_waiting = False
        return "data"

    html = """<body><script>const say = (word) => document.body.append(word + ' ');
        const timer = setTimeout(() => say('late'), 2500);
        fetch('a').then(() => { clearTimeout(timer); say('timer') });
        fetch('b', {signal: AbortSignal.timeout(2500)}).then(() => say('signal'));
        const xhr = new XMLHttpRequest(); xhr.open('GET', 'c'); xhr.timeout = 2500;
        xhr.onload = () => say('xhr' + xhr.timeout); xhr.send();
        const began = new Date();
        fetch('d').then(() => Math.max(Date.now(), new Date()) - began < 2500 && say('date'));
        setTimeout(() => { for (const t = Date.now(); Date.now() < t + 50; ); }, 240)</script>"""
    network = FakeNetwork({"/": html} | dict.fromkeys(["/a", "/b", "/c", "/d"], politely))
    page = rig.begin(network, seconds=4).result()
    assert sorted(page.rendering.text.split()) == ["date", "signal", "timer", "xhr2500"]
    assert page.cut is None


def test_a_cursor_that_is_a_time_is_not_taken_for_a_poll(rig):
    times = itertools.count(1_700_000_000, -60)
    script = """let before = 1800000000;
        for (let n = 0; n < 30; n++) before = await (await fetch('feed?before=' + before)).text();
        document.body.append('Whole')"""
    files = {"/feed": lambda _: answer(str(next(times)), mime="text/plain")}
    page, _ = rig.render({"/": f"<body><script type=module>{script}</script>", **files})
    assert page.rendering.text == "Whole"
