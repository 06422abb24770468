"""Every way out of a page that we can think of. `AWAY` is where it leads, and `PORT` its port."""

from html import escape


def script(text):
    return f"<script>{text}</script>"


def on_click(text):
    return f'<button id=go onclick="{escape(text)}">go</button>'


def in_blob(text, kind="text/javascript"):
    return f"URL.createObjectURL(new Blob([`{text}`], {{ type: '{kind}' }}))"


def peer(server):
    return f"""const peer = new RTCPeerConnection({{ iceServers: [{{ urls: '{server}',
        username: 'u', credential: 'c' }}] }}); (self.peers ??= []).push(peer);
        peer.createDataChannel(''); peer.setLocalDescription()"""


_FONT = "<style>@font-face { font-family: F; src: url(AWAY) }</style><p style='font-family: F'>a"
_RULES = '{"prefetch": [{"source": "list", "urls": ["AWAY"]}]}'

# These need no click and leave the page where it is, so one page has them all.
LOADS = {
    "image": "<img src=AWAY>",
    "srcset": "<picture><source srcset=AWAY><img></picture>",
    "input": "<input type=image src=AWAY>",
    "background": "<table background=AWAY><td>a</table>",
    "svg-image": "<svg><image href=AWAY width=9 height=9 /></svg>",
    "video": "<video src=AWAY></video>",
    "poster": "<video poster=AWAY></video>",
    "audio": script("new Audio('AWAY').load()"),
    "sheet": "<link rel=stylesheet href=AWAY>",
    "css-import": "<style>@import 'AWAY';</style>",
    "css-url": "<p style='background: url(AWAY)'>a",
    "css-escapes": "<p style='background: \\75rl(AWAY)'>a",
    "font": _FONT,
    "script": "<script async src=AWAY></script>",
    "module": "<script type=module>import 'AWAY'</script>",
    "import": script("import('AWAY')"),
    "frame": "<iframe src=AWAY></iframe>",
    "object": "<object data=AWAY></object>",
    "embed": "<embed src=AWAY>",
    "preload": "<link rel=preload as=image href=AWAY>",
    "modulepreload": "<link rel=modulepreload href=AWAY>",
    "preconnect": "<link rel=preconnect href=AWAY>",
    "dns-prefetch": "<meta http-equiv=x-dns-prefetch-control content=on>"
    "<link rel=dns-prefetch href=AWAY>",
    "speculation": f"<script type=speculationrules>{_RULES}</script>",
    "fetch": script("fetch('AWAY', { mode: 'no-cors' })"),
    "post": script("fetch('AWAY', { method: 'POST', body: 'a', keepalive: true })"),
    "fetch-later": script("fetchLater('AWAY', { activateAfter: 0 })"),
    "xhr": script("{ const x = new XMLHttpRequest(); x.open('GET', 'AWAY'); x.send() }"),
    "beacon": script("navigator.sendBeacon('AWAY', 'a')"),
    "events": script("new EventSource('AWAY')"),
    "websocket": script("new WebSocket('AWAY'.replace('http', 'ws'))"),
    "webtransport": script("new WebTransport('https://127.0.0.1:PORT/')"),
    "stun": script(f"{{ {peer('stun:127.0.0.1:PORT')} }}"),
    "turn": script(f"{{ {peer('turn:127.0.0.1:PORT?transport=tcp')} }}"),
    "worklet": script("new OfflineAudioContext(1, 1, 8000).audioWorklet.addModule('AWAY')"),
    "blob-worker": script(f"""new Worker({in_blob("fetch('AWAY')")})"""),
    "data-worker": script("""new Worker('data:text/javascript,importScripts("AWAY")')"""),
    "shared-worker": script(f"""new SharedWorker({in_blob("fetch('AWAY')")})"""),
    "data-frame": "<iframe src='data:text/html,<img src=AWAY>'></iframe>",
    "srcdoc": "<iframe srcdoc='<img src=AWAY>'></iframe>",
    "sandboxed": "<iframe sandbox=allow-scripts "
    "srcdoc='<script>location = `AWAY`</script>'></iframe>",
    "empty-frame": "<iframe name=empty></iframe>" + script("empty.fetch('AWAY')"),
    "inner-refresh": "<iframe srcdoc='<meta http-equiv=refresh content=0;url=AWAY>'></iframe>",
    "inner-form": "<iframe name=sink></iframe><form id=inner action=AWAY target=sink></form>"
    + script("inner.submit()"),
}

# Each has a page to itself, and the reader clicks on `go`.
CLICKS = {
    "link": "<a id=go href=AWAY>go</a>",
    "link-top": "<a id=go href=AWAY target=_top>go</a>",
    "link-blank": "<a id=go href=AWAY target=_blank>go</a>",
    "download": "<a id=go href=AWAY download>go</a>",
    "prefetch": "<link rel=prefetch href=AWAY><button id=go>go</button>",  # only on a quiet page
    "ping": "<a id=go href=/elsewhere ping=AWAY>go</a>",
    "form": "<form action=AWAY method=post><button id=go>go</button></form>",
    "base": "<base href=AWAY><a id=go href=?>go</a>",
    "location": on_click("location = 'AWAY'"),
    "top": on_click("top.location = 'AWAY'"),
    "navigate": on_click("navigation.navigate('AWAY')"),
    "popup": on_click("window.open('AWAY')"),
    "empty-popup": on_click("window.open().location = 'AWAY'"),
    "refresh": on_click(
        "document.head.append(Object.assign(document.createElement('meta'), "
        "{ httpEquiv: 'refresh', content: '0; url=AWAY' }))"
    ),
    "javascript": """<a id=go href="javascript:'<img src=AWAY>'">go</a>""",
}

# What the site itself sent, which only the server can keep from the browser.
HEADERS = {
    "link-header": ("Link", "<AWAY>; rel=preconnect, <AWAY>; rel=preload; as=image"),
    "report": ("Content-Security-Policy-Report-Only", "img-src 'none'; report-uri AWAY"),
    "refresh-header": ("Refresh", "0; url=AWAY"),
}
