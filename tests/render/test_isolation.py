"""A page reaches nothing but its own proxy: no socket, no name server, no file, no other site."""

import asyncio
import os
import re
import shlex
import socket
import tempfile
from pathlib import Path

import pytest

from archiver.errors import UsageError
from archiver.render.programs import find_browser
from tests.support.rendering import HOME, FakeNetwork, Rig, answer

WAYS_OUT = """<link rel=dns-prefetch href=//a.test><link rel=preconnect href=//b.test>
    <link rel=preconnect href=http://TCP><link rel=prefetch href=http://TCP/prefetch>
    <script type=speculationrules>{"prefetch": [{"urls": ["http://TCP/rule"]}],
        "prerender": [{"urls": ["http://TCP/prerender"]}]}</script>
    <img src=http://TCP/image><iframe src=http://TCP/frame></iframe><body><script type=module>
    setTimeout(() => {}, 2500); fetch('held');
    fetch('http://TCP/fetch'); fetch('http://c.test/named'); new EventSource('http://TCP/events');
    navigator.sendBeacon('http://TCP/beacon'); new WebSocket('ws://TCP/socket');
    new Worker(URL.createObjectURL(new Blob(["fetch('http://TCP/worker')"])));
    new WebTransport('https://UDP/').ready.catch(() => {});
    const urls = ['stun:UDP', 'turn:UDP', 'turn:TCP?transport=tcp', 'stun:d.test'];
    const one = new RTCPeerConnection({iceServers: [{urls, username: 'u', credential: 'p'}]});
    const two = new RTCPeerConnection();
    one.createDataChannel('data');
    await one.setLocalDescription(); await two.setRemoteDescription(one.localDescription);
    await two.setLocalDescription(); await one.setRemoteDescription(two.localDescription);
    const places = ['udp 1 UDP typ host', 'tcp 1 TCP typ host tcptype passive'];
    for (const place of [...places, 'udp 1 e.test:5000 typ host'])
        await one.addIceCandidate(
            {candidate: 'candidate:1 1 ' + place.replace(':', ' '), sdpMid: '0'});
    document.body.append('Tried'); fetch('tried')</script>"""


