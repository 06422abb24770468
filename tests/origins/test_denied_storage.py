"""A browser that gives no storage to a frame from another site. It needs a Chromium of its own."""

from tests.support.browser import chromium
from tests.support.framed import STAMP, Reader, file


def test_the_tab_moves_to_the_frames_site(served):
    script = """localStorage.visits = +(localStorage.visits ?? 0) + 1;
        document.body.append(`visit ${localStorage.visits}`)"""
    with chromium(frames_have_storage=False) as browser:
        reader = Reader(browser.new_page(), served.archive, served.server)
        reader.add(file("https://denied.example/", f"<body><script>{script}</script>"))
        for visit in (1, 2):
            reader.tab.goto(reader.address("https://denied.example/#end"), wait_until="commit")
            reader.shows(f"visit {visit}")
        there = f"http://replay.localhost:{served.server.port}"
        assert reader.tab.url == f"{there}/web/{STAMP}/https://denied.example/#end"
