"""What the benchmarks of the gate share: a generated project, and timing a command in it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ARCHS = ["gfx90a", "gfx942", "gfx950", "gfx1151", "gfx1201"]
FLAVORS = ["llvm20", "llvm22", "llvm23"]
BLESS = ("rebless", "--yes", "--reason", "Benchmark", "--evidence", "none")
PYTEST = ("pytest", "-q", "-p", "no:cacheprovider", "-p", "no:schemathesis")

COMPILER = """from llvmlite import ir

I32, F32 = ir.IntType(32), ir.FloatType()


def lower(name, salt, arch, flavor, n, steps={steps}):
    module = ir.Module(name)
    module.triple = "amdgcn-amd-amdhsa"
    signature = ir.FunctionType(ir.VoidType(), [F32.as_pointer(1), I32])
    kernel = ir.Function(module, signature, f"{{name}}_{{arch}}")
    kernel.calling_convention = "amdgpu_kernel"
    b = ir.IRBuilder(kernel.append_basic_block("entry"))
    (data, index), total = kernel.args, F32(int(flavor[4:]))
    for step in range(steps + n):
        at = b.add(index, I32(salt * 1000 + step * (n + 1)), "at", flags=["nsw"])
        value = b.load(b.gep(data, [at], name="address"), "value", align=4)
        total = b.fadd(total, b.fmul(value, F32(step + 0.5), "scaled"), "total")
    b.store(total, data)
    b.ret_void()
    return str(module)
"""

TINY_COMPILER = """def lower(name, salt, arch, flavor, n):
    head = f"define i32 @{name}_{arch}_{flavor}(i32 %x)"
    return f"{head} {{\\n  %y = add nsw i32 %x, {n}\\n  ret i32 %y\\n}}\\n"
"""

FAMILY = """import compiler
from harness import family

SALT = {salt}


@family(params={{"n": range({points})}})
def {name}(case):
    return compiler.lower("{name}", SALT, case.arch, case.flavor, case.params["n"])
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # Of the command and all that it started.
    out: str


@dataclass(frozen=True)
class Edit:
    """An addition to the compiler that changes no output."""

    file: str
    after: str
    addition: str  # With {} for a number, so that no state comes twice.
    reaches: float  # The share of the families that must run.


@dataclass(frozen=True)
class Folder:
    root: Path

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def generate(self, families: int, points: int, compiler: str) -> list[str]:
        """Each family has 15 cases for each point."""
        names = [f"family{number}" for number in range(families)]
        self.write("golden.toml", f"archs = {ARCHS}\nflavors = {FLAVORS}\n")
        self.write("compiler.py", compiler)
        for salt, name in enumerate(names):
            self.write(f"families/{name}.py", FAMILY.format(name=name, salt=salt, points=points))
        return names

    def use_no_toolchains(self) -> None:
        """Then the figures do not depend on the LLVMs in this machine's GOLDEN_TOOLCHAINS."""
        (self.root / ".toolchains").mkdir()

    def run(self, *argv: str, status: int = 0) -> Cost:
        env = {name: value for name, value in os.environ.items() if name != "CI"}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        if (self.root / ".toolchains").exists():
            env.pop("GOLDEN_TOOLCHAINS", None)
        before, started = os.times(), time.perf_counter()
        done = subprocess.run(argv, cwd=self.root, env=env, capture_output=True, text=True)
        wall, after = time.perf_counter() - started, os.times()
        if done.returncode != status:
            sys.exit(f"{argv} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Cost(wall, sum(after[2:4]) - sum(before[2:4]), done.stdout)


@contextmanager
def folder() -> Iterator[Folder]:
    with tempfile.TemporaryDirectory(prefix="golden-benchmark-") as path:
        yield Folder(Path(path))
