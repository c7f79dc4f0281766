"""Which cases a blessing takes, and which it must leave."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from harness import ids
from harness.causes.diff.model import Row
from harness.causes.explanation import Explanation
from harness.gate.run import Run
from harness.ids import Selection
from harness.pins.verdict import Judged, Status


@dataclass(frozen=True)
class Objection:
    """Why some cases cannot be blessed."""

    message: str
    cases: tuple[str, ...]
    rows: tuple[Row, ...] = ()


@dataclass
class Choice:
    taken: dict[str, Judged] = field(default_factory=dict)
    refreshed: dict[str, Judged] = field(default_factory=dict)  # Cosmetic: only the raw digest is new.
    waiting: dict[str, list[str]] = field(default_factory=dict)  # By case, the causes still to accept.
    objections: list[Objection] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)  # For each new id, the old one.

    def refuse(self, message: str, cases: Iterable[str], rows: Iterable[Row] = ()) -> None:
        self.objections.append(Objection(message, tuple(cases), tuple(rows)))
        self.drop(self.objections[-1].cases)

    def drop(self, outputs: Iterable[str]) -> None:
        """Drops these outputs and the other outputs of their cases, such as the assembly of refused IR."""
        cases = {output.partition("#")[0] for output in outputs}
        # The old pin of a renamed case stays until the new one is written, since its diff needs it.
        cases |= {
            old.partition("#")[0] for new, old in self.renamed.items() if new.partition("#")[0] in cases
        }
        for chosen in (self.taken, self.refreshed):
            for output in [name for name in chosen if name.partition("#")[0] in cases]:
                del chosen[output]


def outside(explanation: Explanation, expected: Selection) -> list[Judged]:
    return [
        case
        for case in explanation.verdict.cases
        if (case.fails or case.id in explanation.causes_of) and case.id not in expected
    ]


def cosmetic(explanation: Explanation, expected: Selection) -> list[Judged]:
    return [
        case
        for case in explanation.verdict.cases
        if case.status is Status.COSMETIC and case.id in expected
        if not case.fails and case.id not in explanation.causes_of
    ]


def choose(
    explanation: Explanation,
    accepted: Set[str],
    refreshed: Iterable[Judged],
    as_shown: Mapping[str, list[str]] | None = None,
) -> Choice:
    """Takes each case whose causes are all accepted. `as_shown` has its causes in an earlier report."""
    choice = Choice(refreshed={case.id: case for case in refreshed})
    for case in explanation.verdict.cases:
        causes = (as_shown or {}).get(case.id) or [
            cause.id for cause in explanation.causes_of.get(case.id, ())
        ]
        if not accepted.isdisjoint(causes):
            if still_open := [cause for cause in causes if cause not in accepted]:
                choice.waiting[case.id] = still_open
            else:
                choice.taken[case.id] = case
    choice.renamed = {new: old for cause in explanation.causes for new, old in cause.renamed.items()}
    choice.drop(name for name in choice.waiting if name in choice.renamed)
    choice.drop(case.id for case in explanation.verdict.cases if case.is_unsound)
    for family in explanation.verdict.all_refused:
        cases = [case.id for case in explanation.verdict.cases if ids.family_of(case.id) == family]
        choice.refuse(
            f"every case of {family} is refused, so it would test nothing. Fix or delete it.", cases
        )
    return choice


def keep_rules_whole(choice: Choice, run: Run) -> None:
    """A pin file has one set of rules, so new ones come with all of its cases or not at all."""
    members: dict[str, set[str]] = defaultdict(set)
    for case in run.plan.tasks if run.verdict.changed_rules else ():
        members[ids.family_of(case)].add(case)
    for family in run.verdict.changed_rules:
        cases = members[family] | set(run.pinned[family].pins)
        taken = sorted(cases & choice.taken.keys())
        if 0 < len(taken) < len(cases):
            message = (
                f"the rules of {family} changed, so it is blessed whole. Select and accept all its cases."
            )
            choice.refuse(message, taken)
