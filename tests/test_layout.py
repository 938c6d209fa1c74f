"""Imports follow the table in docs/layout.md."""

import ast
import re
from pathlib import Path

import fkjax


def test_each_part_imports_only_from_those_above_it():
    page = (Path(__file__).parents[1] / "docs" / "layout.md").read_text().split("## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    rank = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    root = Path(fkjax.__file__).parent
    for file in set(root.rglob("*.py")) - set(root.glob("__*__.py")):
        own = file.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fkjax"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert name == own or rank[name] < rank[own], (file, name)