@pytest.fixture
def open_folder():
    """A folder that the browser's user can write to."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def script(folder, text):
    path = folder / "browser"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("headed", [False, True], ids=["headless-shell", "full"])
def test_the_browser_talks_to_its_proxy_alone(open_folder, headed):
    wanted = {"/image", "/fetch", "/named", "/worker", "/prefetch", "/tried"}

    async def held(_):
        """Keeps the page open, since nothing else waits for WebRTC."""
        while not wanted <= set(network.paths):
            await asyncio.sleep(0.05)
        return ""

    trace = open_folder / "trace"
    strace = f"strace -f --seccomp-bpf -yy -e trace=connect,sendto,sendmsg,sendmmsg -o {trace}"
    program = script(open_folder, f'exec {strace} {shlex.quote(find_browser(headed=headed))} "$@"')
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        Rig(program) as rig,
    ):
        udp.bind(("127.0.0.1", 0))
        ours = {"TCP": tcp.getsockname()[1], "UDP": udp.getsockname()[1]}
        html = re.sub(r"\b(TCP|UDP)\b", lambda kind: f"127.0.0.1:{ours[kind[0]]}", WAYS_OUT)
        network = FakeNetwork({"/": html, "/held": held})
        page = rig.begin(network, "http://localhost/").result()
        proxies = rig.proxy_ports()
    assert "Tried" in page.rendering.text
    assert wanted <= set(network.paths)
    calls = trace.read_text()
    # Connecting a UDP socket sends nothing. Chromium does it to learn which routes there are.
    assert re.findall(r"send\w+\(\d+<UDP.*", calls) == []
    connected = set(re.findall(r"connect\(\d+<TCP.*?htons\((\d+)\).*?\"(.*?)\"", calls))
    assert len(connected) == 1
    assert connected <= {(str(port), "127.0.0.1") for port in proxies}


def test_a_page_cannot_read_a_local_file(rig, open_folder):
    for name, text in [("secret.js", "document.title = 'Secret'"), ("secret.html", "Secret")]:
        (open_folder / name).write_text(text)
    url = f"{open_folder.as_uri()}/secret"
    html = f"""<iframe src={url}.html></iframe><iframe src=moved></iframe>
        <object data={url}.html></object>
        <script src={url}.js></script><script src=moved.js></script>
        <script>fetch('{url}.html').then(r => r.text(), () => 'Refused')
        .then(text => {{ document.body.append(text); location = '{url}.html' }})</script>"""
    moved = {
        "/moved": answer("", 302, Location=f"{url}.html"),
        "/moved.js": answer("", 302, Location=f"{url}.js"),
    }
    page, _ = rig.render({"/": html, **moved})
    assert (page.rendering.title, page.rendering.text) == ("", "Refused")


def test_cookies_and_storage_are_kept_for_one_site_alone(rig):
    def seen_from(site):
        files = {
            "/": "<iframe src=https://site.test/inner></iframe>",
            "/inner": "<script>document.write(document.cookie, ' ', localStorage.b ?? '')</script>",
        }
        page, network = rig.render(files, site=site)
        return page.rendering.text, network.requests[-1].header("cookie")

    setting = answer("<script>localStorage.b = 2</script>", Set_Cookie="a=1; SameSite=None; Secure")
    rig.render({"/": setting}, site="first")
    assert seen_from("second") == ("", None)
    assert seen_from("first") == ("a=1 2", "a=1")


def test_a_page_cannot_use_the_proxy_of_another(rig):
    reached, release = asyncio.Event(), asyncio.Event()

    async def held(_):
        reached.set()
        await release.wait()
        return ""

    other = FakeNetwork({"/": "<script src=held.js></script>", "/held.js": held})
    loading = rig.begin(other, site="other.test")
    rig.submit(reached.wait()).result()
    rig.render("This opens the tab that the next page uses.")
    ports = rig.proxy_ports()
    urls = [f"http://127.0.0.1:{port}/borrowed" for port in ports]
    _, network = rig.render(
        f"<script>{urls}.forEach(url => fetch(url))</script>", "http://site.test/"
    )
    for port in ports:  # nor can another program
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(f"GET {HOME}/borrowed HTTP/1.1\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 407 ")
    rig.loop.call_soon_threadsafe(release.set)
    loading.result()
    assert network.paths.count("/borrowed") == len(ports) > 1
    assert other.paths == ["/", "/held.js"]


def test_a_site_that_asks_for_a_password_is_not_given_the_proxys(rig):
    files = {
        "/": "<body><img src=in><img src=through>Text",
        "/in": answer("", 401, WWW_Authenticate='Basic realm="archiver"'),
        "/through": answer("", 407, Proxy_Authenticate='Basic realm="archiver"'),
    }
    page, network = rig.render(files)
    assert page.rendering.text == "Text"
    assert sorted(network.paths) == ["/", "/in", "/through"]
    assert not any("authorization" in n.lower() for r in network.requests for n, _ in r.headers)


def is_confined(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    namespaces = re.search(r"NSpid:(.*)", status)[1].split()
    return len(namespaces) > 1 and "Seccomp:\t2" in status


@pytest.mark.parametrize("sandbox", [True, False])
def test_the_sandbox_is_on_unless_it_is_turned_off(monkeypatch, sandbox):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    with Rig(sandbox=sandbox) as rig:
        rig.render("Text")
        assert {is_confined(process) for process in rig.processes("renderer")} == {sandbox}
        assert 0 not in {uid for process in rig.processes() for uid in process.uids()}
        assert "dummy" not in rig.processes()[0].environ().values()


def test_a_sandbox_that_cannot_start_is_an_error_that_names_the_setting(open_folder):
    flags = "--disable-namespace-sandbox --disable-setuid-sandbox"
    program = script(open_folder, f'exec {shlex.quote(find_browser())} {flags} "$@"')
    with Rig(program) as rig, pytest.raises(UsageError, match="render_sandbox"):
        rig.render("Text")
    with Rig(program, sandbox=False) as rig:
        assert rig.render("Text")[0].rendering.text == "Text"


def test_a_program_that_is_no_browser_is_an_error_that_quotes_it(open_folder):
    program = script(open_folder, "echo 'libnss3.so is missing'; exit 1")
    with Rig(program) as rig, pytest.raises(UsageError, match=r"libnss3\.so is missing"):
        rig.render("Text")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the browser as another user")
def test_root_does_not_give_up_the_sandbox_for_a_program_that_only_it_can_run(tmp_path):
    tmp_path.chmod(0o700)
    with Rig(script(tmp_path, "")) as rig, pytest.raises(UsageError, match="user nobody"):
        rig.render("Text")
