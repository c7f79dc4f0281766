"""The figures of PTX: classes of instructions, and the resources that ptxas reported."""

import re
from collections.abc import Callable, Iterator

from harness.kinds import ptx
from harness.kinds.llvm import debug
from harness.kinds.ptx import statements
from harness.llvm import archs
from harness.llvm.targets.nvptx import ptxas, synchronization
from harness.llvm.targets.target import Destination, Target

_ACCESS = r"(ld|ldu|st|atom|red)\b"
_CLASSES = {
    "global accesses": re.compile(rf"{_ACCESS}.*\.global"),
    "shared accesses": re.compile(rf"{_ACCESS}.*\.shared|(ld|st)matrix"),
    "local accesses": re.compile(rf"{_ACCESS}.*\.local"),
    "generic accesses": re.compile(rf"{_ACCESS}(?!.*\.(param|const))"),
    "async copies": re.compile(r"cp\.(reduce\.)?async\.(?!.*(_group|wait_all|mbarrier\.arrive))"),
    "matrix": re.compile(r"(wgmma\.|wmma\.|tcgen05\.)?mma"),
    "calls": re.compile(r"call\b"),
    "branches": re.compile(r"br[ax]\b"),
    "barriers": re.compile(r"bar(rier)?\.|mbarrier\.(arrive|try_wait|test_wait)"),
    "fences": re.compile(r"fence|membar|wgmma\.fence"),
}
# By figure: the words after its number in ptxas' report, and how to combine the functions' numbers.
_RESOURCES: dict[str, tuple[str, Callable[[list[int]], int]]] = {
    "registers": ("registers", max),
    "spill bytes": ("bytes spill stores", sum),
    "stack bytes": ("bytes stack frame", max),
    "shared memory bytes": ("bytes smem", max),
    "named barriers": ("barriers", max),
}
_REPORT = re.compile(rf"^{ptxas.REPORT}(.*)", re.MULTILINE)
_INSTRUCTION = re.compile(r"(?:@\S+ )?([a-z][\w.:]*)(?: .*)?;")
_TARGET_LINE = re.compile(r"^\.target .*", re.MULTILINE)
_NEWEST_PTX = {22: 90, 20: 87, 19: 85, 18: 83}  # From each release of LLVM on.


def _mnemonics(assembly: str) -> Iterator[str]:
    return (found[1] for each in statements.read(assembly) if (found := _INSTRUCTION.fullmatch(each)))


def _resources(assembly: str) -> dict[str, int]:
    report = "\n".join(_REPORT.findall(assembly))
    if not report.startswith("release"):
        return {}
    found = {}
    for name, (words, combine) in _RESOURCES.items():
        numbers = list(map(int, re.findall(rf"(\d{{1,18}}) {words}", report)))
        # ptxas leaves out shared memory that is not used.
        if numbers or (name == "shared memory bytes" and "registers" in found):
            found[name] = combine(numbers or [0])
    return found


def _unmeasured(assembly: str) -> str:
    first = next(iter(_REPORT.findall(assembly)), ptxas.NOT_MEASURED + "ptxas was not run")
    return "" if first.startswith("release") else f"registers and spills {first}"


def _measured_by(assembly: str) -> str:
    first = next(iter(_REPORT.findall(assembly)), "")
    return first.replace("release", "ptxas") if first.startswith("release") else ""


def _complete(destination: Destination, text: str, major: int) -> Destination:
    """Fills in what Triton leaves out: the triple, the arch's full instruction set and the newest PTX."""
    if destination.triple:
        return destination
    arch = re.sub(r"^sm_(9\d|\d{3})\b", r"\g<0>a", destination.arch)
    newest = next((version for since, version in _NEWEST_PTX.items() if major >= since), None)
    if newest and not any(feature.startswith("+ptx") for feature in archs.split(arch)[1]):
        arch += f":ptx{newest}+"
    return Destination("nvptx64-nvidia-cuda", arch)


def _restore(assembly: str, text: str) -> str:
    """Puts back the flag `debug`. LLVM writes it for debug information, and ptxas then optimizes less."""
    levels = debug.levels_in(text) if '"Debug Info Version"' in text else []
    if not levels:
        return assembly
    flag = ", debug" if "FullDebug" in levels else ptxas.LINE_TABLES
    return _TARGET_LINE.sub(rf"\g<0>{flag}", assembly)


TARGET = Target(
    ptx.KIND,
    _mnemonics,
    ptx.KIND.canonicalize,
    _CLASSES,
    _resources,
    _unmeasured,
    _measured_by,
    costs=("spill bytes", "stack bytes", "local accesses", "generic accesses"),
    compare_and_swap=re.compile(r"atom\..*cas\b"),
    weakened=synchronization.weakened,
    attributes=re.compile(r"nvvm[-.].*"),
    triples=re.compile("nvptx(64)?(-|$)"),
    archs=re.compile("sm_"),
    signs=re.compile(r"ptx_kernel|nvvm\."),
    short_pointer_spaces=frozenset({3, 4, 5, 6, 7}),
    complete=_complete,
    restore=_restore,
)
