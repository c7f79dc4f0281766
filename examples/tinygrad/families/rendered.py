"""The LLVM IR that tinygrad renders for AMD. No tensor is realized, so no GPU is needed."""

from tinygrad import Tensor
from tinygrad.codegen import full_rewrite_to_sink, line_rewrite, linearize, pm_linearize_cleanups
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer

from harness import Case, family


def render(result: Tensor, case: Case) -> str:
    (call,) = result.schedule_linear().src
    renderer = AMDLLVMRenderer(Target("AMD", "LLVM", case.arch))
    kernel = full_rewrite_to_sink(call.src[0], renderer)
    return renderer.render(line_rewrite(linearize(kernel), pm_linearize_cleanups))


# tinygrad numbers the kernels of a process that would have one name, so each case gets its own process.
@family(isolate=True)
def leaky_relu(case: Case) -> str:
    return render(Tensor.empty(1024).leaky_relu(0.125), case)


@family(isolate=True)
def row_sum(case: Case) -> str:
    return render(Tensor.empty(4, 256).sum(axis=1), case)
