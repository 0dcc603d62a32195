"""present/ does no statistics. The import contract covers Kaiki's modules, and this what it cannot see."""

import ast
from pathlib import Path

import kaiki.present

NODES = [
    (path.name, node)
    for path in Path(kaiki.present.__file__).parent.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
]


def test_it_knows_the_rows_only_by_their_totals():
    named = [(name, ast.unparse(node)) for name, node in NODES if isinstance(node, ast.Attribute)]
    rows = [name for name, code in named if code.endswith("regression.rows")]
    assert rows
    assert sorted(rows) == sorted(name for name, code in named if code.endswith("regression.rows.totals"))


def test_it_takes_no_distribution_from_scipy():
    imports = [(name, node) for name, node in NODES if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [name for name, node in imports if "scipy" in ast.unparse(node)] == []
