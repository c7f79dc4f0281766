"""After any edit, a check gives the same verdict with the cache as without it."""

import random
import shutil
import subprocess

import pytest

FAST = ("--evidence", "none", "-j1")
HEAD = "import ctypes, os, subprocess\nimport lib\nfrom harness import family\n"
BODIES = {
    "plain": "lib.X, lib.options()",
    "reader": "os.path.exists('data') and open('data').read()",
    "header": "subprocess.check_output(['cpp', '-P', '-nostdinc', '-Ifirst', '-Isecond', 'k.c'])",
    "native": "ctypes.CDLL('./libouter.so').outer()",
}


def module(name, value, top="", first="pass"):
    return f"{HEAD}{top}\n@family(kind='text')\ndef {name}(case):\n    {first}\n    return repr(({value}))\n"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_random_edits_give_the_verdict_of_no_cache(quick, strace, tmp_path):
    def build(name, source, *options):
        argv = ["gcc", "-shared", "-fPIC", "-xc", "-", "-xnone", *options, "-o", name]
        subprocess.run(argv, input=source.encode(), cwd=tmp_path, check=True)

    for n in (0, 1):
        build(f"inner{n}", f"int inner() {{ return {n}; }}", "-Wl,-soname,libinner.so")
    build(
        quick.root / "libouter.so",
        "int inner(); int outer() { return inner(); }",
        "inner0",
        "-Wl,-rpath,$ORIGIN",
    )

    def present(name, is_there):
        quick.write(name, "7") if is_there else (quick.root / name).unlink(missing_ok=True)

    lib = "import functools\nX = {}\n@functools.cache\ndef options():\n    return {{'k': 0}}\n"
    # Each edit sets one thing to 0, as it was blessed, or to 1. With it go the families that it may run.
    everything = {*BODIES, "meddler", "importer"}
    edits = [
        (lambda n: quick.write("lib.py", lib.format(n)), everything),
        (lambda n: quick.write("families/plain.py", module("plain", BODIES["plain"] + ", 1" * n)), {"plain"}),
        (lambda n: present("data", n), {"reader"}),
        (lambda n: quick.write("second/k.h", str(n)), {"header"}),
        (lambda n: present("first/k.h", n), {"header"}),
        (lambda n: shutil.copy(tmp_path / f"inner{n}", quick.root / "libinner.so"), {"native"}),
        (
            lambda n: quick.write(
                "families/meddler.py", module("meddler", 1, first=f"lib.options()['k'] = {n}")
            ),
            {"meddler"},
        ),
        (
            lambda n: quick.write("families/importer.py", module("importer", 1, f"lib.options()['k'] = {n}")),
            everything,
        ),
    ]
    for name, text in {"golden.toml": "", "k.c": "#include <k.h>", "first/keep": ""}.items():
        quick.write(name, text)
    for name, body in BODIES.items():
        quick.write(f"families/{name}.py", module(name, body))
    for edit, _ in edits:
        edit(0)
    quick.bless()
    quick.check(*FAST, code=0)

    chance, failed, verdicts, reused = random.Random(8), set(), [], 0
    for edit, reach in chance.sample(edits, len(edits)):
        for value in (1, 0):
            edit(value)
            cached = quick.report(*FAST)
            fresh = quick.report(*FAST, "--no-cache")
            assert (cached["verdict"], cached["cases"]) == (fresh["verdict"], fresh["cases"])
            assert cached["cache"]["not_kept"] == {} and set(cached["cache"]["ran"]) <= reach | failed
            failed = {case["id"].partition("/")[0] for case in fresh["cases"] if case["status"] != "match"}
            verdicts.append(cached["verdict"])
            reused += cached["cache"]["reused"]
    assert verdicts.count("pass") == len(edits) + 1  # Only what an emitter does to `lib` harms nobody.
    assert reused == 6 * 2 * 5 + 15  # Undoing an edit is a hit, unless native code read the file.


