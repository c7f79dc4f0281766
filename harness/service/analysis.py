"""What an upload means. The service takes only texts from a client, and works out the rest itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from harness import ids
from harness.causes.assemble import assemble
from harness.causes.diff.findings import Example
from harness.causes.diff.model import Row
from harness.causes.grouping.cause import Cause, Sample
from harness.causes.grouping.reach import Reach
from harness.causes.pairs import Pair
from harness.errors import BadArtifact, GoldenError
from harness.gate.review.api_models import MAX_CHANGES, Compiled, RunUpload
from harness.gate.review.bundle import TooLarge
from harness.ids import Selection
from harness.kinds import BUILT_IN
from harness.llvm import machine
from harness.outcomes import Artifact, Content, Digests, Outcome, Refusal, encoded, sha256
from harness.pins.changes import Proposal, content_of, is_exact, proposals, rules_text
from harness.pins.db import texts
from harness.pins.file import FamilyPins, parse_pin
from harness.pins.upgrades import has_older_digests, is_same_or_older
from harness.pins.verdict import Judged, Rules, Status, Verdict, status
from harness.service import pinfiles
from harness.session import Session
from harness.wording import listed


@dataclass
class Shown:
    """A change as the dashboard will show it."""

    proposal: Proposal
    status: Status
    kind: str = "text"
    old_text: str | None = None
    new_text: str | None = None
    evidence: dict[str, Any] | None = None
    causes: list[str] = field(default_factory=list)


class Analysis:
    def __init__(self, connection: Connection, project: str, upload: RunUpload, session: Session) -> None:
        self._connection, self._project, self._upload, self._session = connection, project, upload, session
        self._folder = session.folder()
        self._read: dict[tuple[str, str], FamilyPins] = {}
        self._texts: dict[str, Artifact] = {}
        self._canonical: dict[tuple[str, str], str | None] = {}
        self.new_texts: list[bytes] = []  # Rules and refusals, written out.
        self.verified: set[Digests] = set()

        named = {*upload.pins.items(), *upload.base_pins.items()}
        known = pinfiles.indexed(connection, project, [digest for _, digest in named])
        self.unindexed = {
            n: self._file(*n) for n in sorted(named) if n[1] not in known or known[n[1]].family != n[0]
        }
        self._summaries = {digest: dict(row._mapping) for digest, row in known.items()}
        self._summaries |= {name[1]: pinfiles.summary(*name, each) for name, each in self.unindexed.items()}

        self.shown: dict[str, Shown] = {}
        self._cases: list[Judged] = []
        self._old: dict[str, Artifact | str] = {}
        proposed = list(self._proposals())  # All first, so that too many are refused before any work.
        self._fetch(proposed)
        for proposal in proposed:
            self._add(proposal.returning(upload.returns))
        self.causes, self.reach = self._explain()
        for case, digest in upload.blessed_texts.items():
            (kind, own), text = _kind(case, self._pinned_rules(ids.family_of(case)) or {}), self._text(digest)
            if text and not own and (canonical := self._canonical_digest(text, kind)):
                self.verified.add(Digests(digest, canonical))

    @property
    def gate_passed(self) -> bool:
        drifts = any(not each.proposal.pinned for each in self.shown.values())
        return self._upload.passed and self._upload.cases > 0 and not (drifts or self._upload.faults)

    def _file(self, family: str, digest: str) -> FamilyPins:
        if (family, digest) not in self._read:
            self._read[family, digest] = pinfiles.read(self._connection, self._project, family, digest)
        return self._read[family, digest]

    def _pinned_rules(self, family: str) -> Rules | None:
        digest = self._upload.pins.get(family)
        return self._summaries[digest]["rules"] if digest else None

    def _proposals(self) -> Iterator[Proposal]:
        upload, count = self._upload, 0
        emitted: dict[str, dict[str, Content | None]] = defaultdict(dict)
        for case, spelt in upload.emitted.items():
            parsed = parse_pin(f"{case} {spelt} {'0' * 12}")
            if "/" not in case or (spelt is not None and not (parsed and parsed[0] == case)):
                raise GoldenError(
                    f"{case} {spelt!r:.200} is no output of a case. Spell it as a pin line does."
                )
            emitted[ids.family_of(case)][case] = parsed[1].content if parsed else None
        selection, faulty = Selection(upload.patterns), {fault.case for fault in upload.faults}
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
                if proposal.change.subject not in faulty:
                    yield proposal

    def _add(self, proposal: Proposal) -> None:
        subject = proposal.change.subject
        if proposal.rules:
            was, now = (self._keep(rules_text(rules)) if rules else None for rules in proposal.rules)
            self.shown[subject] = Shown(proposal, Status.DRIFT if was else Status.NEW, "text", was, now)
            self._cases.append(Judged(subject, Status.MATCH if was else Status.NEW))
            return
        before, rules = content_of(proposal.old), self._rules(ids.family_of(subject))
        exact, (kind, own) = is_exact(rules), _kind(subject, rules)
        old = self._old_side(subject, before, kind, own, exact) if isinstance(before, Digests) else None
        new = (
            self._new_side(subject, proposal.new, kind, own, exact)
            if isinstance(proposal.new, Digests)
            else None
        )
        if old and self._is_cosmetic_today(proposal, old, kind) and not (own or exact):
            return
        self._old[subject] = old or "it was not uploaded, and this server does not have it"
        found = status(before, proposal.new)
        found = (
            Status.DRIFT if found is Status.MATCH else found
        )  # The same bytes, but another canonical digest.
        outcome = Outcome(subject, proposal.new, new) if proposal.new else None
        self._cases.append(Judged(subject, found, proposal.old, outcome, exact))
        sides = self._text_of(before, old), self._text_of(proposal.new, new)
        evidence = self._evidence(self._upload.evidence.get(subject))
        self.shown[subject] = Shown(proposal, found, kind, *sides, evidence)

    def _is_cosmetic_today(self, proposal: Proposal, old: Artifact, kind: str) -> bool:
        """Whether a pin's digest moved only because a newer canonicalizer computed it."""
        if not (proposal.pinned and isinstance(proposal.new, Digests)):
            return False
        is_same = self._canonical_digest(old, kind) == proposal.new.canonical
        return is_same and self._had_older_digests(ids.family_of(proposal.change.subject))

    def _had_older_digests(self, family: str) -> bool:
        at_base = self._upload.base_pins.get(family)
        return bool(at_base and has_older_digests(self._summaries[at_base]["rules"], self._rules(family)))

    def _rules(self, family: str) -> Rules:
        at_base = self._upload.base_pins.get(family)
        fallback: Rules = self._summaries[at_base]["rules"] if at_base else {}
        return self._upload.rules.get(family) or self._pinned_rules(family) or fallback

    def _keep(self, text: str) -> str:
        self.new_texts.append(text.encode(errors="backslashreplace"))
        return sha256(self.new_texts[-1])

    def _text_of(self, content: Content | None, artifact: Artifact | None) -> str | None:
        if isinstance(content, Refusal):
            return self._keep(f"refused: {content.reason}\n")
        return artifact.path.name if artifact else None

    def _fetch(self, proposed: Iterable[Proposal]) -> None:
        """Puts on disk, in one query, the texts that `_text` is likely to be asked for."""
        sides = (side for each in proposed for side in (content_of(each.old), each.new))
        likely = {side.raw for side in sides if isinstance(side, Digests)}
        for digest, data in texts.get_all(self._connection, self._project, likely):
            if data:
                self._texts[digest] = Artifact.write(self._folder / digest, data)

    def _text(self, digest: str | None) -> Artifact | None:
        """On disk, under its digest."""
        if (
            digest
            and digest not in self._texts
            and (data := texts.get(self._connection, self._project, digest))
        ):
            self._texts[digest] = Artifact.write(self._folder / digest, data)
        return self._texts.get(digest or "")

    def _canonical_digest(self, artifact: Artifact, kind: str) -> str | None:
        key = artifact.path.name, kind
        if key not in self._canonical:
            try:
                self._canonical[key] = sha256(encoded(BUILT_IN[kind].canonical(artifact.text())))
            except BadArtifact:
                self._canonical[key] = None
        return self._canonical[key]

    def _new_side(self, case: str, digests: Digests, kind: str, own: bool, exact: bool) -> Artifact:
        """The text that has the deciding digest, or that the service's own canonicalizer takes there."""
        artifact = self._text(digests.canonical if own and not exact else digests.raw)
        if not artifact:
            raise GoldenError(f"the text of {case} was not uploaded. Upload the run again.")
        if not own:
            if self._canonical_digest(artifact, kind) != digests.canonical:
                raise GoldenError(f"the text of {case} does not have the canonical digest claimed for it.")
            self.verified.add(digests)
        return artifact

    def _old_side(self, case: str, digests: Digests, kind: str, own: bool, exact: bool) -> Artifact | None:
        """Only a text that has the old pin's deciding digest: any other would give a false diff."""
        if own or exact:
            return self._text(digests.raw if exact else digests.canonical)

        def candidates() -> Iterator[str | None]:
            yield from (digests.raw, self._upload.old_texts.get(case))
            yield texts.raw_digest(self._connection, self._project, digests.canonical)

        for digest in candidates():
            artifact = self._text(digest)
            if artifact and self._canonical_digest(artifact, kind) == digests.canonical:
                self.verified.add(Digests(artifact.path.name, digests.canonical))
                return artifact
        # Under another canonicalizer only the raw digest still says anything.
        family = ids.family_of(case)
        return self._text(digests.raw) if family in self.shown or self._had_older_digests(family) else None

    def _evidence(self, compiled: Compiled | None) -> dict[str, Any] | None:
        if not compiled:
            return None
        old, new = self._text(compiled.old), self._text(compiled.new)
        if not (old and new):
            return {"toolchain": compiled.toolchain, "note": compiled.note, "rejected": compiled.rejected}
        change = machine.compare(old.text(), new.text())
        found = {"summary": change.summary(), "severity": change.severity, "identical": change.identical}
        return {
            "toolchain": compiled.toolchain,
            "old": compiled.old,
            "new": compiled.new,
            "figures": change.figures,
        } | found

    def _explain(self) -> tuple[list[Cause], Mapping[str, str]]:
        rules = {name: each.proposal.rules for name, each in self.shown.items() if each.proposal.rules}
        verdict = Verdict(self._cases, {name: pair for name, pair in rules.items() if pair[0]})

        def pair(case: str, old: Artifact, new: Artifact) -> Pair:
            return Pair(case, self.shown[case].kind, old, new)

        # One id for each arch and flavor of a family tells what is new, and how far a cause reaches.
        before, after = (
            {
                ids.case_id(family, arch, flavor, "-")
                for family, d in files.items()
                for arch, flavor, *_ in self._summaries[d]["cells"]
            }
            for files in (self._upload.base_pins, self._upload.pins)
        )
        gone = {case.id.rpartition("/")[0] + "/-" for case in self._cases if case.status is Status.REMOVED}
        after = (after - gone) | {case.id for case in self._cases if case.outcome}
        explanation = assemble(verdict, self._old, pair, before, after, self._session)
        causes = [_with_new_rules(cause, rules) for cause in explanation.causes]
        for cause in causes:
            for subject in cause.cases:
                self.shown[subject].causes.append(cause.id)
        assert all(each.causes for each in self.shown.values()), (
            "a change without a cause could not be reviewed"
        )
        reach = Reach([*before, *(case for case in after if "/" in case)])
        cases = {cause.id: [case for case in cause.cases if "/" in case] for cause in causes}
        return causes, {c.id: reach.describe(cases[c.id]) if cases[c.id] else listed(c.cases) for c in causes}


def _kind(case: str, rules: Rules) -> tuple[str, bool]:
    """A case's kind, and whether its canonicalizer is one that the service does not have."""
    suffix = "#" + case.partition("#")[2] if "#" in case else ""
    kind = BUILT_IN.get(rules.get(f"kind{suffix}", ""))
    rule = f"canonicalizer{suffix}"
    if kind and is_same_or_older(rule, rules.get(rule, ""), {rule: f"{kind.name} {kind.version}"}):
        return kind.name, False
    return "text", True


def _with_new_rules(cause: Cause, rules: Mapping[str, tuple[Rules, Rules]]) -> Cause:
    """A new family's rules are approved with it, so they are what its cause shows."""
    samples = [
        Sample(family, Example(tuple(Row("+", line) for line in rules_text(rules[family][1]).splitlines())))
        for family in cause.cases
        if family in rules and not rules[family][0]
    ]
    return replace(cause, samples=(*samples, *cause.samples)) if samples else cause
