"""The whole move from rocKE as docs/rocke.md describes it: two golden files, and an arch for each index."""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[3] / "docs/rocke.md").read_text()
PLATFORM, LIBRARY = (f"{part}/llvm_gfx_all.json" for part in ("platform", "library"))

# As in rocKE, the IR has no target-cpu, and each index picks its arch.
EMITTER = """
import sys
import tiny

def main():
    index = int(sys.argv[1])
    if index >= len(CONFIGS):
        print(f"Unknown config {index}", "Known: see CONFIGS", sep="\\n", file=sys.stderr)
        return 1
    sys.stdout.write(getattr(tiny, LOWER)(**CONFIGS[index]))

if __name__ == "__main__":
    sys.exit(main())
"""
COMPILER = '''
def kernel(arch, words):
    if not words:
        raise ValueError("a tile has words")
    return f"""target triple = "amdgcn-amd-amdhsa"
@tile = internal addrspace(3) global [{words} x i32] undef, align 4
define amdgpu_kernel void @copy_{arch.replace("-", "_")}(ptr addrspace(1) %out, i32 %x) {{
  %y = mul i32 %x, 3
  store volatile i32 %y, ptr addrspace(3) @tile, align 4
  store i32 %y, ptr addrspace(1) %out, align 4
  ret void
}}
"""

def arguments(arch, words):
    return f"out: ptr, x: i32, {words}\\n"
'''
FAMILIES = {
    "platform/parity/copy": ("kernel", [("gfx942", 8), ("gfx942", 0), ("gfx950", 20000), ("gfx1151", 8)]),
    "platform/parity/conv_abi": ("arguments", [("gfx942", 1)]),
    "library/parity/attention": ("kernel", [("gfx1201", 16)]),
}


def add_emitter(project, path, lower, configs):
    table = [{"arch": arch, "words": words} for arch, words in configs]
    project.write(f"{path}_emit.py", f"LOWER, CONFIGS = {lower!r}, {table!r}" + EMITTER)


def recorded(project, part, aliases):
    """The golden file of generation 3, made as rocKE makes it: by running each emitter as a program."""
    env, hashes = {"PYTHONPATH": str(project.root / "python"), "PYTHONDONTWRITEBYTECODE": "1"}, {}
    for script in (project.root / part).glob("parity/*_emit.py"):
        own = hashes[script.stem.removesuffix("_emit")] = {}
        for index in map(str, range(512)):
            done = project.run(sys.executable, "-S", str(script), index, env=env)
            if "unknown config" in done.err.lower():
                break
            if not done.code:
                own[index] = sha(done.out)
    by_flavor = {"llvm22": hashes, f"{part}-only": {name: {"0": sha(name)} for name in hashes}}
    parts = {name: {"ll": {flavor: each[name] for flavor, each in by_flavor.items()}} for name in hashes}
    prints = {
        n: {"sha256": sha(json.dumps(v, sort_keys=True, separators=(",", ":")))} for n, v in parts.items()
    }
    top = {"schema": 2, "ll": by_flavor, "ir_canonical": {}, "aliases": aliases, "fingerprint": prints}
    return json.dumps(top, indent=2, sort_keys=True) + "\n"


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def in_manual(language, holding):
    return next(block for block in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S) if holding in block)


def exported(project, *name, code=0):
    done = project.run("golden", "export", "--generation", "3", *name, code=code)
    return done.err if code else done.out


@pytest.fixture
def rocke(empty):
    empty.write("golden.toml", in_manual("toml", "[[indexed]]"))
    empty.write("python/arch_of.py", in_manual("python", "def "))
    empty.write("python/tiny.py", COMPILER)
    for path, (lower, configs) in FAMILIES.items():
        add_emitter(empty, path, lower, configs)
    empty.write(PLATFORM, recorded(empty, "platform", {"llvm23": "llvm22"}))
    empty.write(LIBRARY, recorded(empty, "library", {}))
    return empty


@pytest.fixture
def imported(rocke):
    for file in (PLATFORM, LIBRARY):
        rocke.run("golden", "import", file, code=0)
    return rocke


def test_import_drift_with_evidence_bless_and_export(rocke, toolchain_of):
    toolchain_of("llvm22")
    before = {file: (rocke.root / file).read_text() for file in (PLATFORM, LIBRARY)}
    for line in in_manual("sh", "golden import").splitlines():
        command, _, target = line.partition(" > ")
        printed = rocke.run(*command.split(), code=0).out
        if target:
            rocke.write(target, printed)
    assert {file: (rocke.root / file).read_text() for file in before} == before

    rocke.edit("python/tiny.py", "mul i32 %x, 3", "mul i32 %x, 5")
    done = rocke.check("copy", "--evidence", "all", "--json", "report.json", code=1)
    assert "3 cases in copy, every arch but gfx1201" in done.out
    cases = {case["id"]: case for case in json.loads((rocke.root / "report.json").read_text())["cases"]}
    for index in (0, 2, 3):  # Index 2 fits only the LDS of its own arch.
        assert cases[f"copy/-/llvm22/index={index}"]["machine_code"]["identical"] is False
        assert cases[f"copy/-/llvm22/index={index}"]["behaviour"]["verdict"] == "differs"

    rocke.bless()
    newest = max(
        map(json.loads, rocke.goldens("blessings/*").values()), key=lambda r: r["reason"] == "Intended"
    )
    assert newest["verified"]["llvm22"]["compiled"] == 4
    assert exported(rocke, PLATFORM) == recorded(rocke, "platform", {"llvm23": "llvm22"}) != before[PLATFORM]
    assert exported(rocke, LIBRARY) == recorded(rocke, "library", {}) != before[LIBRARY]


