"""Whatever a page loads goes through the network that it was given."""

import asyncio
import gzip

import pytest

from archiver.reasons import Reason
from archiver.render.renderer import RenderError
from tests.support.rendering import HOME, Rig, answer


def test_a_page_that_a_script_builds_gives_its_title_text_and_links(rig):
    page, network = rig.render(
        {
            "/": "<body><script src=app.js></script>",
            "/app.js": """fetch('data.json').then(r => r.json()).then(data => {
                document.title = data.title;
                document.body.innerHTML = `<p>${data.text}</p><a href="next#/part">On</a>`})""",
            "/data.json": '{"title": "Größe", "text": "Built late"}',
        }
    )
    assert page.rendering.title == "Größe"
    assert page.rendering.text == "Built late\n\nOn"
    assert page.rendering.links == ((f"{HOME}/next#/part", "On"),)
    assert (page.final_url, page.routes, page.cut) == (f"{HOME}/", (), None)
    assert network.paths == ["/", "/app.js", "/data.json"]
    assert network.refusals == []


def test_every_kind_of_request_is_passed_on(rig):
    files = {
        "/": """<link rel=stylesheet href=style.css><p>Text</p><img src=//cdn.test/a.png>
            <iframe src="frame"></iframe><iframe src=//other.test/far></iframe>
            <video src=film.webm></video><audio src=sound.ogg></audio>
            <script type=module src=main.js></script><script>
            const xhr = new XMLHttpRequest(); xhr.open('PUT', 'xhr'); xhr.send('put');
            fetch('post', {method: 'POST', body: '{"a": 1}'});
            new Worker('worker.js'); new SharedWorker('shared.js');
            navigator.sendBeacon('beacon', 'b')</script>""",
        "/style.css": "@font-face {font-family: F; src: url(f.woff2)} p {font-family: F}",
        "/main.js": "import './static.js'; import('./dynamic.js')",
        "/static.js": "",
        "/worker.js": "importScripts('imported.js'); fetch('from-worker')",
        "/imported.js": "",
        "/shared.js": "fetch('from-shared')",
        "/far": "<script>fetch('from-frame')</script>Framed",
    }
    page, network = rig.render(files)
    more = "/a.png /frame /film.webm /sound.ogg /xhr /post /beacon /f.woff2 /dynamic.js"
    more += " /from-worker /from-shared /from-frame"
    assert set(network.paths) == {*files, *more.split()}
    bodies = {request.method: request.body for request in network.requests if request.body != b"b"}
    assert bodies == {"GET": b"", "PUT": b"put", "POST": b'{"a": 1}'}
    assert "Framed" in page.rendering.text
    assert not any(request.header("range") for request in network.requests)
    assert not any(request.header("proxy-authorization") for request in network.requests)


def test_redirects_and_coded_bodies_are_left_to_the_browser(rig):
    files = {
        "/": answer("", 302, Location="http://www.site.test/moved"),
        "/moved": answer(gzip.compress(b"Arrived"), Content_Encoding="gzip"),
    }
    page, _ = rig.render(files)
    assert (page.final_url, page.rendering.text) == ("http://www.site.test/moved", "Arrived")


def test_a_failed_post_is_not_sent_again(rig):
    script = "fetch('post', {method: 'POST'}).catch(() => document.body.append('Failed'))"
    page, network = rig.render({"/": f"<body><script>{script}</script>", "/post": None})
    assert page.rendering.text == "Failed"
    assert network.paths == ["/", "/post"]


def test_a_page_that_cannot_be_had_is_an_error(rig):
    with pytest.raises(RenderError, match="could not open") as caught:
        rig.render({"/": None})
    assert not caught.value.innocent


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_a_websocket_is_refused_with_a_reason(rig, scheme):
    script = f"new WebSocket('{scheme}://live.test/live')"
    _, network = rig.render(f"<script>{script}</script>", "http://site.test/")
    url = f"{scheme.replace('ws', 'http')}://live.test/live"
    assert network.refusals == [("GET", url, Reason.RENDER_REFUSED, "a WebSocket")]


def test_the_routes_of_one_document_are_rendered_each_anew(rig):
    html = "<body><script>document.body.append('At ' + location.hash)</script>"
    for route in ("#/one", "#/two", ""):
        page, network = rig.render(html, f"{HOME}/{route}")
        assert page.rendering.text == f"At {route}".strip()
        assert (page.final_url, page.routes) == (f"{HOME}/{route}", ())
        assert [request.url for request in network.requests] == [f"{HOME}/"]


def test_history_routes_are_reported(rig):
    page, _ = rig.render("<script>history.pushState(0, '', '/a'); location.hash = '/b'</script>")
    assert page.routes == (f"{HOME}/a", f"{HOME}/a#/b")


def test_a_slow_answer_is_waited_for(rig):
    async def slowly(_):
        await asyncio.sleep(4)
        return "document.body.append('Slow')"

    script = "document.body.append(Object.assign(document.createElement('script'), {src: 's.js'}))"
    page, _ = rig.render({"/": f"<body><script>{script}</script>", "/s.js": slowly})
    assert page.rendering.text == "Slow"


def test_the_user_agent_is_ours_in_requests_and_in_scripts():
    with Rig(user_agent="Ours/1.0 (+https://us.test)") as rig:
        page, network = rig.render("<script>document.write(navigator.userAgent)</script>")
    assert page.rendering.text == network.requests[0].header("user-agent")
    assert page.rendering.text == "Ours/1.0 (+https://us.test)"
