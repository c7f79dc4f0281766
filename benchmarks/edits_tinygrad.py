"""A project that holds tinygrad's source, so that the compiler itself can be edited."""

import sys
from pathlib import Path

from workload import Edit, Folder

REQUIREMENTS = Path(__file__).parent.parent / "examples/tinygrad/requirements.txt"

# Each is a family. `a` and `b` are square matrices.
KERNELS = {
    "add": "a + b",
    "relu": "a.relu()",
    "leaky_relu": "a.leaky_relu(0.125)",
    "gelu": "a.gelu()",
    "sigmoid": "a.sigmoid()",
    "tanh": "a.tanh()",
    "exp": "a.exp()",
    "log": "a.log()",
    "root": "a.sqrt()",
    "clip": "a.clip(0, 6)",
    "select": "(a < b).where(a, b)",
    "to_half": "a.half()",
    "transpose": "a.T + b",
    "pad": "a.pad(((1, 1), (1, 1))) * 2",
    "row_sum": "a.sum(axis=1)",
    "column_max": "a.max(axis=0)",
    "mean": "a.mean(axis=1)",
    "dot": "(a * b).sum(axis=1)",
    "pool": "a.reshape(1, 1, *a.shape).max_pool2d()",
    "matmul": "a.half().matmul(b.half(), dtype='float')",
}
ARCHS, SIZES = ["gfx942", "gfx1201"], [16, 32]

# tinygrad's patterns take their line numbers, so a new line above one would run every family.
EDITS = {
    "comment": Edit("tinygrad/codegen/opt/heuristic.py", "import itertools", "\n# Line {}.", reaches=0),
    "unreached": Edit("tinygrad/nn/optim.py", "for param in self.params: param.grad = None", "; _ = {}", 0),
    "one in twenty": Edit(
        "tinygrad/mixin/elementwise.py", "(neg_slope*self, self)", " if neg_slope != {} else 0", 0.05
    ),
}

RENDERING = """import os, re
os.environ["DEV"] = "NULL"
from tinygrad import Tensor
from tinygrad.codegen import full_rewrite_to_sink, line_rewrite, linearize, pm_linearize_cleanups
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer

def render(kernel, arch, size):
    call = kernel(Tensor.empty(size, size), Tensor.empty(size, size)).schedule_linear().src[-1]
    renderer = AMDLLVMRenderer(Target("AMD", "LLVM", arch))
    sink = full_rewrite_to_sink(call.src[0], renderer)
    text = renderer.render(line_rewrite(linearize(sink), pm_linearize_cleanups))
    return re.sub(r"@[Er]_\\w+", "@kernel", text)  # tinygrad numbers the names within a process.
"""
FAMILY = """from harness import family
from rendering import render

@family(params={{"size": {sizes}}})
def {name}(case):
    return render(lambda a, b: {kernel}, case.arch, case.params["size"])
"""
TEST = """import pytest
from rendering import render

@pytest.mark.parametrize("arch", {archs})
@pytest.mark.parametrize("size", {sizes})
def test_golden(arch, size, snapshot):
    assert render(lambda a, b: {kernel}, arch, size) == snapshot
"""


def generate(project: Folder) -> None:
    install = ("pip", "install", "--quiet", "--link-mode=copy", "--target", "packages")
    project.run(sys.executable, "-m", "uv", *install, "--requirements", str(REQUIREMENTS))
    (project.root / "packages/tinygrad").rename(project.root / "tinygrad")
    project.write("golden.toml", f"archs = {ARCHS}\n")
    project.write("rendering.py", RENDERING)
    for name, kernel in KERNELS.items():
        project.write(f"families/{name}.py", FAMILY.format(name=name, kernel=kernel, sizes=SIZES))
        project.write(f"test_{name}.py", TEST.format(kernel=kernel, archs=ARCHS, sizes=SIZES))