def test_a_change_of_arch_is_reviewed_and_judged_though_the_text_stays(imported):
    imported.edit("python/arch_of.py", '["arch"]', '["arch"].replace("gfx950", "gfx90a")')
    out = imported.check("--evidence", "none", code=1).out
    assert "arch of copy index=2 changed: gfx950 → gfx90a" in out and "lds_fits" in out


def test_a_new_index_or_emitter_is_only_new_and_joins_the_file_of_its_folder(imported):
    add_emitter(imported, "library/parity/attention", "kernel", [("gfx1201", 16), ("gfx11-generic", 4)])
    add_emitter(imported, "library/parity/norm", "kernel", [("gfx942", 4)])
    assert not imported.report("--evidence", "none", code=1)["changed_rules"]
    imported.bless()
    assert b"rule arch.index=1 gfx11-generic\n" in imported.goldens()["attention.pins"]
    assert list(json.loads(exported(imported, LIBRARY))["ll"]["llvm22"]) == ["attention", "norm"]
    assert exported(imported, PLATFORM) == (imported.root / PLATFORM).read_text()
    assert PLATFORM in exported(imported, code=2)


def test_a_pattern_finds_the_arch_in_the_name_or_the_output(rocke):
    toml = (rocke.root / "golden.toml").read_text()
    rocke.write("golden.toml", re.sub(r"(?m)^arch = .*", "arch_pattern = 'gfx[0-9a-f]+'", toml))
    add_emitter(rocke, "library/parity/gfx90a_gemm", "kernel", [("other", 4)])
    rocke.bless()
    rules = {
        name: re.findall(rb"rule arch\.index=(.*)", text) for name, text in rocke.goldens("*.pins").items()
    }
    assert rules["copy.pins"] == [b"0 gfx942", b"2 gfx950", b"3 gfx1151"]
    assert (rules["gfx90a_gemm.pins"], rules["conv_abi.pins"]) == ([b"0 gfx90a"], [])


def test_a_broken_arch_function_is_named(rocke):
    rocke.edit("python/arch_of.py", '["arch"]', '["target"]')
    assert "KeyError: 'target'" in rocke.check(code=2).err


def test_no_import_takes_another_files_place_unasked(imported):
    before = imported.goldens()
    shutil.copy(imported.root / PLATFORM, imported.root / "copy.json")
    assert f"--as {PLATFORM}" in imported.run("golden", "import", "copy.json", code=2).err
    imported.write("other.json", json.dumps({"schema": 2, "ll": {"llvm22": {"norm": {"0": sha("")}}}}))
    assert "--as NAME" in imported.run("golden", "import", "other.json", "--as", LIBRARY, code=2).err
    imported.run("golden", "import", "copy.json", "--as", PLATFORM, code=0)
    assert imported.goldens() == before


def test_what_the_first_release_kept_opens_whole_and_survives_a_second_file(rocke):
    platform = (rocke.root / PLATFORM).read_text()
    rocke.run("golden", "import", PLATFORM, code=0)
    rest = {"ll": {"platform-only": json.loads(platform)["ll"]["platform-only"]}, "ir_canonical": {}}
    rocke.write("goldens/rocke.json", json.dumps(rest | {"schema": 2, "aliases": {"llvm23": "llvm22"}}))
    assert exported(rocke) == platform
    rocke.run("golden", "import", LIBRARY, code=0)
    assert (exported(rocke, "earlier"), exported(rocke, LIBRARY)) == (
        platform,
        (rocke.root / LIBRARY).read_text(),
    )
    rocke.run("golden", "import", PLATFORM, code=0)
    assert list(json.loads(rocke.goldens()["rocke.json"])["files"]) == [LIBRARY, PLATFORM]


def test_each_emitter_imports_the_modules_of_its_own_folder(empty):
    empty.write("golden.toml", '[[indexed]]\nemitters = "*/*_emit.py"\nkinds = { a = "text", b = "text" }')
    main = "def main():\n    import late\n    assert sys.argv[1] == '0', 'unknown config'\n"
    for part in "ab":
        empty.write(f"{part}/{part}_emit.py", f"import sys, early\n{main}    print(early.N, late.N)")
        for module in ("early", "late"):
            empty.write(f"{part}/{module}.py", f"N = {part!r}")
    empty.run("rebless", "--yes", "--reason", "first", "--jobs", "1", code=0)
    for part in "ab":
        assert sha(f"{part} {part}\n") in "".join(f.read_text() for f in empty.root.glob(f"goldens/{part}.*"))
    empty.check(code=0)
    empty.write("b/late.py", "N = 'changed'")
    assert "1 of 2 cases drifted" in empty.check(code=1).out
