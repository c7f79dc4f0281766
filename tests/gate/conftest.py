import shutil

import pytest

# Each family's text has lines of its own, which commits change through `knobs/`.
COMPILER = """
import os
from pathlib import Path

def lower(name, n):
    if log := os.environ.get("EMISSIONS"):
        with open(log, "a") as file:
            file.write(".")
    lines = [f"kernel {name} {n}"]
    for knob in sorted((Path(__file__).parent / "knobs").iterdir()):
        word, *families = knob.read_text().split()
        lines += [f"section {knob.name}", f"{knob.name}_{word if name in families else 'off'}", "end"]
    return "\\n".join(lines) + "\\n"
"""

FAMILIES = """
from harness import family
import compiler

for name in "abcdefgh":
    @family(name=name, kind="text", params={"n": [1, 2]})
    def emit(case, name=name):
        return compiler.lower(name, case.params["n"])
"""


def start(empty):
    empty.write("golden.toml", 'archs = ["gfx942"]\npass_env = ["EMISSIONS"]\n')
    empty.write("compiler.py", COMPILER)
    empty.write("families/all.py", FAMILIES)
    for knob in ("pool", "decl", "size", "wrap", "mask", "sync", "undo"):
        empty.write(f"knobs/{knob}", "off")
    empty.bless()
    empty.commit("Start")


@pytest.fixture
def knobs(empty, tmp_path_factory):
    """The families `a` to `h`, with two cases each, blessed and committed."""
    first = tmp_path_factory.getbasetemp() / "knobs"  # Made once, since blessing takes a second.
    if first.exists():
        shutil.copytree(first, empty.root, dirs_exist_ok=True)
        empty.git("update-index", "--refresh")
    else:
        start(empty)
        shutil.copytree(empty.root, first)

    def turn(knob, families, message=None, word="on"):
        empty.write(f"knobs/{knob}", " ".join([word, *families]))
        return empty.commit(message or f"Change {knob}")

    def blame(*arguments):
        report = empty.run("golden", "blame", "--json", "-", *arguments, code=0).json
        return {case["id"][0]: case for case in report["cases"] if "commits" in case}

    empty.turn, empty.blame = turn, blame
    return empty
