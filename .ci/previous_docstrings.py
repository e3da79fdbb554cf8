"""The examples in the docstrings of the last release's public names. `previous-release` adds this to its tests."""

import ast
import doctest
from pathlib import Path

import numpy as np
import pytest

import hepad

SOURCE = Path(__file__).parents[1] / "released_source"


def public_examples():
    """Return the examples of each name that the release exported, with those of its methods."""
    examples = {}
    for export in ast.parse((SOURCE / "__init__.pyi").read_text("utf-8")).body:
        if not isinstance(export, ast.ImportFrom) or export.module is None:
            continue
        name = export.names[0].name
        module = ast.parse((SOURCE / f"{export.module.replace('.', '/')}.py").read_text("utf-8"))
        (definition,) = (node for node in module.body if getattr(node, "name", None) == name)
        for node in ast.walk(definition):
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and ">>>" in (ast.get_docstring(node) or ""):
                examples[name if node is definition else f"{name}.{node.name}"] = ast.get_docstring(node)
    return examples


EXAMPLES = public_examples()


@pytest.mark.parametrize("name", EXAMPLES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {public: getattr(hepad, public) for public in hepad.__all__} | {"np": np, "Path": Path}
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, None, 0)
    assert doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example).failed == 0
