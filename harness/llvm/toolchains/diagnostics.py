"""Reads what LLVM printed: whose fault a failure is, and the words worth passing on."""

import re
import signal

from harness.subprocesses import ending

_UNKNOWN_TARGET = re.compile(
    r"unrecognized architecture|unable to get target for|unknown target triple|unable to create target"
    r"|No available targets are compatible|Unable to find target for this triple"
)
_UNKNOWN_CPU = re.compile(
    r"^'([^']*)' is not a recognized processor|^error: unknown target CPU '([^']*)'", re.M
)
_UNKNOWN_FEATURE = re.compile(r"^'([^']*)' is not a recognized feature.*\n?", re.M)
_NO_ASSEMBLER = "Inline asm not supported by this streamer"
_NO_MEMORY = re.compile(r"^LLVM ERROR: out of memory|std::bad_alloc|^MemoryError", re.M)
_CRASH_REPORT = re.compile(r"^(PLEASE submit a bug report|Stack dump|\d+ errors? generated).*", re.M | re.S)
_PROGRAM = re.compile(r"^(?:/[^:\n]*/)?(?:opt|llc|clang)(?:-\d+)?: ", re.M)
_INPUT = re.compile(r"<stdin>|<string>|^-(?=:)", re.M)
_NODE_ADDRESS = re.compile(r"\b0x[0-9a-f]{9,12}\b")
_SOURCE_OF_ASSERTION = re.compile(r"^(?:\S+: )?/\S*/(\S+:\d+: .*Assertion)", re.M)
_FAULTS = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP)
_MAX_LINES, _MAX_COLUMNS = 20, 400


def lacking(log: str, triple: str, features: tuple[str, ...]) -> str | None:
    """What the toolchain does not know. LLVM mostly just warns, and compiles for something else."""
    if triple and _UNKNOWN_TARGET.search(log):
        return f"the target {triple}"
    if cpu := _UNKNOWN_CPU.search(log):
        return f"the arch {cpu[1] or cpu[2]}"
    if feature := next((name for name in _UNKNOWN_FEATURE.findall(log) if name in features), None):
        return f"the feature {feature}"
    return f"the inline assembly of {triple}" if _NO_ASSEMBLER in log else None


def is_python_error(log: str) -> bool:
    """Whether the server's own code failed, as it does with an llvmlite that is too old."""
    return "\nTraceback (most recent call last)" in f"\n{log}" and not _NO_MEMORY.search(log)


def is_interruption(status: int, log: str) -> bool:
    """Whether the process was stopped by something other than its input."""
    return (status < 0 and -status not in _FAULTS) or bool(_NO_MEMORY.search(log))


def message(status: int, log: str) -> str:
    """The same words on every run and machine: no paths, addresses or stack."""
    text = _UNKNOWN_FEATURE.sub("", _CRASH_REPORT.sub("", log))
    text = _INPUT.sub("module", _PROGRAM.sub("", _SOURCE_OF_ASSERTION.sub(r"\1", text)))
    nodes: dict[str, str] = {}
    text = _NODE_ADDRESS.sub(lambda m: nodes.setdefault(m[0], f"t{len(nodes)}"), text)
    lines = [line[:_MAX_COLUMNS] for line in text.splitlines() if line.strip() and not _is_warning(line)]
    more = [f"[{len(lines) - _MAX_LINES:,} more lines]"] if len(lines) > _MAX_LINES else []
    return "\n".join(lines[:_MAX_LINES] + more) or f"LLVM {ending(status)}"


def _is_warning(line: str) -> bool:
    return line.startswith("warning: ")
