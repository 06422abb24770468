import shutil
import subprocess

from tests.support.cli import run
from tests.support.serving import Served
from tests.support.site import Raw, Reply


def test_a_warc_from_wget_replays_before_and_after_a_rearrange(site):
    assert shutil.which("wget"), "This test needs wget: apt-get install wget"
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"
    site["/"] = Raw(head, b"9\r\n<img src=\r\n", b"6\r\ni.png>\r\n0\r\n\r\n")
    site["/i.png"] = Reply(b"\x89PNG\0", mime="image/png")
    subprocess.run(["wget", "-q", "--no-config", "-p", "--warc-file=old", site.url()], check=True)
    run("import", "old.warc.gz")
    with Served() as server:
        for _ in range(2):
            assert server.get(f"/web/2999id_/{site.url()}").body == b"<img src=i.png>"
            image = server.get(f"/web/2999/{site.url()}").text.split('"')[1]
            assert server.get(image).body == b"\x89PNG\0"
            assert server.get("/").status == server.get("/search?kind=all").status == 200
            run("rearrange", "--all", "-s", "grace=0")
    run("verify")
