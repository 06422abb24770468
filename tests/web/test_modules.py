import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.web.document import parse
from archiver.web.links import Kind

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)

IMPORTS = [
    'import "{}"',
    "import a from '{}'",
    'import{{a as b,c}}from"{}"',
    'import * as a\nfrom /* c */ "{}" with {{type: "json"}}',
    'export * from "{}"',
    'export {{a}} from "{}"',
    'f(()=>import("{}"))',
    "import( /* name */ `{}`, {{}})",
    'a = `${{ {{b: import("{}")}} }}`',
]
OTHER_CODE = [
    '// import "./no"\n',
    '/* import a from "./no" */',
    """a = 'import "./no"'""",
    """a = "\\" import './no'" """,
    'a = `\nimport "./no" ${ {b: `}`} } from "./no"`',
    'a = /["\'`/]import "\\/no"/.test(b)',
    "return /'/",
    'a = b / 2, c = "/"',
    "a = (b) / 2 + c[0] / d++ / '/'",
    'a.import("./no"), reimport("./no"), Array.from("./no")',
    'import a from "react"',
    'import("./no/" + a), import(`./no/${a}`)',
]


def embeds(text, mime="text/javascript", name="a"):
    data = text.encode() if isinstance(text, str) else text
    document = parse(f"http://a.test/{name}", None, mime, [data], Kind.EMBED)
    assert document.problem is None
    return document.embeds


@pytest.mark.parametrize("url", ["./b.js", "../é.js?v=1", "/b", "//b.test/c", "https://b.test/c"])
def test_addresses(url):
    assert embeds(f'import "{url}"') == [url]


@pytest.mark.parametrize(
    ("mime", "name"),
    [("application/x-javascript", "a"), ("text/plain", "a.mjs?v=1"), (None, "a.js")],
)
def test_a_script_is_known_by_its_type_or_its_name(mime, name):
    assert embeds('import "./b"', mime, name) == ["./b"]


def test_inline_modules_and_import_maps():
    page = """<script type=" Module ">import a from "./a.js"; import "b"</script>
    <script type="importmap">{"imports": {"b": "/b.js", "c/": "/c/", "d": null},
        "scopes": {"/x/": {"b": "/x/b.js"}}}</script>
    <script type="importmap">[1]</script><script type="text/template">import "./no"</script>
    <script type="module" src="e.js">import "./no"</script>"""
    assert embeds(page, "text/html") == ["./a.js", "/b.js", "/x/b.js", "e.js"]


@seeded
@given(st.lists(st.sampled_from(IMPORTS + OTHER_CODE), max_size=12), st.sampled_from([";", ";\n"]))
def test_every_import_is_found_and_nothing_else(statements, end):
    numbered = [(text, f"./{n}.js") for n, text in enumerate(statements)]
    script = end.join(text.format(url) if text in IMPORTS else text for text, url in numbered)
    assert embeds(script) == [url for text, url in numbered if text in IMPORTS]


@seeded
@given(st.lists(st.sampled_from([*"\"'`/\\{}[(*\n", "${", 'import"./a"']), max_size=30))
def test_any_text_is_read_to_its_end(pieces):
    assert embeds('import"./a";' + "".join(pieces)) == ["./a"]
