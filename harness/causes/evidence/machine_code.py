"""The probe that compares the machine code of both sides of a case, compiling them if the case pins none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness import kinds
from harness.causes.diff.findings import diff_texts
from harness.causes.diff.model import Diff
from harness.causes.diff.sequences import grouped
from harness.causes.evidence.model import MachineCode
from harness.causes.evidence.sampling import sample
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.pairs import Pair
from harness.llvm import machine, unseen
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.llvm_answers import Assembly, Rejected, Unavailable
from harness.outcomes import encoded, sha256
from harness.session import Session

_EMITTER = "the emitter"
_SCRUBBED = "a scrub rule rewrote code in the blessed text, so what was emitted then cannot be compared"


def machine_code(
    explanation: Explanation, pairs: Sequence[Pair], compilers: Compilers, session: Session, extent: Extent
) -> dict[str, MachineCode]:
    """By case. A case that a sample leaves out has no entry."""
    everything, sources = explanation.pairs, _sources(explanation)
    assemblies = {ir: everything[name] for name, ir in explanation.beside.items()}
    wanted = {name: everything[name] for name in (sources.get(pair.id, pair.id) for pair in pairs)}
    # For each case, the pair to compile or to read.
    work = {name: assemblies.get(name, pair) for name, pair in wanted.items() if pair.has_machine_code}
    found = dict(_without_toolchain(work, compilers))
    work = {name: pair for name, pair in work.items() if name not in found}
    names = sorted(work if extent is Extent.ALL else sample(work, (c.cases for c in explanation.causes)))
    answers = compilers.map(
        lambda name: _compared(everything[name], work[name], compilers, session), names, session.jobs
    )
    found |= dict(zip(names, session.progress(answers, "Compiling", len(names)), strict=True))
    return found | {
        name: _shared(everything[name], source, found[source])
        for name, source in sources.items()
        if source in found
    }


def assembly_path(session: Session, digest: str) -> Path:
    return session.scratch / "assembly" / digest


def assembly_diff(old: str, new: str) -> Diff:
    return diff_texts(machine.comparable(old), machine.comparable(new), machine.kind_of(new))


def _sources(explanation: Explanation) -> dict[str, str]:
    """For assembly and MLIR, the output of the same case whose evidence it shares."""
    sources = dict(explanation.beside)
    for outputs in grouped(explanation.pairs.values(), lambda pair: pair.stem).values():
        lowered = [pair.id for pair in outputs if pair.has_machine_code and pair.id not in sources]
        if len(lowered) == 1:
            sources |= {pair.id: lowered[0] for pair in outputs if _is_mlir(pair)}
    return sources


def _without_toolchain(pairs: Mapping[str, Pair], compilers: Compilers) -> Iterator[tuple[str, MachineCode]]:
    """LLVM is asked once for each arch and flavor, so that no budget goes to cases that cannot compile."""
    compiled = (name for name, pair in pairs.items() if kinds.compiles(pair.kind))
    for axes, names in grouped(compiled, lambda name: pairs[name].axes).items():
        # Files have no flavor of their own, so one that a newer LLVM wrote says nothing of the next.
        probe = "" if pairs[names[0]].is_file else pairs[names[0]].new.emitted()
        if isinstance(result := compilers.verify(probe, *axes), Unavailable):
            yield from ((name, MachineCode(summary=result.reason)) for name in names)


def _compared(source: Pair, code: Pair, compilers: Compilers, session: Session) -> MachineCode:
    """`code` is `source` itself, or the assembly beside it.

    Assembly that differs is kept in the session's scratch folder, for diffs and uploads.
    """
    if kinds.is_assembly(code.kind):
        toolchain, hidden = _EMITTER, _SCRUBBED if _is_only_new_unscrubbed(code) else ""
        texts = (code.old.text(), code.new.text()) if hidden else (code.old.emitted(), code.new.emitted())
    else:
        toolchain = compilers.description(code.axes[1])
        match _compiled(code, compilers):
            case Unavailable(reason):
                return MachineCode(toolchain, summary=reason, unseen=_unseen(source))
            case Rejected(message):
                return MachineCode(toolchain, summary=message, rejected=True)
            case (old_text, new_text, hidden):
                texts = old_text, new_text
    change = machine.compare(*texts)
    if change.identical and code is not source:  # Assembly that did not follow its IR may be stale.
        return _compared(source, source, compilers, session)
    if change.unmeasured and not change.identical:
        texts = compilers.measured(texts[0]), compilers.measured(texts[1])
        change = machine.compare(*texts)
        if tool := machine.measured_by(texts[1]):
            toolchain += f" with {tool}"
    old, new = (None if change.identical else _keep(session, text) for text in texts)
    caveats = [*unseen.caveats(source.new.emitted(), texts[1])] if kinds.compiles(source.kind) else []
    if change.unmeasured and not change.identical:
        caveats.append(change.unmeasured)
    found = MachineCode(toolchain, change, change.summary(), old=old, new=new, caveats=tuple(caveats))
    return _with_unseen(found, _unseen(source) or hidden)


def _compiled(pair: Pair, compilers: Compilers) -> tuple[str, str, str] | Rejected | Unavailable:
    """The old and the new assembly, and what a scrub rule hides from them."""
    new = compilers.compile(pair.new.emitted(), *pair.axes)
    if not isinstance(new, Assembly):
        return new
    old = compilers.compile(pair.old.emitted(), *pair.axes)
    if isinstance(old, Rejected):
        return Unavailable(f"the blessed IR does not compile: {old.message.splitlines()[0]}")
    if isinstance(old, Unavailable):
        return old
    if _is_only_new_unscrubbed(pair):
        scrubbed = compilers.compile(pair.new.text(), *pair.axes)
        if isinstance(scrubbed, Assembly) and not machine.compare(scrubbed.text, new.text).identical:
            return old.text, scrubbed.text, _SCRUBBED
    return old.text, new.text, ""


def _shared(pair: Pair, source: str, code: MachineCode) -> MachineCode:
    return _with_unseen(replace(code, source=source), _unseen(pair))


def _unseen(pair: Pair) -> str:
    if _is_mlir(pair):
        return unseen.unseen_in_mlir(pair.old.text(), pair.new.text())
    if not kinds.compiles(pair.kind):
        return ""
    if _is_only_new_unscrubbed(pair):
        return unseen.unseen_change(pair.old.text(), pair.new.text())
    return unseen.unseen_change(pair.old.emitted(), pair.new.emitted())


def _with_unseen(code: MachineCode, words: str) -> MachineCode:
    """Identical code proves nothing about a change that code cannot show."""
    if words and code.identical:
        return MachineCode(code.toolchain, summary=words, unseen=words, source=code.source)
    return replace(code, unseen=code.unseen or words)


def _is_only_new_unscrubbed(pair: Pair) -> bool:
    """The database keeps a blessed text only as it was pinned, which is scrubbed."""
    return bool(pair.new.unscrubbed and not pair.old.unscrubbed)


def _is_mlir(pair: Pair) -> bool:
    return pair.kind == "mlir"


def _keep(session: Session, text: str) -> str:
    data = encoded(text)
    path = assembly_path(session, sha256(data))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path.name
