"""Blessing, as its list of stages. Pins are written last, after every stage that can refuse a case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from harness.causes.evidence.gather import with_behaviour, with_evidence
from harness.causes.explanation import Explanation
from harness.causes.extent import Extent
from harness.causes.risk import Proof
from harness.errors import GoldenError
from harness.gate.bless import choice as choosing
from harness.gate.bless import named
from harness.gate.bless.choice import Choice
from harness.gate.bless.conflicts import ConflictingPins, run_conflicted
from harness.gate.bless.llvm_verify import Verification, verify
from harness.gate.bless.request import MAX_REASON, BlessRequest, Prompts
from harness.gate.bless.second_emission import confirm
from harness.gate.bless.upgrade import upgrade_pins
from harness.gate.explain import explain_to_show, without
from harness.gate.run import BLESSING, Run, run_gate
from harness.llvm.toolchains.compilers import Compilers
from harness.pins.blessing import Blessing
from harness.pins.verdict import Judged, Status
from harness.project.config import Project
from harness.session import Session
from harness.wording import counted
lazy from harness.gate.bless.write import Intent, TracedCommit, write
lazy from harness.gate.review.approved import approved
lazy from harness.gate.review.client import Client
lazy from harness.gate.review.proposing import covered, propose
lazy from harness.gate.revisions.inherited import inheritance

if TYPE_CHECKING:  # Each is slow to import, and is needed only sometimes.
    from harness.gate.revisions.blame import Blame

Origins = Mapping[str, list["TracedCommit | None"]]


@dataclass(frozen=True)
class Selected:
    """What the user or the reviewers chose to bless, and why."""

    choice: Choice
    reason: str
    link: str | None = None
    leaves_drift: bool = False  # Whether drift is left because an answer, a reason or an approval is missing.
    unapproved: Sequence[str] = ()
    unproven: Sequence[str] = ()  # Cases that --if left.


@dataclass(frozen=True)
class Blessed:
    """All that one `rebless` did, and all that it refused."""

    explanation: Explanation
    selected: Selected
    unexpected: Sequence[Judged] = ()  # Cases that changed outside --expect. With any, nothing is done.
    blame: Blame | None = None
    verified: Mapping[str, Verification] = field(default_factory=dict)
    records: Sequence[Blessing] = ()
    resolved_files: int = 0  # Pin files whose merge conflicts were resolved.
    upgraded: Sequence[str] = ()  # Families whose pin file an older harness wrote, and is now up to date.

    @property
    def refused(self) -> bool:
        is_unsound = any(case.is_unsound for case in self.explanation.verdict.cases)
        return bool(is_unsound or self.unexpected or self.selected.choice.objections)


def bless(request: BlessRequest, project: Project, session: Session, prompts: Prompts) -> Blessed:
    client = _connect(request.server)
    run, conflicted = _emit(request, project, session)
    explanation = _explain(request, run, prompts)
    if unexpected := choosing.outside(explanation, request.expected):
        return Blessed(explanation, Selected(Choice(), request.reason), unexpected)

    if client:
        selected = _select_approved(request, run, explanation, client)
    else:
        selected = _select(request, run, explanation, prompts)
    if request.proven:
        selected = _only_proven(selected, explanation, request.proven)
    choice = selected.choice
    blame, origins = _trace(run, selected) if request.from_blame else (None, {})

    with Compilers(project.llvm) as compilers:
        verified = verify(run, choice, compilers, request.compiled)
    tools = confirm(run, choice)
    choosing.keep_rules_whole(choice, run)

    blessed = Blessed(explanation, selected, blame=blame, verified=verified)
    if request.dry_run:
        return blessed
    ran = {case: each.behaviour.verdict for case, each in explanation.evidence.items() if each.behaviour}
    intent = Intent(selected.reason, request.link or selected.link, tools, verified, origins, behaviours=ran)
    records = write(run, choice, intent, conflicted)
    # A `rebless` that took nothing of what it was offered leaves every file as it was.
    is_declined = not records and (explanation.causes or blessed.refused)
    upgraded = [] if is_declined else upgrade_pins(run, choice)
    return replace(blessed, records=records, resolved_files=len(conflicted), upgraded=upgraded)


def _connect(server: str | None) -> Client | None:
    if not server:
        return None
    return Client(server)


def _emit(request: BlessRequest, project: Project, session: Session) -> tuple[Run, ConflictingPins]:
    if request.conflicted:
        return run_conflicted(project, session, request.without_engines)
    mode = replace(BLESSING, without_engines=request.without_engines)
    return run_gate(project, session, request.selection, mode), {}


def _explain(request: BlessRequest, run: Run, prompts: Prompts) -> Explanation:
    """What there is to decide on. With a base, that is only what the branch introduced."""
    request.expected.require_matches({*run.plan.tasks, *(case.id for case in run.verdict.cases)})
    explanation, llvm = explain_to_show(run), run.project.llvm
    extent = Extent.ALL if request.proven else request.evidence
    if request.proven or request.asks or request.dry_run or extent is Extent.NONE:
        explanation = with_evidence(explanation, llvm, run.session, extent)
    else:  # Nobody reads machine code for a decision that is already made, but the record keeps the results.
        explanation = with_behaviour(explanation, llvm, run.session)
    if request.base is None or request.approved:
        return explanation
    changed = [case for case in run.verdict.cases if case.status is not Status.MATCH]
    found = inheritance(run, request.base, changed)
    if found.trouble:
        raise GoldenError(
            f"the base {found.base[:10]} cannot be judged, so its drift might be blessed as yours: "
            f"{found.trouble}\nName another base, or choose with --cause instead."
        )
    if found.cases:
        prompts.tell(f"Leaving alone {counted(len(found.cases), 'case')} inherited from {found.base[:10]}.")
    return without(explanation, run, found.cases)


def _select(request: BlessRequest, run: Run, explanation: Explanation, prompts: Prompts) -> Selected:
    if request.changes:
        return _select_changes(request, run, explanation)
    if request.causes:
        return _select_named(request, run, explanation)
    if request.proven:
        return Selected(choosing.choose(explanation, {c.id for c in explanation.causes}, ()), request.reason)
    cosmetic = choosing.cosmetic(explanation, request.expected) if request.reason or request.dry_run else []
    if request.asks:
        return _select_by_asking(request, explanation, cosmetic, prompts)

    takes_all = request.yes or request.dry_run
    if not (request.from_blame and takes_all):  # Blame shows the causes by commit.
        prompts.show(explanation)
    if explanation.causes and not (takes_all or request.conflicted):
        raise GoldenError("there is no terminal to ask on. Pass --yes for every cause, or --cause ID.")
    if not (takes_all and request.has_reason):
        return _nothing(request, explanation)
    everything = {cause.id for cause in explanation.causes}
    return Selected(choosing.choose(explanation, everything, cosmetic), request.reason)


def _select_named(request: BlessRequest, run: Run, explanation: Explanation) -> Selected:
    as_shown = named.as_shown(run, explanation, request.causes)
    if not request.has_reason:
        return _nothing(request, explanation)
    return Selected(choosing.choose(explanation, set(request.causes), (), as_shown), request.reason)


def _select_by_asking(
    request: BlessRequest, explanation: Explanation, cosmetic: list[Judged], prompts: Prompts
) -> Selected:
    accepted = prompts.accepted(explanation)
    question = f"Re-pin {counted(len(cosmetic), 'case')} with only cosmetic changes?"
    refreshed = cosmetic if cosmetic and prompts.confirm(question) else []
    if not (accepted or request.has_reason):
        return _nothing(request, explanation)
    reason = request.reason if request.has_reason else prompts.reason()
    return Selected(choosing.choose(explanation, accepted, refreshed), reason)


def _only_proven(selected: Selected, explanation: Explanation, proof: Proof) -> Selected:
    """A case is left whole if any of its changed outputs is not proven."""
    choice = selected.choice
    offered = set(choice.taken)
    choice.drop(case for case, risk in explanation.risks.items() if not proof.holds_for(risk))
    unproven = sorted(offered - choice.taken.keys())
    return replace(selected, unproven=unproven, leaves_drift=bool(unproven and not choice.taken))


def _nothing(request: BlessRequest, explanation: Explanation) -> Selected:
    choice = choosing.choose(explanation, set(), ())
    return Selected(choice, request.reason, leaves_drift=bool(explanation.causes))


def _choose_cases(explanation: Explanation, cases: set[str]) -> Choice:
    choice = choosing.choose(explanation, {cause.id for cause in explanation.causes}, ())
    choice.taken = {name: case for name, case in choice.taken.items() if name in cases}
    return choice


def _select_changes(request: BlessRequest, run: Run, explanation: Explanation) -> Selected:
    cases, _ = covered(run, propose(run, run.pinned), request.changes)
    return Selected(_choose_cases(explanation, cases), request.reason)


def _select_approved(request: BlessRequest, run: Run, explanation: Explanation, client: Client) -> Selected:
    found = approved(run, client, request.base)
    choice = _choose_cases(explanation, found.cases)
    return Selected(
        choice,
        reason="\n\n".join(filter(None, [request.reason, found.reason[:MAX_REASON]])),
        link=found.reviews[-1].url if found.reviews else None,
        leaves_drift=bool(found.open and not choice.taken),
        unapproved=found.open,
    )


def _trace(run: Run, selected: Selected) -> tuple[Blame, Origins]:
    """The commits behind each taken case. Drift that no commit explains needs a reason from the user."""
    from harness.gate.revisions.blame import blame

    choice = selected.choice
    found = blame(run, list(choice.taken.values()), reuses=True)
    origins = {
        case: [
            TracedCommit(each.commit, each.skipped) if each.commit else None
            for each in found.by_case.get(case, ())
        ]
        for case in choice.taken
    }
    for case, each in origins.items():
        if case in found.untraced or not each:
            each[:] = [*filter(None, each), None]
    if not selected.reason and (unexplained := [case for case, each in origins.items() if None in each]):
        message = 'no commit accounts for all of this drift. Say why it changed: --reason "..."'
        choice.refuse(message, unexplained)
    return found, origins
