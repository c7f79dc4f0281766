"""The kind `mlir`, with mlir-opt as the oracle."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.causes.diff.findings import diff_texts
from harness.kinds import BUILT_IN

KIND = BUILT_IN["mlir"]
KERNEL = Path(__file__).with_name("kernel.mlir").read_text()


def edited(edits, text=KERNEL):
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


COSMETIC = {
    "layout": {"  ": "\t", "\n": " // why\r\n\r\n", ", %": " ,%"},
    "values": {"%zero": "%7", "%0:2": "%both:2", "%0#": "%both#"},
    "a name in one of its regions": {
        "%x = arith.negf": "%m = arith.negf",
        "%x : f32 loc(#loc1)\n    } e": "%m : f32\n    } e",
    },
    "arguments of one function": {"%a: i32": "%p: i32", '"(%a,': '"(%p,'},
    "blocks": {"^bb1": "^taken"},
    "aliases": {"#map": "#map3", "#loc1": "#loc77"},
    "lines and paths": {"/src": "/other", ":5:7": ":6:1", '"n"': '"count"'},
}
REAL = {
    "operand order": {"subf %a, %x": "subf %x, %a"},
    "argument order": {"%a: i32, %b: i32": "%b: i32, %a: i32"},
    "which result": {"negf %0#0": "negf %0#1"},
    "an alias's value": {"d0 + 1": "d0 + 2"},
    "a string": {"a // b": "a // c"},
    "a successor": {"), ^bb2": "), ^bb1"},
    "a function's name": {"@first": "@second"},
    "a location as an attribute": {'"a // b"': "loc(#loc4)"},
    "a value of a closed region": {"return %z,": "return %y,"},
    "a dangling location": {"loc(unknown)": "loc(#loc9)"},
    "a malformed location": {":5:7": ":5:"},
    "an alias used before it is defined": {'"n"(#loc)': '"n"(#loc1)'},
}


@pytest.mark.parametrize("edits", COSMETIC.values(), ids=COSMETIC)
def test_cosmetic(edits):
    assert KIND.canonical(edited(edits)) == KIND.canonical(KERNEL)


@pytest.mark.parametrize("edits", REAL.values(), ids=REAL)
def test_real(edits):
    text = KIND.canonical(edited(edits))
    assert KIND.canonical(text) == text != KIND.canonical(KERNEL)
    ours, theirs = KIND.outline(edited(edits)), KIND.outline(KERNEL)
    assert (ours.shapes, ours.uses) != (theirs.shapes, theirs.uses)


def test_a_value_that_is_defined_after_its_use_keeps_its_link():
    graph = (
        '"my.graph"() ({\n"my.wrap"() ({\n"my.use"(%USED) : (i1) -> ()\n}) : () -> ()\nDEFINED}) : () -> ()\n'
    )
    graph = graph.replace("DEFINED", '%a = "my.one"() : () -> i1\n%b = "my.two"() : () -> i1\n')
    assert KIND.canonical(graph.replace("USED", "a")) != KIND.canonical(graph.replace("USED", "b"))


def test_a_diff_follows_the_data_flow():
    new = KIND.canonical(
        edited({"%y = arith.subf %a, %x": "%w = math.absf %x : f32\n%y = arith.subf %a, %w"})
    )
    diff = diff_texts(KERNEL, new, KIND)
    rows = [row for edit in diff.edits for entry in edit.entries for row in diff.rows(entry)]
    assert next(row.text for row in rows if row.sign == "+") == "%v11 = math.absf %v10 : f32"
    assert len(rows) <= 3


def printed(texts):
    """As MLIR prints the texts, which is without locations. It must take them all."""
    if not (program := shutil.which("mlir-opt-22") or shutil.which("mlir-opt")):
        pytest.skip("there is no mlir-opt")
    joined = "\n// -----\n".join(texts)
    done = subprocess.run([program, "--split-input-file"], input=joined, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return [each.strip() for each in done.stdout.split("// -----")]


def test_an_edit_that_keeps_the_digest_is_the_same_to_mlir(mutants):
    canonical = KIND.canonical(KERNEL)
    cosmetic = [text for text in mutants(random.Random(0), KERNEL, 1000) if KIND.canonical(text) == canonical]
    assert len(cosmetic) > 25 and "loc" not in canonical
    real, *same = printed([edited(REAL["operand order"]), KERNEL, canonical, *cosmetic])
    assert len(same) == len(cosmetic) + 2 and len(set(same)) == 1 and real != same[0]
