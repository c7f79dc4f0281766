"""The probe that compiles both sides of a case, and compares the machine code."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from harness import kinds
from harness.causes.diff.findings import diff_texts
from harness.causes.diff.model import Diff
from harness.causes.evidence.model import MachineCode
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent, spread
from harness.causes.pairs import Pair
from harness.llvm import machine
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.results import Rejected, Unavailable
from harness.outcomes import encoded, sha256
from harness.session import Session

SAMPLE = 8
_SAMPLE_BYTES = 1 << 20  # LLVM takes seconds for each megabyte.
# Causes past the first few get a smaller sample, or a long tail of them would compile every case.
_FULLY_SAMPLED, _SAMPLED_AT_ALL = 12, 60


def machine_code(
    explanation: Explanation, pairs: Sequence[Pair], compilers: Compilers, session: Session, extent: Extent
) -> dict[str, MachineCode]:
    """By case. A case that a sample leaves out has no entry."""
    # Asked once per arch and flavor, so that a sample is not spent on cases that cannot compile.
    probes = {pair.axes: pair for pair in pairs if kinds.compiles(pair.kind)}
    lacking = {
        axes: result.reason
        for axes, pair in probes.items()
        if isinstance(result := compilers.verify(pair.new.emitted(), *axes), Unavailable)
    }
    found, possible = {}, {}
    for pair in pairs:
        if kinds.compiles(pair.kind) and pair.axes in lacking:
            found[pair.id] = MachineCode(summary=lacking[pair.axes])
        elif kinds.compiles(pair.kind) or kinds.is_assembly(pair.kind):
            possible[pair.id] = pair
    wanted = sorted(possible if extent is Extent.ALL else _sample(explanation, possible))
    answers = compilers.map(lambda case: compared(possible[case], compilers, session), wanted, session.jobs)
    return found | dict(zip(wanted, session.progress(answers, "Compiling", len(wanted)), strict=True))


def compared(pair: Pair, compilers: Compilers, session: Session) -> MachineCode:
    """Assembly that differs is kept in the session's scratch folder, for diffs and uploads."""
    toolchain = _toolchain(pair, compilers)
    match _assemblies(pair, compilers):
        case Unavailable(reason):
            return MachineCode(toolchain, summary=reason)
        case Rejected(message):
            return MachineCode(toolchain, summary=message, rejected=True)
        case texts:
            change = machine.compare(*texts)
            old, new = (None if change.identical else _keep(session, text) for text in texts)
            return MachineCode(toolchain, change, change.summary(), old=old, new=new)


def assembly_path(session: Session, digest: str) -> Path:
    return session.scratch / "assembly" / digest


def assembly_diff(old: str, new: str) -> Diff:
    return diff_texts(machine.comparable(old), machine.comparable(new), machine.kind_of(new))


def _assemblies(pair: Pair, compilers: Compilers) -> tuple[str, str] | Rejected | Unavailable:
    if kinds.is_assembly(pair.kind):
        return pair.old.emitted(), pair.new.emitted()
    new = compilers.compile(pair.new.emitted(), *pair.axes)
    if isinstance(new, Rejected | Unavailable):
        return new
    old = compilers.compile(pair.old.emitted(), *pair.axes)
    if isinstance(old, Rejected):
        return Unavailable(f"the blessed IR does not compile: {old.message.splitlines()[0]}")
    return old if isinstance(old, Unavailable) else (old.text, new.text)


def _toolchain(pair: Pair, compilers: Compilers) -> str:
    if kinds.is_assembly(pair.kind):
        return "the emitter"
    found = compilers.toolchain(pair.axes[1])
    return "" if isinstance(found, Unavailable) else found.description


def _keep(session: Session, text: str) -> str:
    data = encoded(text)
    path = assembly_path(session, sha256(data))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path.name


def _sample(explanation: Explanation, pairs: Mapping[str, Pair]) -> set[str]:
    chosen: set[str] = set()
    causes = [cause for cause in explanation.causes if not pairs.keys().isdisjoint(cause.cases)]
    for rank, cause in enumerate(causes[:_SAMPLED_AT_ALL]):
        possible = [case for case in cause.cases if case in pairs]
        # The fewer other causes a case has, the more it says about this one.
        fewest = min(len(explanation.causes_of[case]) for case in possible)
        alone = [case for case in possible if len(explanation.causes_of[case]) == fewest]
        chosen.update(_affordable(spread(alone, SAMPLE if rank < _FULLY_SAMPLED else 1), pairs))
    return chosen


def _affordable(sample: list[str], pairs: Mapping[str, Pair]) -> list[str]:
    """Fewer of large modules, but still every arch, since `spread` puts one of each first."""
    sizes = accumulate(
        pairs[case].new.path.stat().st_size if kinds.compiles(pairs[case].kind) else 0 for case in sample
    )
    archs = {pairs[case].axes[0] for case in sample}
    return sample[: max(sum(size <= _SAMPLE_BYTES for size in sizes), len(archs), 2)]
