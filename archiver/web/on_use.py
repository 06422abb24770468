"""The files that a site loads only when a reader uses it, such as a menu's code or a search index.

The browser clicks nothing, so it never asks for them. They are found where a script or an API
description names them. Only addresses with a file's extension count: others may be actions.
"""

import re
from collections.abc import Iterator
from itertools import chain

from archiver.web import webpack
from archiver.web.modules import Scanner

_PATH = r"""[^"'`\\\s$?#]{1,500}"""
_QUERY = r"""(?:\?[^"'`\\\s$]{0,200}+)?+"""
_DATA = r"\.(?:json|geojson|xml|txt|csv|md|wasm)"
_Q = r"""["'`]"""
# Each begins with a fixed word, which is searched for many times as fast as a choice of words.
_CALLS = [
    re.compile(pattern.encode())
    for pattern in (
        # A relative address would be relative to the page, which is not known here. A second
        # argument may name another method.
        rf"fetch\({_Q}((?:https?:)?/{_PATH}{_DATA}{_QUERY}){_Q}\)",
        rf"Worker\({_Q}((?:https?:)?/{_PATH}\.m?js{_QUERY}){_Q}[,)]",
        rf"importScripts\({_Q}({_PATH}\.js{_QUERY}){_Q}\)",
        rf"URL\({_Q}({_PATH}\.\w{{2,5}}{_QUERY}){_Q}, ?import\.meta\.url\)",
    )
]
# Vite lists the scripts and style sheets that each `import()` needs, and fails without one.
_VITE_FILES = rf"""\[((?:\s*+{_Q}[^"'`\\\s]{{1,500}}+{_Q},?+)++)\s*+\]"""
_VITE_LISTS = [
    re.compile(start + _VITE_FILES)
    for start in (r"\(m\.f=", r"ileDeps ?= ?", rf"import\({_Q}{_PATH}{_Q}\), ?")
]
_VITE_FILE = re.compile(rf"{_Q}({_PATH}\.(?:m?js|css)){_Q}")
_VITEPRESS_PAGE = re.compile(r"/([^/]+\.md\.[\w-]+)\.lean\.js$")
_REFERENCE = re.compile(
    r"""\$ref["']?\s{0,9}:\s{0,9}["']?+([^"'#:\s,}]{1,500}\.(?:json|ya?ml))(?![^"'#\s,}])"""
)


def named_by_script(script: bytes, url: str) -> Iterator[str]:
    """Hrefs that are relative to the script's `url`. They may repeat."""
    path = url.partition("?")[0]
    for call in _CALLS:
        scanner = Scanner(script)
        for found in call.finditer(script):
            if scanner.is_code(found.start()):
                yield found[1].decode("utf-8", "replace")
    text = script.decode("utf-8", "replace")
    for pattern in _VITE_LISTS:
        for files in pattern.finditer(text):
            yield from (_in_same_build(file, path) for file in _VITE_FILE.findall(files[1]))
    chunks = webpack.chunk_files(text)
    if first := next(chunks, None):
        folder = webpack.public_path(text)
        for file in chain([first], chunks):
            yield folder + file if folder else _in_same_build(file, path)
    # A VitePress page loads a short form of its script, and a link to the page loads the whole.
    if page := _VITEPRESS_PAGE.search(path[-500:]):
        yield f"./{page[1]}.js"


def named_by_description(text: str) -> Iterator[str]:
    """The other files of an OpenAPI description or a JSON schema, in JSON or YAML."""
    return (found[1] for found in _REFERENCE.finditer(text))


def _in_same_build(file: str, script: str) -> str:
    """`assets/b.css` of the script `/app/assets/chunks/a.js` is `/app/assets/b.css`."""
    first, slash, _ = file.partition("/")
    root, found, _ = script.rpartition(f"/{first}/")
    return f"{root}/{file}" if first and slash and found else file