COMPILER = """{comment}
import annotationlib, dataclasses, functools
lazy import late
lazy import never

def unused():
    return {unused}

@functools.cache
def remembered():
    return {memoized}

@functools.cache
def warmed():
    return {warmed}

warmed()

def doubling(function):
    def wrapper():
        return 2 * function() + {wrapper}
    return wrapper

@doubling
def doubled():
    return {decorated}

def scaled(by={default}):
    return by

def adder(n):
    return lambda: n + {closure}

add = adder(1)

class Base:
    def width(self):
        return {method}

class Wave(Base):
    {override}

def entry(n):
    return n + {table}

TABLE = [entry(n) for n in range(2)]
RULES = dict(a=lambda: 0, b=lambda: {rule})

def steps():
    yield {generator}

def annotated(n: {annotation}): pass

def forward(n: Undefined[{forward}]): pass

@dataclasses.dataclass(slots=True)
class Tile:
    size: {field} = 1

type Size = {alias}

def template():
    return t"{{0 + {template}}}".interpolations[0].expression
"""
CALLS = {
    "memo": "remembered()",
    "memo_too": "remembered(), lib.warmed()",
    "decorated": "doubled()",
    "default": "scaled()",
    "closure": "add()",
    "method": "Wave().width()",
    "table": "TABLE, lib.RULES['a']()",
    "rule": "RULES['b']()",
    "generator": "steps().__next__()",
    "annotation": "annotated.__annotations__",
    "forward": "annotationlib.get_annotations(lib.forward, format=4)",
    "field": "dataclasses.fields(lib.Tile)[0].type",
    "alias": "Size.__value__",
    "template": "template()",
    "late": "late.X",
}
# Each blank in the compiler, with the families that a first edit to it runs.
REACH = {
    "comment": set(),
    "unused": set(),
    "never": set(),
    **{name: {name} for name in ("annotation", "forward", "alias", "template", "late")},
    "memoized": {"memo", "memo_too"},
    **dict.fromkeys(("wrapper", "decorated"), frozenset({"decorated"})),
    **{name: {name} for name in ("closure", "method", "rule", "generator")},
    **dict.fromkeys(("warmed", "default", "override", "table", "field"), frozenset(CALLS)),
}
SPELLED = {"comment": ("", "# One.\n# Two."), "override": ("pass", "def width(self): return 7")}


def test_random_edits_to_functions_give_the_verdict_of_no_cache(quick):
    def edit(*edited):
        blanks = {name: SPELLED.get(name, (100, 101))[name in edited] for name in REACH}
        quick.write("lib.py", "# The compiler.\n" + COMPILER.format(**blanks))
        for name in ("late", "never"):
            quick.write(f"{name}.py", f"X = {blanks[name]}")

    def compared():
        cached, fresh = quick.report(*FAST), quick.report(*FAST, "--no-cache")
        assert (cached["verdict"], cached["cases"]) == (fresh["verdict"], fresh["cases"])
        assert cached["cache"]["not_kept"] == {}
        assert cached["cache"]["reused"] == len(CALLS) - len(cached["cache"]["ran"])
        return cached

    quick.write("golden.toml", "")
    declared = (f"@family(kind='text')\ndef {n}(case): return repr((lib.{v}))\n" for n, v in CALLS.items())
    quick.write("families/all.py", "import lib\nfrom harness import family\n" + "".join(declared))
    edit()
    quick.bless(*FAST)
    quick.check(*FAST, code=0)

    chance = random.Random(19)
    for name in chance.sample(sorted(REACH), len(REACH)):  # Each also undoes the edit before it.
        edit(name)
        report = compared()
        assert set(report["cache"]["ran"]) == REACH[name], name
        assert (report["verdict"] == "pass") == (not REACH[name])
    for _ in range(3):
        edit(*chance.sample(sorted(REACH), 3))
        compared()
    edit()
    assert compared()["cache"]["ran"] == {}
