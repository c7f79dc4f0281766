"""What an upload means. The service checks its digests, and explains it with the gate's own functions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from harness import ids
from harness.causes.assemble import assemble, has_one_canonical_form
from harness.causes.diff.findings import Example
from harness.causes.diff.model import Row
from harness.causes.evidence.model import Evidence
from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import Cause, Sample
from harness.causes.pairs import Pair
from harness.causes.risk import Risk
from harness.gate.review.api_models import MAX_CHANGES, RunUpload
from harness.gate.review.bundle import TooLarge
from harness.gate.review.emitted import by_family
from harness.gate.review.groups import verdict_of
from harness.ids import Selection
from harness.outcomes import Artifact, Content, Digests, Outcome, Refusal, Violation, sha256
from harness.pins.changes import Change, Proposal, content_of, is_exact, proposals, rules_text, state
from harness.pins.file import FamilyPins, Pin
from harness.pins.upgrades import has_older_digests
from harness.pins.verdict import Judged, Rules, Status, Verdict, status
from harness.service import pinfiles
from harness.service.models import Mark
from harness.service.uploaded_texts import Form, UploadedTexts
from harness.session import Session

_NO_TOOLS = frozendict[str, str]()


@dataclass(slots=True)
class ShownChange:
    """A change as the dashboard will show it."""

    proposal: Proposal
    status: Status
    kind: str = "text"
    old_text: str | None = None
    new_text: str | None = None
    mark: Mark = Mark.NONE
    causes: tuple[str, ...] = ()


class Analysis:
    def __init__(
        self, connection: Connection, project: str, upload: RunUpload, session: Session, from_fork: bool
    ) -> None:
        self._connection, self._project, self._upload, self._session = connection, project, upload, session
        self._read: dict[tuple[str, str], FamilyPins] = {}
        self._forms: dict[tuple[str, str], Form] = {}
        self.texts = UploadedTexts(connection, project, session)
        self.new_texts: list[bytes] = []  # Rules and refusals, written out.

        named = {*upload.pins.items(), *upload.base_pins.items()}
        known = pinfiles.indexed(connection, project, [digest for _, digest in named])
        self.unindexed = {
            n: self._file(*n) for n in sorted(named) if n[1] not in known or known[n[1]].family != n[0]
        }
        self._summaries = {digest: dict(row._mapping) for digest, row in known.items()}
        self._summaries |= {name[1]: pinfiles.summary(*name, each) for name, each in self.unindexed.items()}
        self._upgraded = {
            family
            for family, digest in upload.base_pins.items()
            if has_older_digests(self._summaries[digest]["rules"], self._rules(family))
        }

        self.shown: dict[str, ShownChange] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._old: dict[str, Artifact | str] = {}
        proposed = list(self._proposals())  # All first, so that too many are refused before any work.
        self._read.clear()  # Few files are needed again.
        self.texts.prefetch(self._claims(proposed))
        for proposal in proposed:
            self._add(proposal.returning(upload.returns))
        self.texts.forget()
        self._mark()

        # A fork's own code wrote its evidence, so nothing of a fork's is folded away as harmless.
        at_best = Risk.UNKNOWN if from_fork else Risk.IDENTICAL
        drift = self._explained(self._drift(), upload.pins, at_best)
        repinned = self._explained(self._verdict(pinned=True), upload.base_pins, at_best, drift)
        self.explanation = drift.joined(repinned)
        # A new family whose every case failed has rules, but nothing to show them with.
        self.shown = {name: each for name, each in self.shown.items() if each.causes or each.proposal.pinned}
        assert all(each.causes for each in self.shown.values()), "a change with no cause cannot be reviewed"
        self.gate_passed = self._gate_passed(proposed)
        for case, digest in upload.blessed_texts.items():
            self.texts.index(digest, Form.of(case, self._pinned_rules(ids.family_of(case)) or {}))

    def _claims(self, proposed: list[Proposal]) -> dict[Form, list[Digests]]:
        found = defaultdict(list)
        for each in proposed:
            for side in (content_of(each.old), each.new):
                if isinstance(side, Digests):
                    found[self._form(each.change.subject)].append(side)
        return found

    def _gate_passed(self, proposed: list[Proposal]) -> bool:
        excused = {name for name, each in self.shown.items() if each.mark is Mark.EXCUSED}
        drifts = any(not each.pinned and each.change.subject not in excused for each in proposed)
        upload = self._upload
        return upload.passed and upload.cases > 0 and not (drifts or upload.faults or upload.unrecorded)

    def _file(self, family: str, digest: str) -> FamilyPins:
        if (family, digest) not in self._read:
            self._read[family, digest] = pinfiles.read(self._connection, self._project, family, digest)
        return self._read[family, digest]

    def _pins(self, family: str, files: Mapping[str, str]) -> Mapping[str, Pin]:
        return self._file(family, files[family]).pins if family in files else {}

    def _pinned_rules(self, family: str) -> Rules | None:
        digest = self._upload.pins.get(family)
        return self._summaries[digest]["rules"] if digest else None

    def _rules(self, family: str) -> Rules:
        at_base = self._upload.base_pins.get(family)
        fallback: Rules = self._summaries[at_base]["rules"] if at_base else {}
        return self._upload.rules.get(family) or self._pinned_rules(family) or fallback

    def _form(self, case: str) -> Form:
        output = ids.family_of(case), "".join(case.partition("#")[1:])
        if output not in self._forms:
            self._forms[output] = Form.of(case, self._rules(output[0]))
        return self._forms[output]

    def _proposals(self) -> Iterator[Proposal]:
        upload, count = self._upload, 0
        emitted = by_family(
            pinfiles.required_text(self._connection, self._project, digest, "the new outputs")
            for digest in upload.emitted
        )
        selection, failed = Selection(upload.patterns), {f.case for f in upload.faults if f.check == "error"}
        for family in sorted({*upload.base_pins, *upload.pins, *upload.rules, *emitted}):
            digests = upload.base_pins.get(family), upload.pins.get(family)
            # A full run answers for every pin file, even one whose family the client left unsaid.
            rules = upload.rules.get(family, None if upload.patterns else self._pinned_rules(family))
            if (
                digests[0] == digests[1]
                and family not in emitted
                and rules in (None, self._pinned_rules(family))
            ):
                continue
            base, head = (self._file(family, digest) if digest else None for digest in digests)
            former = upload.former_rules.get(family)
            for proposal in proposals(family, base, head, rules, emitted.get(family, {}), selection, former):
                if (count := count + 1) > MAX_CHANGES:
                    raise TooLarge(f"the run has over {MAX_CHANGES:,} changes. Bless it in parts.")
                if proposal.change.subject not in failed:
                    yield proposal

    def _add(self, proposal: Proposal) -> None:
        subject, before, after = proposal.change.subject, content_of(proposal.old), proposal.new
        if proposal.rules:
            was, now = (self._keep(rules_text(rules)) if rules else None for rules in proposal.rules)
            self.shown[subject] = ShownChange(proposal, Status.DRIFT if was else Status.NEW, "text", was, now)
            return
        family = ids.family_of(subject)
        form, is_upgraded = self._form(subject), family in self._upgraded
        new = self.texts.new_side(subject, after, form) if isinstance(after, Digests) else None
        old = None
        if isinstance(before, Digests):
            old = self.texts.old_side(before, form, self._upload.old_texts.get(subject))
            if not (old or form.own) and (family in self.shown or is_upgraded):
                old = self.texts.get(before.raw)  # Under another canonicalizer only the raw digest counts.
        if old and is_upgraded and self._is_cosmetic_today(proposal, old, form):
            return
        self._old[subject] = old or "it was not uploaded, and this server does not have it"
        if after:
            self._outcomes[subject] = Outcome(subject, after, new, tools=_NO_TOOLS)
        found = status(before, after)
        sides = self._text_of(before, old), self._text_of(after, new)
        self.shown[subject] = ShownChange(
            proposal, Status.DRIFT if found is Status.MATCH else found, form.stored, *sides
        )

    def _is_cosmetic_today(self, proposal: Proposal, old: Artifact, form: Form) -> bool:
        """Whether a pin's digest moved only because a newer canonicalizer computed it."""
        if form.own or form.exact or not (proposal.pinned and isinstance(proposal.new, Digests)):
            return False
        return self.texts.canonical_digest(old, form.kind) == proposal.new.canonical

    def _keep(self, text: str) -> str:
        self.new_texts.append(text.encode(errors="backslashreplace"))
        return sha256(self.new_texts[-1])

    def _text_of(self, content: Content | None, artifact: Artifact | None) -> str | None:
        if isinstance(content, Refusal):
            return self._keep(f"refused: {content.reason}\n")
        if artifact and content and artifact.path.name == content.raw:
            return content.raw  # The string that is in memory already.
        return artifact.path.name if artifact else None

    def _mark(self) -> None:
        upload = self._upload
        for case in filter(self.shown.__contains__, upload.inherited):
            pins = [
                self._pins(ids.family_of(case), files).get(case) for files in (upload.base_pins, upload.pins)
            ]
            # Whatever the upload says, a case that the branch re-pinned is the branch's to answer for.
            if "/" in case and pins[0] == pins[1]:
                self.shown[case].mark = Mark.EXCUSED if upload.allows_inherited else Mark.INHERITED
        for fault in upload.faults:
            if fault.case in self._outcomes and fault.check in ("invariant", "parity"):
                violation = Violation(fault.check, fault.name, fault.message)
                self._outcomes[fault.case] = replace(self._outcomes[fault.case], violations=(violation,))
                self.shown[fault.case].mark = Mark.UNSOUND

    def _verdict(self, pinned: bool) -> Verdict:
        selection = Selection(self._upload.patterns)
        return verdict_of(
            [each.proposal for each in self.shown.values() if each.proposal.pinned == pinned],
            self._outcomes,
            lambda family: is_exact(self._rules(family)),
            lambda family: filter(selection.__contains__, self._pins(family, self._upload.pins)),
        )

    def _drift(self) -> Verdict:
        """A pin whose blessing has no record is shown as a change to itself, so that its cause has cases."""
        verdict, unrecorded = self._verdict(pinned=False), defaultdict[str, list[str]](list)
        cases = {case.id: case for case in verdict.cases}
        for blessing, named in self._upload.unrecorded.items():
            for case in named:
                if pin := self._pins(ids.family_of(case), self._upload.pins).get(case):
                    unrecorded[blessing].append(case)
                    exact = is_exact(self._rules(ids.family_of(case)))
                    if case not in cases or not cases[case].differs:
                        cases[case] = Judged(case, Status.MATCH, pin, Outcome(case, pin.content), exact)
                    digest = state(pin.content, exact)
                    same = Proposal(Change(case, digest, pin.blessing, digest), pinned=False)
                    self.shown.setdefault(case, ShownChange(same, Status.MATCH, mark=Mark.UNRECORDED))
        return replace(verdict, cases=[cases[name] for name in sorted(cases)], unrecorded=dict(unrecorded))

    def _explained(
        self, verdict: Verdict, files: Mapping[str, str], at_best: Risk, beside: Explanation | None = None
    ) -> Explanation:
        """`files` are the pins that the verdict starts from. It also gives each change its causes."""
        targets: dict[tuple[str, str], tuple[str, str]] = {}  # One copy of each, which saves memory.

        def pair(case: str, old: Artifact, new: Artifact) -> Pair:
            family = ids.family_of(case)
            form = self._form(case)
            judged, axes = has_one_canonical_form(verdict, family), ids.axes_of(case, self._rules(family))
            return Pair(case, form.kind, old, new, form.own, judged, targets.setdefault(axes, axes))

        taken = {cause.id for cause in beside.causes} if beside else set()
        before, rules = (
            self._pinned_ids(verdict, files),
            {n: self._rules(n) for n in {*files, *self._upload.rules}},
        )
        found = assemble(verdict, self._old, pair, before, self._session, taken, rules)
        evidence = dict(found.evidence)
        for case in found.causes_of.keys() & self._upload.evidence.keys():
            # The dangers in the IR are those that the service found in its own diff.
            dangers = evidence.get(case, Evidence()).dangers
            evidence[case] = replace(self._upload.evidence[case], dangers=dangers)
        found = assessed(replace(found, evidence=evidence), at_best)
        unrecorded = {case for cases in verdict.unrecorded.values() for case in cases}
        group = {
            name: each
            for name, each in self.shown.items()
            if each.proposal.pinned == bool(beside) or name in unrecorded
        }
        return replace(found, causes=[_attached(cause, found, group) for cause in found.causes])

    def _pinned_ids(self, verdict: Verdict, files: Mapping[str, str]) -> list[str]:
        """Of a family that has not lost a case, one made-up id for each arch and flavor says enough."""
        shrunk = {ids.family_of(case.id) for case in verdict.cases if case.status is Status.REMOVED}
        found: list[str] = []
        for family, digest in files.items():
            if family in shrunk:
                found += self._pins(family, files)
            else:
                cells = self._summaries[digest]["cells"]
                found += (ids.case_id(family, arch, flavor, "-") for arch, flavor, *_ in cells)
        return found


def _attached(cause: Cause, explanation: Explanation, changes: Mapping[str, ShownChange]) -> Cause:
    """Gives `cause` to the changes that a decision on it covers, and returns it as a page shows it."""
    subjects = [case for case in cause.cases if case in changes and "/" in case]
    families = sorted(set(map(ids.family_of, cause.cases)) & changes.keys())
    samples = []
    if cause.rules_of:
        # A case with an edit of its own is decided under that edit, and the rules apart from it.
        subjects = [case for case in subjects if all(c.rules_of for c in explanation.causes_of[case])]
        subjects += families
    else:
        for family in families:  # A new family's rules are approved with its cases, so they are shown there.
            if (rules := changes[family].proposal.rules) and not rules[0]:
                subjects.append(family)
                rows = tuple(Row("+", line) for line in rules_text(rules[1]).splitlines())
                samples.append(Sample(family, Example(rows)))
    for subject in subjects:
        changes[subject].causes += (cause.id,)
    return replace(cause, samples=(*samples, *cause.samples))
