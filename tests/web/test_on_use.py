"""The files that a site loads only when a reader uses it."""

import json
from urllib.parse import urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.reasons import Reason
from archiver.web.document import parse
from archiver.web.links import Kind

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
SITE = "http://a.test"
SCRIPT = "/app/static/js/main.js"


def read(text, path=SCRIPT, mime="text/javascript", most=1000, kind=Kind.EMBED):
    return parse(SITE + path, None, mime, [text.encode()], kind, on_use=most)


def files(text, path=SCRIPT, **more):
    document = read(text, path, **more)
    assert document.problem is None
    return {urljoin(SITE + path, href).removeprefix(SITE) for href in document.embeds}


TABLE = '{7:"aa",6e3:"bb"}'
NAMES = '{7:"about"}'
FUNCTIONS = [
    f'r.u=e=>"static/js/"+({NAMES}[e]||e)+"."+{TABLE}[e]+".js",r.g=1',
    f'r.u=e=>"static/js/"+(({NAMES})[e]||e)+"."+({TABLE})[e]+".js";',
    f'r.u=function(e){{return"static/js/"+(7===e?"about":e)+"."+{TABLE}[e]+".js"}}',
    f"r.u=$=>`static/js/`+($===7?`about`:$)+`.`+{TABLE}[$]+`.js`",
    'r.u=e=>7===e?"static/js/about.aa.js":6e3===e?"static/js/"+e+".bb.js":"static/js/"+e+{}[e]',
    f'a.src=function(e){{return o.p+"static/js/"+({NAMES}[e]||e)+"."+{TABLE}[e]+".js"}}(e)',
    """__webpack_require__.u = (chunkId) => {
    /******/ // return url for filenames based on template
    /******/ return "static/js/" + ({"7":"about"}[chunkId] || chunkId) + "."
        + {"7":"aa","6000":"bb"}[chunkId] + ".js";
    };""",
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_form_of_webpacks_function(function):
    assert files(function) == {"/app/static/js/about.aa.js", "/app/static/js/6000.bb.js"}


@pytest.mark.parametrize(
    ("code", "folder"),
    [
        ('r.p="/cdn/",', "/cdn/"),
        ('r.p="https://b.test/x/";', "https://b.test/x/"),
        ('r.p=e.replace(/\\/[^/]+$/,"/")+"../"}', "/app/static/"),
        ("r.p=window.base,", "/app/static/js/"),
    ],
)
def test_chunks_are_in_the_public_path(code, folder):
    assert files('r.u=e=>e+".js?v="+{7:"aa"}[e];' + code) == {f"{folder}7.js?v=aa"}


@pytest.mark.parametrize(
    "code",
    [
        'r.miniCssF=e=>"static/css/"+e+"."+{7:"aa"}[e]+".css"',
        'r.miniCssF=e=>"static/css/"+e+".aa.css",r.f.miniCss=(a,i)=>{n[a]!==0&&{7:1}[a]&&f()}',
    ],
)
def test_webpacks_style_sheets(code):
    assert files(code) == {"/app/static/css/7.aa.css"}


@seeded
@given(st.dictionaries(st.integers(0, 9999), st.text("abc012", min_size=1), min_size=1), st.data())
def test_every_chunk_of_a_table_is_found(hashes, data):
    names = data.draw(st.dictionaries(st.sampled_from([*hashes]), st.text("xy-~/", min_size=1)))
    code = f'r.u=e=>"/c"+({json.dumps(names)}[e]||e)+"."+{json.dumps(hashes)}[e]+".js"'
    expected = {f"/c{names.get(id, id)}.{digest}.js" for id, digest in hashes.items()}
    assert {*read(code).embeds} == expected


PIECES = [*"(){}[]+?:,e7 \n\"'`", "r.u=e=>", "===", "||", '".js"', "{7:1}[e]", ".miniCssF=e=>"]
PIECES += [".miniCss=", "(m.f=[", "fetch(", "/*", "//", "６", "9e9"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_no_script_raises(pieces):
    assert read("r.u=e=>" + "".join(pieces)).problem is None


@pytest.mark.parametrize("piece", ["(", "7===e?", "e+", "({", "7===e?e:"])
def test_an_endless_expression_is_given_up(piece):
    assert files("r.u=e=>" + piece * 50_000) == set()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('(m.f||(m.f=["static/a.js","static/a.css"]))', {"/app/static/a.js", "/app/static/a.css"}),
        ('__vite__mapDeps.viteFileDeps = ["./a.css"]', {"/app/static/js/a.css"}),
        ('f(()=>import("./a.js"),["static/a.css"])', {"/app/static/js/a.js", "/app/static/a.css"}),
        ("fetch(`/search.json`).then(f)", {"/search.json"}),
        ('new Worker("/w.js",{type:"module"})', {"/w.js"}),
        ("importScripts('lunr.js')", {"/app/static/js/lunr.js"}),
        ('new URL("../a.wasm", import.meta.url)', {"/app/static/a.wasm"}),
    ],
)
def test_files_that_a_script_names(code, expected):
    assert files(code) == expected


@pytest.mark.parametrize(
    "code",
    [
        'fetch("/logout")',
        'fetch("/cart.json",{method:"DELETE"})',
        'fetch("/a/"+b+".json"), fetch(`/a/${b}.json`), fetch("near-the-page.json")',
        '// fetch("/a.json")\n/* new Worker("/a.js") */',
        'a.u=e=>({1:"one",2:"two"})[e]+" item"',
        'r.u=e=>"js/"+e+".js"',
    ],
)
def test_actions_and_guesses_are_not_fetched(code):
    assert files(code) == set()


def test_a_vitepress_page_leads_to_its_whole_script():
    assert files("a", "/assets/a_b.md.X-1.lean.js") == {"/assets/a_b.md.X-1.js"}


@pytest.mark.parametrize(
    ("path", "mime", "text"),
    [
        ("/api/a.json", "application/json", '[{"$ref": "b.yml#/c"}, {"$ref": "#/d.json"}]'),
        ("/api/a.yaml", "application/octet-stream", "- $ref: ./b.yml\n- $ref: 'http://c/d.json'"),
    ],
)
def test_references_of_an_api_description(path, mime, text):
    assert files(text, path, mime=mime) == {"/api/b.yml"}
    assert files(text, path, mime=mime, kind=Kind.PAGE) == set()


def test_the_limit_is_reported_and_zero_turns_it_off():
    assert len(files(FUNCTIONS[0], most=2)) == 2
    over = read(FUNCTIONS[0], most=1)
    assert (len(over.embeds), over.problem) == (1, Reason.TOO_MANY_LINKS)
    assert files(FUNCTIONS[0], most=0) == set()
