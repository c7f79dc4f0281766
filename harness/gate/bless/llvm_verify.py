"""Refusing to bless IR that its flavor's LLVM rejects. Without that LLVM, it is recorded as not verified."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from harness import ids, kinds
from harness.causes.diff.model import Row
from harness.causes.extent import Extent, spread
from harness.gate.bless.choice import Choice
from harness.gate.run import Run
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.finding import Toolchain
from harness.llvm.toolchains.llvm_answers import Accepted, Assembly, LlvmAnswer, Rejected, Unavailable

MOST_COMPILED = 256
"""How many cases are compiled when `--evidence` asks for fewer than all. The rest are only verified."""

_INLINE_ASSEMBLY = re.compile(r";;#ASMSTART\s++(?!;;#ASMEND)|; Start of file scope inline assembly")


@dataclass
class Verification:
    toolchain: str | None
    verified: int = 0
    compiled: int = 0
    not_verified: Counter[str] = field(default_factory=Counter)  # By reason.

    def for_record(self) -> dict[str, str | int | None]:
        """Without the reasons, which may name paths."""
        return {**vars(self), "not_verified": self.not_verified.total()}


def verify(run: Run, choice: Choice, compilers: Compilers, extent: Extent) -> dict[str, Verification]:
    """Removes from `choice` the cases that LLVM rejects. Returns what was checked, by flavor."""
    artifacts = {
        name: case.outcome.artifact
        for name, case in (choice.taken | choice.refreshed).items()
        if case.outcome and case.outcome.artifact and kinds.compiles(run.plan.output(name).kind)
    }
    toolchains = {flavor: compilers.toolchain(flavor) for flavor in {run.plan.axes(n)[1] for n in artifacts}}
    possible = [name for name in artifacts if isinstance(toolchains[run.plan.axes(name)[1]], Toolchain)]
    compiled = set(possible if extent is Extent.ALL else spread(possible, MOST_COMPILED, run.plan.axes))

    def check(name: str) -> LlvmAnswer:
        text = artifacts[name].emitted()
        result: LlvmAnswer | None = (
            compilers.compile(text, *run.plan.axes(name)) if name in compiled else None
        )
        if isinstance(result, Assembly) and _INLINE_ASSEMBLY.search(result.text):
            assembled = compilers.assemble(text, *run.plan.axes(name))
            return result if isinstance(assembled, Accepted) else assembled
        if isinstance(result, Assembly | Rejected):
            return result
        # A module with no target cannot be compiled, but can be verified.
        return compilers.verify_once(text, *run.plan.axes(name))

    found = {
        flavor: Verification(toolchain.description if isinstance(toolchain, Toolchain) else None)
        for flavor, toolchain in sorted(toolchains.items())
    }
    rejected: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)

    def checked(names: list[str]) -> dict[str, LlvmAnswer]:
        answers = run.session.progress(compilers.map(check, names, run.session.jobs), "Verifying", len(names))
        return dict(zip(names, answers, strict=True))

    results = checked(list(artifacts))
    # Where the sample finds a fault, the rest of the family is likely to have it too.
    suspect = {ids.family_of(name) for name, result in results.items() if isinstance(result, Rejected)}
    rest = [name for name in possible if ids.family_of(name) in suspect and name not in compiled]
    compiled.update(rest)
    for name, result in (results | checked(rest)).items():
        flavor = run.plan.axes(name)[1]
        match result:
            case Accepted() | Assembly():
                found[flavor].verified += 1
                found[flavor].compiled += isinstance(result, Assembly)
            case Unavailable(reason):
                found[flavor].not_verified[reason] += 1
            case Rejected(message):
                rejected[ids.family_of(name), flavor].append((name, message))
    for (_, flavor), cases in rejected.items():
        rows = [Row("!", line) for line in cases[0][1].splitlines()[:8]]
        message = (
            f"{found[flavor].toolchain} rejects the IR. Fix the emitter, or refuse the case. "
            "If the IR is for a newer LLVM, set `toolchain` in golden.toml to that one."
        )
        choice.refuse(message, [name for name, _ in cases], rows)
    return found
