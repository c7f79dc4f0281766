"""What a drift does to the machine code."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

from harness import ids
from harness.causes.diff.findings import diff_texts
from harness.causes.diff.model import Diff
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent, spread
from harness.causes.grouping.cause import Cause
from harness.causes.pairs import Pair
from harness.kinds import BUILT_IN
from harness.llvm import machine
from harness.llvm.machine import CodeChange
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.results import Rejected, Unavailable
from harness.session import Session

SAMPLE = 8
_SAMPLE_BYTES = 1 << 20  # LLVM takes seconds for each megabyte.
# Causes past the first few get a smaller sample, or a long tail of them would compile every case.
_FULLY_SAMPLED, _SAMPLED_AT_ALL = 12, 60


@dataclass(frozen=True)
class Evidence:
    """Of one cause."""

    total: int
    changes: list[tuple[str, CodeChange]]  # By case, worst first.
    rejected: list[tuple[str, str]]  # Cases whose new IR no longer compiles, with LLVM's message.
    not_verified: Mapping[str, int]  # By reason, the cases.
    mixed_with: tuple[str, ...] = ()  # Other causes of the worst case, which may be the ones at fault.

    @property
    def examined(self) -> int:
        return len(self.changes) + len(self.rejected)


def assemblies(pair: Pair, compilers: Compilers) -> tuple[str, str] | Rejected | Unavailable:
    if pair.kind == "amdgcn":
        return pair.old.emitted(), pair.new.emitted()
    new = compilers.compile(pair.new.emitted(), *ids.axes_of(pair.id))
    if isinstance(new, Rejected | Unavailable):
        return new
    old = compilers.compile(pair.old.emitted(), *ids.axes_of(pair.id))
    if isinstance(old, Rejected):
        return Unavailable(f"the blessed IR does not compile: {old.message.splitlines()[0]}")
    return old if isinstance(old, Unavailable) else (old.text, new.text)


def assembly_diff(old: str, new: str) -> Diff:
    kind = BUILT_IN["amdgcn" if ".amdgcn_target" in new else "text"]
    return diff_texts(machine.comparable(old), machine.comparable(new), kind)


def with_evidence(
    explanation: Explanation,
    compilers: Compilers,
    session: Session,
    extent: Extent,
    only: Cause | None = None,
) -> Explanation:
    if extent is Extent.NONE:
        return explanation
    pairs = {name: pair for name, pair in explanation.pairs.items() if pair.kind in ("llvm", "amdgcn")}
    causes = [
        cause for cause in ([only] if only else explanation.causes) if any(c in pairs for c in cause.cases)
    ]
    # Asked once per arch and flavor, so that a sample is not spent on cases that cannot compile.
    probes = {ids.axes_of(name): pair for name, pair in pairs.items() if pair.kind == "llvm"}
    lacking = {
        axes: result.reason
        for axes, pair in probes.items()
        if isinstance(result := compilers.verify(pair.new.emitted(), *axes), Unavailable)
    }

    samples: dict[str, list[str]] = {}
    for rank, cause in enumerate(causes if extent is Extent.ALL else causes[:_SAMPLED_AT_ALL]):
        possible = [c for c in cause.cases if c in pairs and not _reason(pairs[c], lacking)]
        # The fewer other causes a case has, the more it says about this one.
        fewest = min((len(explanation.causes_of[case]) for case in possible), default=0)
        alone = [case for case in possible if len(explanation.causes_of[case]) == fewest]
        count = SAMPLE if rank < _FULLY_SAMPLED else 1
        samples[cause.id] = possible if extent is Extent.ALL else _affordable(spread(alone, count), pairs)

    def examine(case: str) -> CodeChange | Rejected | Unavailable:
        found = assemblies(pairs[case], compilers)
        return machine.compare(*found) if isinstance(found, tuple) else found

    wanted = sorted({case for sample in samples.values() for case in sample})
    answers = session.progress(compilers.map(examine, wanted, session.jobs), "Compiling", len(wanted))
    results = dict(zip(wanted, answers, strict=True))
    evidence = {
        cause.id: _evidence(
            cause,
            {case: results[case] for case in samples[cause.id]},
            filter(None, (_reason(pairs[case], lacking) for case in cause.cases if case in pairs)),
            explanation,
        )
        for cause in causes
        if cause.id in samples
    }
    return replace(explanation, evidence=evidence)


def _affordable(sample: list[str], pairs: Mapping[str, Pair]) -> list[str]:
    """Fewer of large modules, but still every arch, since `spread` puts one of each first."""
    sizes = accumulate(pairs[case].new.path.stat().st_size * (pairs[case].kind == "llvm") for case in sample)
    archs = {ids.axes_of(case)[0] for case in sample}
    return sample[: max(sum(size <= _SAMPLE_BYTES for size in sizes), len(archs), 2)]


def _reason(pair: Pair, lacking: Mapping[tuple[str, str], str]) -> str | None:
    return lacking.get(ids.axes_of(pair.id)) if pair.kind == "llvm" else None


def _evidence(
    cause: Cause,
    results: Mapping[str, CodeChange | Rejected | Unavailable],
    reasons: Iterable[str],
    explanation: Explanation,
) -> Evidence:
    changes = [(case, result) for case, result in sorted(results.items()) if isinstance(result, CodeChange)]
    changes.sort(key=lambda each: each[1].severity, reverse=True)
    return Evidence(
        total=len(cause.cases),
        changes=changes,
        mixed_with=tuple(
            c.id for case, _ in changes[:1] for c in explanation.causes_of[case] if c.id != cause.id
        ),
        rejected=[(case, result.message) for case, result in results.items() if isinstance(result, Rejected)],
        not_verified=Counter([*reasons, *(r.reason for r in results.values() if isinstance(r, Unavailable))]),
    )
