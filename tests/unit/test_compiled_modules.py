"""What mypyc would compile without a word, and with another meaning."""

import ast
import tomllib

import pytest

from tests.programs import CHECKOUT

BUILD = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]


@pytest.mark.parametrize("path", BUILD["targets"]["wheel"]["hooks"]["custom"]["compiled"])
def test_it_has_no_struct_and_no_cached_property(path):
    """A Struct would lose its options and its fields' types, and the property would keep nothing."""
    tree = ast.parse((CHECKOUT / path).read_text("utf-8"))
    assert {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}.isdisjoint(
        {"Struct", "cached_property"}
    )
