"""Emitters written to rocKE's protocol, and its golden file."""

import hashlib
import json
import shutil
import subprocess
import sys

import pytest

FLAVORS = ("old", "new")

EMITTER = """
import os
import sys

import tiny

SIZES = [1, 2, -1, 4]
FLAVOR = os.environ["TINY_FLAVOR"]


def main():
    index, mode = int(sys.argv[1]), (sys.argv[2:] or ["ll"])[0]
    if mode not in MODES:
        print(f"unknown mode {mode}", file=sys.stderr)
        return 2
    if index >= len(SIZES):
        raise SystemExit(f"unknown config index {index}")
    sys.stdout.write(tiny.lower(NAME, SIZES[index], FLAVOR) if mode == "ll" else tiny.own_ir(SIZES[index]))


if __name__ == "__main__":
    sys.exit(main())
"""

COMPILER = """
def own_ir(size):
    if size < 0:
        raise ValueError("a size is positive")
    return f"Kernel   {size}\\n"

def canonical(text):
    return " ".join(text.split())

def lower(name, size, flavor):
    own_ir(size)
    return f"; {flavor}\\ndefine i32 @{name}() {{\\n  ret i32 {size}\\n}}\\n"
"""

TWIN = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    int sizes[] = {1, 2, -1, 4}, index = atoi(words[1]);
    if (count != 2) return fputs("usage: add_emit INDEX\n", stderr), 2;
    if (index >= (int)(sizeof sizes / sizeof *sizes))
        return fprintf(stderr, "unknown config index %d\n", index), 2;
    if (sizes[index] < 0) return fputs("negative\n", stderr), 1;
    printf("; %s\ndefine i32 @add() {\n  ret i32 %d\n}\n", getenv("TINY_FLAVOR"), sizes[index]);
    return 0;
}
"""


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def saved(data):
    return json.dumps(data, indent=2, sort_keys=True) + "\n"


@pytest.fixture
def rocke(empty):
    empty.write(
        "golden.toml",
        """
        flavors = ["old", "new"]
        [[indexed]]
        emitters = "parity/*_emit.py"
        flavor_env = "TINY_FLAVOR"
        refusals = ["ValueError"]
        """,
    )
    empty.write("tiny.py", COMPILER)
    empty.write("parity/add_emit.py", 'NAME, MODES = "add", ("ll", "ir")' + EMITTER)
    empty.write("parity/mul_emit.py", 'NAME, MODES = "mul", ("ll",)' + EMITTER)
    return empty


@pytest.fixture
def golden(rocke):
    """Generation 2, recorded as rocKE does it: by running each emitter as a program."""

    def record(family, flavor, mode, canonical=str):
        env = {"TINY_FLAVOR": flavor, "PYTHONPATH": str(rocke.root), "PYTHONDONTWRITEBYTECODE": "1"}
        runs = {
            n: rocke.run(sys.executable, "-S", f"parity/{family}_emit.py", n, mode, env=env) for n in "0123"
        }
        return {n: sha(canonical(done.out)) for n, done in runs.items() if not done.code}

    ll = {flavor: {family: record(family, flavor, "ll") for family in ("add", "mul")} for flavor in FLAVORS}
    return {
        "schema": 2,
        "ll": ll,
        "ir_canonical": {"add": record("add", "new", "ir", lambda t: " ".join(t.split()))},
    }


def third_generation(golden, aliases):
    def fingerprint(family):
        parts = {"ll": {flavor: families[family] for flavor, families in golden["ll"].items()}}
        parts |= {"ir_canonical": golden["ir_canonical"][family]} if family in golden["ir_canonical"] else {}
        return {"sha256": sha(json.dumps(parts, sort_keys=True, separators=(",", ":")))}

    return golden | {
        "aliases": aliases,
        "fingerprint": {family: fingerprint(family) for family in ("add", "mul")},
    }


@pytest.mark.parametrize("canonicalizer", ["", 'canonicalizer = "tiny:canonical"\n'])
def test_an_imported_file_is_judged_and_comes_out_byte_for_byte(rocke, golden, canonicalizer):
    rocke.edit("golden.toml", "refusals", canonicalizer + "refusals")
    third = third_generation(golden, {"newer": "new"})
    (rocke.root / "in.json").write_bytes(b"\xef\xbb\xbf" + saved(third).replace("\n", "\r\n").encode())
    assert "Stale" not in rocke.run("golden", "import", "in.json", code=0).out
    statuses = rocke.statuses(code=0)
    assert len(statuses) == 16 + 4 * bool(canonicalizer)
    assert statuses["add/-/old/index=3"] == "match"
    assert "imported" in rocke.run("golden", "log", "add/-/old/index=2", code=0).out
    assert rocke.run("golden", "export", "--generation", "3", code=0).out == saved(third)
    assert rocke.run("golden", "export", "--generation", "2", code=0).out == saved(golden)

    rocke.edit("tiny.py", "; {flavor}", ";  {flavor}")
    assert rocke.statuses("mul/-/new/index=0", code=1) == {"mul/-/new/index=0": "cosmetic"}
    assert "+ ;  new" in rocke.check("mul/-/new/index=0", code=1).out


def test_a_hash_that_does_not_match_is_kept_and_fails(rocke, golden):
    stale = third_generation(golden, {})
    golden["ll"]["new"]["mul"]["1"] = sha("something else")
    rocke.write("in.json", saved(stale))
    assert "Stale fingerprints: mul" in rocke.run("golden", "import", "in.json", code=0).out
    assert {c: s for c, s in rocke.statuses(code=1).items() if s != "match"} == {"mul/-/new/index=1": "drift"}
    assert rocke.run("golden", "export", "--generation", "2", code=0).out == saved(golden)
    rocke.bless()
    rocke.check(code=0)


def test_the_first_generation_must_be_told_its_flavor(rocke, golden):
    rocke.write("in.json", saved({"ll": golden["ll"]["old"], "ir_canonical": {}}))
    assert "--flavor" in rocke.run("golden", "import", "in.json", code=2).err
    rocke.run("golden", "import", "in.json", "--flavor", "old", code=0)
    rocke.check("*/-/old/*", code=0)
    assert rocke.statuses("add/-/new/index=0", code=1) == {"add/-/new/index=0": "new"}


def test_repeated_keys_are_named_and_nothing_is_imported(rocke):
    rocke.write(
        "in.json", f'{{"schema": 2, "ll": {{"new": {{"add": {{"0": "{sha("a")}", "0": "{sha("b")}"}}}}}}}}'
    )
    assert "ll/new/add/0" in rocke.run("golden", "import", "in.json", code=2).err
    assert not rocke.goldens()


def test_only_the_named_exceptions_refuse_and_a_crash_costs_one_index(rocke):
    rocke.edit("golden.toml", '["ValueError"]', "[]")
    rocke.edit(
        "tiny.py", "    own_ir(size)\n", '    own_ir(size)\n    size == 4 and __import__("os").abort()\n'
    )
    assert list(rocke.statuses("add/-/new/*", code=1).values()) == ["new", "new", "error", "error"]


def test_the_cache_serves_emitters_and_sees_what_ends_their_range(rocke):
    rocke.write("count", "4")
    rocke.edit(
        "parity/add_emit.py", "index >= len(SIZES)", 'index >= 4 and index >= int(open("count").read())'
    )
    rocke.bless()
    rocke.check(code=0)
    assert rocke.report(code=0)["cache"]["reused"] == 16
    rocke.write("count", "5")
    assert "add/-/new/index=4" in rocke.statuses(code=1)


def test_a_printed_traceback_refuses_with_its_whole_message(rocke):
    rocke.edit("tiny.py", "a size is positive", "bad size:\\n  it is negative")
    catching = "\ninner = main\ndef main():\n    try: return inner()\n    except ValueError:\n"
    rocke.edit(
        "parity/add_emit.py",
        "\nif __name__",
        catching + '        __import__("traceback").print_exc(); return 1\nif __name__',
    )
    reasons = [case["refused"] for case in rocke.report("*/-/new/index=2", code=1)["cases"]]
    assert reasons == ["ValueError: bad size:\n  it is negative"] * 2


def test_an_import_replaces_earlier_pins_and_exports_no_other_family(rocke, golden):
    rocke.write(
        "families/own.py",
        'from harness import family\n@family(params={"index": [0]}, kind="text")\ndef own(case): return "1"',
    )
    rocke.bless()
    del golden["ll"]["new"]["mul"]["3"]
    rocke.write("in.json", saved(golden))
    assert "1 earlier pins" in rocke.run("golden", "import", "in.json", code=0).out
    assert rocke.run("golden", "export", "--generation", "2", code=0).out == saved(golden)
    rocke.write("goldens/rocke.json", '{"ll": [], "aliases": 3}')
    assert "rocke.json" in rocke.run("golden", "export", "--generation", "3", code=2).err


def test_a_native_twin_must_be_built_and_agree(rocke):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")

    def build(source):
        subprocess.run(
            ["cc", "-o", rocke.root / "parity/add_emit", rocke.write("parity/add_emit.c", source)], check=True
        )

    rocke.bless()
    rocke.write("parity/add_emit.c", TWIN)
    assert "Build it" in rocke.bless(code=1).out
    build(TWIN)
    rocke.bless()
    rocke.check(code=0)
    build(TWIN.replace("{1, 2, -1, 4}", "{1, 3, -1, 4, 5}"))
    failing = {case["id"] for case in rocke.report("add/-/new/*", code=1)["cases"] if "violations" in case}
    assert failing == {"add/-/new/index=1", "add/-/new/index=3"}
    rocke.check("--without-engine", "native", code=0)

    (rocke.root / "parity/add_emit").rename(rocke.root / "parity/add_emit_c_5f3a")
    rocke.write("parity/add_emit_c_5f3a.d", "")
    rocke.check("add/-/new/index=0", code=0)
    shutil.copy(rocke.root / "parity/add_emit_c_5f3a", rocke.root / "parity/add_emit_c_77b0")
    assert "Delete the older builds" in rocke.check("add/-/new/index=0", code=1).out
    rocke.edit("golden.toml", "refusals", 'native = "parity/{name}_emit_c_7{hash}"\nrefusals')
    rocke.check("add/-/new/index=0", code=0)
