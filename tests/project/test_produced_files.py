"""A `[[files]]` family whose command writes its files."""

import shutil

import pytest

TOML = """
archs = ["sm_90", "sm_90a"]
[[files]]
name = "built"
run = ["sh", "build.sh", "{arch}"]
env = { OUT = "{tmp}" }
glob = "{tmp}/*.txt"
kind = "text"
"""
BUILD = """
for name in $(cat kernels); do echo "$name on $1" > "$OUT/$name.txt"; done
[ "$1" = sm_90 ] || echo fast > "$OUT/wgmma.txt"
"""
CASES = ["built/sm_90/-/file=add.txt", "built/sm_90a/-/file=add.txt", "built/sm_90a/-/file=wgmma.txt"]


@pytest.fixture
def built(empty):
    empty.write("golden.toml", TOML)
    empty.write("build.sh", BUILD)
    empty.write("kernels", "add")
    return empty


def errors(project):
    return {case["id"]: case["error"] for case in project.report(code=1)["cases"] if "error" in case}


def test_the_cache_and_other_revisions_follow_what_the_command_reads(built, real_launchers):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    built.bless()
    built.commit()
    assert built.statuses(code=0) == dict.fromkeys(CASES, "match")
    assert built.report(code=0)["cache"]["reused"] == 3
    built.write("kernels", "add mul")
    assert built.statuses(code=1)["built/sm_90/-/file=mul.txt"] == "new"
    built.edit("build.sh", "echo fast", "echo faster")
    commit = built.commit("Go faster")
    assert "+ faster" in built.run("golden", "diff", "HEAD^", "HEAD", code=1).out
    assert commit[:7] in built.run("golden", "blame", CASES[2]).out


def test_a_command_that_fails_or_writes_nothing_loses_no_pin(built):
    built.bless()
    before = built.goldens()
    built.write("build.sh", BUILD + '[ "$1" = sm_90 ] || { echo "2 tests failed"; exit 3; }\n')
    assert errors(built) == dict.fromkeys(CASES, "`sh build.sh sm_90a` exited with status 3")
    assert "2 tests failed" in built.bless(code=1).out
    built.write("build.sh", '[ "$1" = sm_90 ] && exit\n' + BUILD)
    assert "matches no file for sm_90." in errors(built)[CASES[0]]
    assert built.goldens() == before

    built.write("golden.toml", TOML + 'unsupported = { sm_90 = "not shipped" }\n')
    assert built.statuses("built/sm_90", code=1) == {"built/sm_90/-/-": "new", CASES[0]: "removed"}


def test_a_command_that_hangs_is_stopped_with_its_children(built, until, is_running):
    built.write("golden.toml", TOML.replace(', "sm_90a"', "") + "timeout = 0.5\n")
    built.write("build.sh", "sleep 100 & echo $! > pid; wait")
    assert "timed out after 0.5 s" in errors(built)["built/sm_90/-/-"]
    until(lambda: not is_running((built.root / "pid").read_text()))


def test_rebless_runs_the_command_again(built):
    built.edit("build.sh", "echo fast", "echo $$")
    assert "nondeterministic" in built.bless(code=1).out


def test_one_run_serves_every_arch_block_and_spawned_worker(built):
    toml = TOML.replace(', "{arch}"', "").replace("*.txt", "*{arch}*.txt")
    second = toml[toml.index("[[") :].replace("built", "again")
    built.write("golden.toml", 'start_method = "spawn"' + toml + second)
    built.write("build.sh", 'echo >> runs; for arch in $(cat kernels); do echo 1 > "$OUT/k-$arch.txt"; done')
    built.write("kernels", "sm_90 sm_90a")
    assert list(built.statuses("built", code=1)) == [
        f"built/{a}/-/file=k-{a}.txt" for a in ("sm_90", "sm_90a")
    ]
    assert (built.root / "runs").read_text() == "\n"
    built.write("kernels", "sm_90 sm_90a sm_100")
    assert "k-sm_100.txt fits" in errors(built)["built/sm_90/-/-"]


def test_each_flavor_runs_it_and_a_missing_output_is_an_error(built):
    flavors = 'flavors = ["a", "b"]\nflavor.a.env = { ASM = "s" }\nflavor.b.env = { ASM = "other" }'
    built.write(
        "golden.toml", flavors + TOML.replace('kind = "text"', 'outputs = { txt = "text", s = "text" }')
    )
    built.write("build.sh", 'echo 1 > "$OUT/add.txt"; echo 2 > "$OUT/add.$ASM"')
    statuses = built.statuses("built/sm_90/*#s", code=1)
    assert statuses == {"built/sm_90/a/file=add#s": "new", "built/sm_90/b/file=add#s": "error"}
