import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from harness.llvm.toolchains.compiler import Accepted, Assembly, Compiler, Rejected, Unavailable
from harness.llvm.toolchains.finding import Toolchain

Find = Callable[[str], Toolchain]

TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
GOOD = f"""{TRIPLE}%pair = type {{ i32, i64 }}
define amdgpu_kernel void @k(ptr addrspace(1) %p, i1 %c) {{
  %slot = alloca %pair, addrspace(5)
  %b = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  store i64 %b, ptr addrspace(1) %p
  ret void
}}
"""
# On wave64 no instruction gives this ballot, and LLVM ends the process.
ABORTS = f"""{TRIPLE}define i32 @f(i32 %x) {{
  %c = icmp eq i32 %x, 7
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  ret i32 %b
}}
"""
UNDOMINATED = TRIPLE + "define i32 @f() {\n %a = add i32 %b, 1\n %b = add i32 %a, 1\n ret i32 %a\n}\n"
HOST = """target triple = "x86_64-unknown-linux-gnu"
define void @host() {
  call void asm sideeffect "nop", ""()
  ret void
}
"""


def test_ir_that_aborts_llvm_costs_one_module(compiler: Compiler) -> None:
    assert compiler.verify(ABORTS, "gfx942") == Accepted()
    result = compiler.compile(ABORTS, "gfx942")
    assert isinstance(result, Rejected)
    assert "Cannot select" in result.message
    assert "/" not in result.message and "0x" not in result.message
    assert isinstance(compiler.compile(GOOD, "gfx950"), Assembly)


@pytest.mark.parametrize("flavor", ["llvm20", "llvm23"])
def test_a_toolchain_with_a_library_verifies_without_its_programs(toolchain_of: Find, flavor: str) -> None:
    toolchain = toolchain_of(flavor)
    assert toolchain.has_library
    server = subprocess.Popen(toolchain.server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    # No program can be started with a NUL in a flag. Without a triple, the library ignores features.
    request = {"text": GOOD, "triple": "", "cpu": "", "features": ["\0"], "link": [], "task": "verify"}
    with server:
        print(json.dumps(request | {"quick": True}), file=server.stdin, flush=True)
        _, answer = (json.loads(server.stdout.readline()) for _ in range(2))
    assert answer == {"status": 0, "text": ""}


def test_ir_that_aborts_the_parser_is_rejected(compiler: Compiler) -> None:
    flags = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'
    result = compiler.verify(UNDOMINATED + flags, "gfx942")
    assert isinstance(result, Rejected) and "does not dominate" in result.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD + "junk", "module:9:1: error: expected top-level entity"),
        (UNDOMINATED, "does not dominate all uses"),
        (GOOD + "\0junk", "NUL"),
    ],
    ids=["syntax", "verifier", "binary"],
)
def test_bad_ir_is_rejected_with_the_reason(compiler: Compiler, text: str, words: str) -> None:
    for result in (compiler.verify(text, "gfx942"), compiler.compile(text, "gfx942")):
        assert isinstance(result, Rejected)
        assert words in result.message and "/" not in result.message


@pytest.mark.parametrize("text", [GOOD, GOOD + "junk"], ids=["good", "unreadable"])
def test_an_unknown_arch_is_not_the_modules_fault(compiler: Compiler, text: str) -> None:
    for result in (compiler.verify(text, "gfx9999"), compiler.compile(text, "gfx9999")):
        assert isinstance(result, Unavailable) and "does not know the arch gfx9999" in result.reason


def test_an_unknown_target_or_feature_is_unavailable(compiler: Compiler) -> None:
    target = compiler.verify(GOOD.replace("amdgcn-amd-amdhsa", "abacus-none-none"), "-")
    assert isinstance(target, Unavailable) and "abacus" in target.reason
    feature = compiler.compile(GOOD, "gfx942:warp+")
    assert isinstance(feature, Unavailable) and "+warp" in feature.reason


def test_only_llvm_20_lacks_gfx1250(compiler: Compiler) -> None:
    expected = Unavailable if compiler.toolchain.major == 20 else Assembly
    assert isinstance(compiler.compile(GOOD, "gfx1250"), expected)


def test_features_of_the_arch_reach_llvm(compiler: Compiler) -> None:
    result = compiler.compile(GOOD, "gfx90a:sramecc-:xnack+")
    assert isinstance(result, Assembly) and "gfx90a:sramecc-:xnack+" in result.text


def test_without_an_arch_the_modules_own_is_used(compiler: Compiler) -> None:
    own = '; "target-cpu"="gfx90a"\n' + GOOD.replace("%c) {", '%c) "target-cpu"="gfx1151" {')
    result = compiler.compile(own, "-")
    assert isinstance(result, Assembly) and "-gfx1151" in result.text
    assert isinstance(compiler.compile(GOOD, "-"), Unavailable)


def test_a_module_without_a_target_or_an_arch_verifies_but_does_not_compile(compiler: Compiler) -> None:
    text = 'target triple = "unknown-unknown-unknown"\ntarget datalayout = ""\ndefine void @f() { ret void }'
    assert compiler.verify(text, "gfx942") == Accepted()
    assert isinstance(compiler.compile(text, "-"), Unavailable)


def test_several_modules_are_taken_one_by_one(compiler: Compiler) -> None:
    result = compiler.compile(GOOD + HOST + GOOD, "gfx942")
    assert isinstance(result, Assembly)
    assert result.text.count(".amdhsa_kernel k") == 2 and "host:" in result.text
    second = compiler.verify(GOOD + UNDOMINATED, "gfx942")
    assert isinstance(second, Rejected) and second.message.startswith("module 2 of 2: ")


