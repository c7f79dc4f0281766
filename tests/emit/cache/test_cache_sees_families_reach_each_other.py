"""An edit to one family's module, or to a folder, that changes what is emitted somewhere else."""

import shutil

import pytest

COMPILER = """
import itertools, sys
LEVEL, ids, known = 1, itertools.count(), {}

class Passes(list):
    __lshift__ = list.append

passes = Passes()

def op(function):
    known[function.__name__] = function

def register_all():
    known.update(sys._getframe(1).f_globals)
"""


def module(name, value, top=""):
    declaration = f"@family(kind='text')\ndef {name}(case):\n    return str({value})\n"
    return f"import compiler\nfrom harness import family\n{top}\n{declaration}"


@pytest.mark.parametrize(
    ("top", "own", "seen", "edit"),
    [
        (
            "compiler.LEVEL = 3\nimport late",
            1,
            "__import__('late').LEVEL",
            ("compiler.LEVEL = 3\nimport late", "import late\ncompiler.LEVEL = 3"),
        ),
        (
            "@compiler.op\ndef add(): pass",
            1,
            "compiler.known['add'].__code__.co_firstlineno",
            ("@compiler", "\n@compiler"),
        ),
        ("def add(): return 11\ncompiler.register_all()", 1, "compiler.known['add']()", ("11", "22")),
        ("compiler.passes << 'dce'", 1, "compiler.passes", ("dce", "cse")),
        ("ids = compiler.ids\nOPS = dict(zip(['add'], ids))", 1, "compiler.ids", ("'add'", "'add', 'mul'")),
        ("FIRST = 1 in compiler.ids", 1, "compiler.ids", ("1 in", "2 in")),
        ("", "open('made.h', 'w').write('11')", "open('made.h').read()", ("11", "22")),
    ],
    ids=["import order", "line number", "frame", "operator", "iterator", "comparison", "written file"],
)
def test_one_familys_edit_moves_another(empty, top, own, seen, edit):
    empty.write("golden.toml", "")
    empty.write("compiler.py", COMPILER)
    empty.write("late.py", "from compiler import LEVEL")
    empty.write("made.h", "11")
    empty.write("families/a.py", module("a", own, top))
    empty.write("families/b.py", module("b", seen))
    empty.bless("-j1")
    for _ in range(1 + (own != 1)):  # A file that was written during a run keeps its reader out of the cache.
        empty.check("-j1", code=0)
    assert empty.report("-j1", code=0)["cache"]["reused"] == 2
    empty.edit("families/a.py", *edit)
    assert empty.statuses("-j1", code=1)["b/-/-/-"] == "drift"


def test_a_folder_written_to_a_plugin_looked_for_and_a_script(empty):
    empty.write("golden.toml", '[[command]]\nname = "c"\nkind = "text"\nrun = ["{python}", "gen.py"]')
    for name in ("compiler.py", "gen.py", "build/keep", "plugins/keep"):
        empty.write(name, "print(1)")
    empty.write("families/a.py", module("a", "open('build/dump', 'w').write('x')"))
    top = "from importlib.machinery import PathFinder"
    empty.write("families/b.py", module("b", "bool(PathFinder.find_spec('tuned', ['plugins']))", top))
    empty.bless()
    empty.check(code=0)
    assert empty.report(code=0)["cache"]["reused"] == 3
    shutil.rmtree(empty.root / "build")
    empty.write("plugins/tuned.py", "")
    empty.write("gen.py", "print(2)")
    assert list(empty.statuses(code=1).values()) == ["error", "drift", "drift"]
