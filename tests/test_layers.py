"""What import-linter cannot see of the package's layers."""

import ast
from pathlib import Path

import oxcart

PACKAGE = Path(oxcart.__file__).parent


def test_no_module_reaches_a_layer_through_the_package_or_by_name():
    found = set()
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "oxcart":
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.Import):
                found |= {"oxcart"} & {alias.name for alias in node.names}
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
                found |= {text for text in map(ast.unparse, node.args) if "oxcart" in text}
    assert found == {"_core"}
