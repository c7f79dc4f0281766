"""The evidence of a whole result by kernel and arch, with totals, as Mesa's shader-db gives it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.causes.evidence.model import Evidence, MachineCode
from harness.causes.explanation import Explanation
from harness.causes.risk import Risk
from harness.llvm import machine

MOST_ROWS = 200
_NOT_COMPILED = MachineCode()


@dataclass(frozen=True)
class KernelRow:
    case: str
    kernel: str  # Empty if the row is for the whole module.
    arch: str
    risk: Risk
    results: str = ""  # The verdict of running it. Empty if it was not run.
    identical: bool = False
    figures: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # By column, if known.
    findings: Sequence[str] = ()  # What is dangerous or slower, in words.
    is_one_of_several: bool = False  # Whether the case has other rows.


@dataclass(frozen=True)
class Total:
    """One column, summed over the kernels in which it changed."""

    column: str
    old: int
    new: int
    helped: int
    hurt: int


@dataclass(frozen=True)
class KernelTable:
    """It stays small however many cases there are, so the service can store it.

    The outputs of a case that share their evidence, such as IR and its assembly, count as one case.
    """

    cases: int = 0
    compiled: int = 0
    identical: int = 0
    left_out: int = 0  # Cases that a sample left out.
    kernels: int = 0  # How many rows there would be without `MOST_ROWS`.
    rows: Sequence[KernelRow] = ()  # The riskiest first.
    totals: Sequence[Total] = ()
    harmless: Mapping[Risk, int] = field(default_factory=dict)  # Cases by class.
    harmless_causes: Sequence[tuple[str, str]] = ()  # The id and the first edit of each.
    following: int = 0  # Assembly that has no causes of its own, since it follows from the IR beside it.
    toolchains: Sequence[str] = ()
    caveats: Sequence[tuple[str, int, str]] = ()  # Each in words, its number of cases, and one of them.


def kernel_table(explanation: Explanation) -> KernelTable:
    evidence = {
        case: explanation.evidence.get(case, Evidence())
        for case, pair in explanation.pairs.items()
        if pair.has_machine_code and case in explanation.risks and case not in explanation.sources
    }
    code = {case: each.machine_code or _NOT_COMPILED for case, each in evidence.items()}
    cases = sorted(case for case, each in evidence.items() if code[case].change or each.behaviour)
    cases.sort(key=lambda case: code[case].severity, reverse=True)
    cases.sort(key=lambda case: explanation.risks[case].rank)
    rows = [row for case in cases for row in _rows(explanation, case, evidence[case])]
    caveats: dict[str, list[str]] = {}
    for case in cases:
        for words in code[case].caveats:
            caveats.setdefault(words, []).append(case)
    risks = Counter(explanation.risks[case] for case in evidence)
    harmless = [cause for cause in explanation.causes if explanation.risk(cause).is_harmless]
    return KernelTable(
        cases=len(evidence),
        compiled=sum(bool(each.change) for each in code.values()),
        identical=sum(each.identical for each in code.values()),
        left_out=sum(not each.machine_code for each in evidence.values()),
        kernels=len(rows),
        rows=rows[:MOST_ROWS],
        totals=list(_totals(rows)),
        harmless={risk: risks[risk] for risk in Risk if risk.is_harmless and risks[risk]},
        harmless_causes=[(c.id, (c.edits or [c.summary])[0]) for c in harmless[:MOST_ROWS]],
        following=len(explanation.beside.keys() & explanation.risks.keys()),
        toolchains=sorted({each.toolchain for each in code.values() if each.change}),
        caveats=[(words, len(members), members[0]) for words, members in caveats.items()][:MOST_ROWS],
    )


def _rows(explanation: Explanation, case: str, evidence: Evidence) -> Iterator[KernelRow]:
    code = evidence.machine_code or _NOT_COMPILED
    kernels = (code.change and code.change.kernels) or {"": {}}
    in_ir = [danger.words for danger in evidence.dangers]
    findings = list(dict.fromkeys([*code.dangers, *in_ir, *code.slower, *filter(None, [code.unseen])]))
    for kernel, figures in kernels.items():
        yield KernelRow(
            case,
            kernel,
            explanation.pairs[case].axes[0],
            explanation.risks[case],
            evidence.behaviour.verdict if evidence.behaviour else "",
            code.identical,
            machine.columns(figures),
            findings,
            len(kernels) > 1,
        )
        findings = []  # They name their kernels, so the case's first row has them all.


def is_hurt(column: str, old: int, new: int) -> bool:
    return new < old if column == "occupancy" else new > old


def _totals(rows: Sequence[KernelRow]) -> Iterator[Total]:
    for column in machine.COLUMNS:
        pairs = (row.figures[column] for row in rows if column in row.figures)
        if moved := [(old, new) for old, new in pairs if old != new]:
            hurt = sum(is_hurt(column, old, new) for old, new in moved)
            old, new = map(sum, zip(*moved, strict=True))
            yield Total(column, old, new, len(moved) - hurt, hurt)