def test_a_header_in_a_comment_and_odd_bytes_are_harmless(compiler: Compiler) -> None:
    text = "\ufeff" + GOOD.replace("  ret", f"  ; {TRIPLE}  ret") + '@s = constant [3 x i8] c"é\udcff"\n'
    assert compiler.verify(text, "gfx942") == Accepted()


def test_assembly_does_not_depend_on_what_came_before(compiler: Compiler) -> None:
    compiler.compile(GOOD.replace("i32, i64", "i8"), "gfx1201")
    with Compiler(compiler.toolchain, None) as fresh:
        assert fresh.compile(GOOD, "gfx1201") == compiler.compile(GOOD, "gfx1201")


def test_a_later_run_compiles_only_what_is_new(toolchain_of: Find, tmp_path: Path) -> None:
    def compiles(text: str, arch: str, toolchain: Toolchain) -> int:
        with Compiler(toolchain, tmp_path) as compiler:
            assert compiler.compile(text, arch) == compiler.compile(text, arch)
            return compiler.compiled

    llvm = toolchain_of("llvm22")
    assert [compiles(text, "gfx942", llvm) for text in (GOOD, ABORTS, GOOD, ABORTS)] == [1, 1, 0, 0]
    assert compiles(GOOD, "gfx950", llvm) == 1
    assert compiles(GOOD, "gfx942", replace(llvm, identity="rebuilt")) == 1


def test_a_damaged_entry_is_a_miss(toolchain_of: Find, tmp_path: Path) -> None:
    with Compiler(toolchain_of("llvm22"), tmp_path) as compiler:
        first = compiler.compile(GOOD, "gfx942")
        (entry,) = tmp_path.glob("*/*")
        entry.write_bytes(entry.read_bytes()[:-9])
        assert [compiler.compile(GOOD, "gfx942") for _ in range(2)] == [first, first]
        assert compiler.compiled == 2


def test_a_cache_that_cannot_be_written_costs_nothing(toolchain_of: Find, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    with Compiler(toolchain_of("llvm22"), tmp_path / "file") as compiler:
        assert all(isinstance(compiler.compile(GOOD, "gfx942"), Assembly) for _ in range(2))
        assert compiler.compiled == 1


def test_callers_that_ask_at_once_share_one_compile(toolchain_of: Find, tmp_path: Path) -> None:
    llvm = toolchain_of("llvm22")
    with Compiler(llvm, tmp_path) as one, Compiler(llvm, tmp_path) as other, ThreadPoolExecutor(6) as pool:
        (result,) = set(pool.map(lambda compiler: compiler.compile(GOOD, "gfx942"), [one, other] * 3))
    assert isinstance(result, Assembly)
    assert one.compiled + other.compiled == 1


@pytest.fixture
def hanging(tmp_path: Path) -> Toolchain:
    """A clang that records its process and then never answers."""
    program = tmp_path / "clang"
    program.write_text(f"#!/bin/sh\necho $$ >> '{tmp_path}/pids'\nexec sleep 60\n")
    program.chmod(0o755)
    (tmp_path / "pids").touch()
    return Toolchain("clang", (str(program),), "22.0.0", "clang (LLVM 22.0.0)", "hanging")


@pytest.fixture
def started(tmp_path, until):
    def started(count):
        until(lambda: (tmp_path / "pids").read_text().count("\n") == count)
        return [int(pid) for pid in (tmp_path / "pids").read_text().split()]

    return started


def test_a_hang_is_ended_and_not_cached(hanging, tmp_path, started, until, is_running):
    with Compiler(hanging, tmp_path / "cache", timeout=0.5) as compiler:
        for _ in range(2):
            result = compiler.compile(GOOD, "gfx942")
            assert isinstance(result, Unavailable) and "did not finish in 0.5 s" in result.reason
        until(lambda: not any(map(is_running, started(2))))


def test_a_kill_is_no_rejection_and_is_not_cached(hanging, tmp_path, started):
    with ThreadPoolExecutor(1) as pool, Compiler(hanging, tmp_path / "cache") as compiler:
        asked = pool.submit(compiler.compile, GOOD, "gfx942")
        os.kill(started(1)[0], signal.SIGKILL)
        result = asked.result()
    assert isinstance(result, Unavailable) and "SIGKILL" in result.reason
    assert not list(tmp_path.glob("cache/*/*"))


def test_callers_run_side_by_side_until_close(hanging, started, until, is_running):
    with ThreadPoolExecutor(2) as pool, Compiler(hanging, None) as compiler:
        asked = [pool.submit(compiler.compile, GOOD, arch) for arch in ("gfx942", "gfx950")]
        pids = started(2)
    assert all(isinstance(one.result(), Unavailable) for one in asked)
    assert isinstance(compiler.compile(GOOD, "gfx90a"), Unavailable)
    until(lambda: not any(map(is_running, pids)))


def test_llvm_ends_when_its_parent_is_killed(hanging, started, until, is_running):
    script = (
        "from harness.llvm.toolchains.compiler import Compiler, Toolchain\n"
        f"Compiler({hanging}, None).compile({GOOD!r}, 'gfx942')"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        try:
            (pid,) = started(1)
        finally:
            parent.kill()
    until(lambda: not is_running(pid))


def test_workers_need_nothing_installed() -> None:
    script = "import harness.invariants, harness.llvm.toolchains.compiler, harness.llvm.machine"
    subprocess.run([sys.executable, "-S", "-c", script], cwd=Path(__file__).parents[2], check=True)
