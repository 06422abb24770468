"""Rules of the source that no linter checks: where SQL may be, and that imports form no circle."""

import ast
import re
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support.cli import ROOT

FOLDERS = ("archiver", "spiders", "middlewares", "pipelines", "settings")
MAY_HAVE_SQL = ("archiver/catalog/", "archiver/state/")

SQL_WORDS = re.compile(
    r"\b(SELECT|INSERT|UPDATE|PRAGMA|WHERE|FROM|JOIN|AND|OR|BETWEEN|LIMIT|LIKE|NULL"
    r"|(ORDER|GROUP) BY|(CREATE|DROP) (TABLE|INDEX))\b"
)
SQL_HELPERS = {"literal", "one_of", "QueryBuilder", "IS_CAPTURE", "IS_WHOLE"}
SQL_METHODS = {"execute", "executemany", "executescript"}
TABLE_METHODS = {"rows", "select", "query", "batches", "value"}
TABLES = {"catalog", "log", "text", "table", "inventory"}


def sql_in(source):
    """The numbers of the lines that hold SQL, or use what only SQL needs."""
    nodes = [*ast.walk(ast.parse(source))]
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        match node:
            case ast.Constant(str(text)) if node not in docstrings and SQL_WORDS.search(text):
                yield node.lineno
            case ast.alias(name) if name in SQL_HELPERS:
                yield node.lineno
            case ast.Call(ast.Attribute(_, method)) if method in SQL_METHODS:
                yield node.lineno
            case ast.Call(ast.Attribute(owner, method), [_, *_]) if method in TABLE_METHODS:
                if ast.unparse(owner).rpartition(".")[2].lstrip("_") in TABLES:
                    yield node.lineno


@pytest.mark.parametrize(
    "line",
    [
        'sql = f"SELECT url FROM t WHERE {where}"',
        "self._archive.catalog.rows(f'url = {url}')",
        "from archiver.catalog.table import literal",
        "db.execute(sql)",
    ],
)
def test_sql_is_recognised(line):
    assert [*sql_in(line)]


def test_only_the_catalog_and_the_state_hold_sql():
    paths = [path.relative_to(ROOT) for name in FOLDERS for path in (ROOT / name).rglob("*.py")]
    found = [
        f"{path}:{line}"
        for path in paths
        if not path.as_posix().startswith(MAY_HAVE_SQL)
        for line in sql_in((ROOT / path).read_text())
    ]
    assert len(paths) > 200 and found == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("archiver", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "archiver.archive.lookup" in imports["archiver.archive.reader"]  # under TYPE_CHECKING
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the circle
