"""The causes of many pairs of texts. Assembly that stands beside drifted IR takes the causes of that IR."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from harness import kinds
from harness.causes.diff.dangerous_edit import Concern, DangerousEdit
from harness.causes.diff.sequences import grouped
from harness.causes.evidence.model import Danger, Evidence
from harness.causes.grouping.cause import Cause
from harness.causes.grouping.group import Grouping
from harness.causes.pairs import Pair, examine
from harness.errors import BadArtifact
from harness.outcomes import Failure
from harness.session import Session

_DEFINITION = re.compile(r'^\s*define [^@\n]*@"?([-\w$.]+)', re.M)
_NAME = re.compile(r"[-\w$.]+")


class TextCauses(NamedTuple):
    causes: list[Cause]
    causeless: dict[
        str, Failure | None
    ]  # Why a pair cannot be read, or None if it differs only cosmetically.
    beside: dict[str, str]  # For each assembly that took an IR's causes, that IR.


def text_causes(pairs: Sequence[Pair], session: Session) -> TextCauses:
    grouping, causeless = Grouping(), {}

    def add(some: list[Pair]) -> None:
        for name, findings, failure in examine(some, session):
            grouping.add(name, findings)
            if not findings:
                causeless[name] = failure

    add([pair for pair in pairs if not kinds.is_assembly(pair.kind)])
    beside = dict(_beside([pair for pair in pairs if pair.id not in causeless]))
    add([pair for pair in pairs if kinds.is_assembly(pair.kind) and pair.id not in beside])

    followers = grouped(beside, beside.__getitem__)
    causes = grouping.causes()
    for at, cause in enumerate(causes if followers else ()):
        assemblies = [name for case in cause.cases for name in followers.get(case, ())]
        causes[at] = replace(cause, cases=tuple(sorted([*cause.cases, *assemblies])))
    return TextCauses(causes, causeless, beside)


def dangers_of(causes: Iterable[Cause], beside: Mapping[str, str]) -> dict[str, Evidence]:
    """By case, the worst first. The causes must have their final ids."""
    found: dict[str, list[tuple[DangerousEdit, str]]] = defaultdict(list)
    for cause in causes:
        for case, edits in cause.dangers.items():
            found[case] += [(edit, cause.id) for edit in edits]
    evidence = {
        case: Evidence(dangers=tuple(_danger(*each) for each in sorted(edits, key=lambda e: e[0].rank)))
        for case, edits in found.items()
    }
    return evidence | {name: evidence[source] for name, source in beside.items() if source in evidence}


def _is_compiled_from(assembly: str, ir: str) -> bool:
    """Whether the assembly names a function that the IR defines."""
    return not set(_NAME.findall(assembly)).isdisjoint(_DEFINITION.findall(ir))


def _danger(edit: DangerousEdit, cause: str) -> Danger:
    words = f"{edit.sentence}: {edit.line}" if edit.concern is Concern.CROSSING else edit.sentence
    return Danger(words, cause, edit.concern, f"{edit.function}: {edit.line}")


def _beside(pairs: list[Pair]) -> Iterator[tuple[str, str]]:
    """Each assembly with the drifted IR of the same case or file name that defines its functions."""

    sources: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if kinds.compiles(pair.kind):
            sources[pair.stem].append(pair)
    for pair in pairs:
        if kinds.is_assembly(pair.kind) and (candidates := sources.get(pair.stem)):
            if not pair.is_file and pair.id.endswith(".asm"):  # `machine_code=True` names it after its IR.
                candidates = [each for each in candidates if f"{each.id}.asm" == pair.id]
            with suppress(BadArtifact):  # It is then diffed by itself, which reports the fault.
                assembly = pair.new.text()
                source = next((c for c in candidates if _is_compiled_from(assembly, c.new.text())), None)
                if source and (pair.judged or not pair.is_cosmetic()):
                    yield pair.id, source.id
