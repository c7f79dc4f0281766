"""The rules of the layout that import-linter cannot check."""

import ast
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

import harness

PACKAGE = Path(harness.__file__).parent
MOST_LINES = 360
KIND_NAMES = ("llvm", "amdgcn")
MAY_NAME_KINDS = ("kinds/", "llvm/targets/", "lanes/targets/")


@pytest.fixture(scope="module")
def trees():
    return {str(path.relative_to(PACKAGE)): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def type_names(tree):
    """Of classes, and of aliases such as `Rules = dict[str, str]`. Type variables are not types."""
    for node in tree.body:
        match node:
            case ast.ClassDef(name):
                yield name
            case ast.Assign([ast.Name(name)], ast.Subscript() | ast.BinOp()):
                if re.match("_?[A-Z][a-z]", name):
                    yield name


def kind_names_in_tests(tree):
    """The lines that compare something with the name of a kind."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, _, others):
                tested = [left, *others]
            case ast.MatchValue(value) | ast.Call(ast.Attribute(_, "startswith" | "endswith"), [value]):
                tested = [value]
            case _:
                continue
        members = (member for each in tested for member in getattr(each, "elts", [each]))
        if any(isinstance(each, ast.Constant) and each.value in KIND_NAMES for each in members):
            yield node.lineno


def test_no_type_name_is_defined_twice(trees):
    files = defaultdict(list)
    for file, tree in trees.items():
        for name in type_names(tree):
            files[name].append(file)
    assert "Result" in files and "Ruling" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


def test_only_kinds_and_targets_test_for_a_kind_by_name(trees):
    found = [f"{file}:{line}" for file, tree in trees.items() for line in kind_names_in_tests(tree)]
    assert found
    assert [place for place in found if not place.startswith(MAY_NAME_KINDS)] == []


def test_no_file_is_too_long():
    files = [*PACKAGE.rglob("*.py"), *Path(__file__).parent.rglob("*.py")]
    assert [str(file) for file in files if file.read_bytes().count(b"\n") > MOST_LINES] == []


def test_what_a_worker_imports_runs_in_the_oldest_python_of_an_emitter():
    folder = Path(os.environ.get("GOLDEN_TOOLCHAINS", PACKAGE.parent / ".toolchains"))
    if not (python := folder / "python3.11/bin/python").exists():
        pytest.skip(f"Python 3.11 is not in {folder}")
    parts = ("emit/worker", "project", "kinds", "llvm")
    files = [file for part in parts for file in (PACKAGE / part).rglob("[!_]*.py")]
    names = [".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files]
    script = "import sys\nfor name in sys.argv[1:]: __import__(name)"
    subprocess.run([python, "-B", "-c", script, "harness.invariants", *names], cwd=PACKAGE.parent, check=True)
