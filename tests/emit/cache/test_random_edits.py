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
    assert reused == 6 * 2 * 5
