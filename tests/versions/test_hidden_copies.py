"""`block --hide` and the other addresses of the same content."""

from archiver.archive.blocks import Blocks
from tests.support.archives import Page, add_segment
from tests.support.cli import run, run_json


def test_copies_are_named_and_can_be_hidden_too(visitor, shelf):
    v = visitor

    def block(*more):
        return run("block", f"{v.site}/secret/index.html", *more, cwd=shelf.folder).stdout

    def titles():
        v.tab.goto(f"{v.server.url}/search?domain={v.site.removeprefix('https://')}")
        return v.tab.inner_text("main")

    paths = ("/secret/index.html", "/secret/", "/secret/?print=1")
    v.add(
        *(v.file(path, f"<p>Secret</p>{v.site}", title="The Secret") for path in paths),
        v.file("/secret/other", "<p>Other</p>"),
    )
    assert block("--hide").splitlines()[1:] == [
        "The same content is still shown at:",
        f"  {v.site}/secret/",
        f"  {v.site}/secret/?print=1",
        "To hide these too, run the command again with --copies.",
    ]
    assert "The Secret" in titles()
    assert "Also hidden" in block("--hide", "--copies")
    for path in paths:
        assert v.open(path).status == 451
    assert v.open("/secret/?another=query").status == 404  # nor is it the bare page of that
    assert "The Secret" not in titles()
    v.open("/secret/other")
    v.reads("Other")
    assert "stay hidden, by 2 blocks" in block("--lift")
    block("--lift", "--copies")
    v.open("/secret/")
    v.reads("Secret")


def test_revisits_are_copies_and_errors_and_empty_files_are_not(archive):
    first, *_ = add_segment(
        archive,
        [
            Page("https://b.test/first", b"story"),
            *(Page(f"https://{host}/empty") for host in ("a.test", "b.test")),
            *(Page(f"https://{host}/gone", b"No", status=404) for host in ("a.test", "b.test")),
        ],
    )
    again = (
        Page(f"https://{host}/again", b"story", original=first) for host in ("A.test", "c.test")
    )
    add_segment(archive, again)
    for pattern in ("a.test", r"(?i)//a\.test/"):
        block = run_json("block", pattern, "--hide")[-1]
        assert block["copies"] == ["https://b.test/first", "https://c.test/again"]
    assert "goes with --hide" in run("block", "a.test", "--copies", code=2).stderr


def test_too_many_copies_are_refused_and_the_block_stands(archive):
    add_segment(archive, (Page(f"https://s{n}.test/lib.js", b"same") for n in range(1002)))
    assert "there are 1,001" in run("block", "s0.test", "--hide", "--copies", code=2).stderr
    assert [block.pattern for block in Blocks.load(archive.store).entries] == ["s0.test"]
    assert "and 951 more" in run("block", "s0.test", "--hide").stdout
