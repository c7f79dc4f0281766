"""The texts that an upload names, put on disk and checked against the digests claimed for them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

from sqlalchemy import Connection

from harness import kinds
from harness.causes.spreading import spread
from harness.errors import GoldenError
from harness.kinds import BUILT_IN
from harness.outcomes import Artifact, Digests, size_of
from harness.pins.changes import is_exact
from harness.pins.db import texts
from harness.pins.upgrades import is_same_or_older
from harness.pins.verdict import Rules
from harness.session import Session

_TEXTS_IN_A_QUERY = 20_000

OWN_FORM = "canonical "
"""Before a kind's name, it says that the stored texts are what the user's canonicalizer gave."""


@dataclass(frozen=True)
class Form:
    """How one output is compared."""

    kind: str
    own: bool  # Whether its canonicalizer is one that the service does not have.
    exact: bool

    @classmethod
    def of(cls, case: str, rules: Rules) -> Form:
        suffix = "".join(case.partition("#")[1:])
        name, rule = rules.get(f"kind{suffix}", ""), f"canonicalizer{suffix}"
        kind = BUILT_IN.get(name)
        is_ours = kind and is_same_or_older(rule, rules.get(rule, ""), {rule: f"{kind.name} {kind.version}"})
        return cls(name if kind else "text", not is_ours, is_exact(rules))

    @property
    def stored(self) -> str:
        """Tells a page how to diff the two stored texts."""
        if not self.own:
            return self.kind
        return "text" if self.exact else OWN_FORM + self.kind


class UploadedTexts:
    """Each text's file is named by its digest."""

    def __init__(self, connection: Connection, project: str, session: Session) -> None:
        self._connection, self._project, self._session = connection, project, session
        self._folder = session.folder()
        self._texts: dict[str, Artifact] = {}
        self._canonical: dict[str, dict[str, str | None]] = defaultdict(dict)  # By kind and raw digest.
        self.verified: list[Digests] = []  # Raw and canonical digests that were found to go together.

    def prefetch(self, claims: Mapping[Form, Sequence[Digests]]) -> None:
        """Reads these texts in a few queries, and canonicalizes them on several cores.

        A digest that equals the claimed one is kept as the claim's own string, which saves memory.
        """
        wanted = {digests.raw: digests.raw for each in claims.values() for digests in each}
        parts = batched(wanted, _TEXTS_IN_A_QUERY, strict=False)
        stored = (each for part in parts for each in texts.get_all(self._connection, self._project, part))
        for digest, data in self._session.progress(stored, "Reading texts", len(wanted)):
            if data:
                self._texts[wanted[digest]] = Artifact.write(self._folder / digest, data)
        for form in (form for form in claims if not form.own):
            claimed = {each.raw: each.canonical for each in claims[form] if each.raw in self._texts}
            artifacts = [self._texts[raw] for raw in claimed]
            work, size = (
                partial(kinds.canonical_digest, name=form.kind),
                sum(size_of(a.path) for a in artifacts),
            )
            with closing(spread(work, artifacts, size, self._session, "Checking digests")) as found:
                for (raw, claim), actual in zip(claimed.items(), found, strict=True):
                    self._canonical[form.kind][raw] = claim if claim == actual else actual

    def forget(self) -> None:
        """Frees the indexes. A text that is asked for after this is read again."""
        self._texts.clear()
        self._canonical.clear()

    def get(self, digest: str | None) -> Artifact | None:
        if not digest:
            return None
        if digest not in self._texts and (data := texts.get(self._connection, self._project, digest)):
            self._texts[digest] = Artifact.write(self._folder / digest, data)
        return self._texts.get(digest)

    def canonical_digest(self, artifact: Artifact, kind: str) -> str | None:
        known, raw = self._canonical[kind], artifact.path.name
        if raw not in known:
            known[raw] = kinds.canonical_digest(artifact, kind)
        return known[raw]

    def index(self, digest: str, form: Form) -> None:
        """Notes a text's canonical digest, so that a later run finds the text by it."""
        text = None if form.own else self.get(digest)
        if text and (canonical := self.canonical_digest(text, form.kind)):
            self.verified.append(Digests(digest, canonical))

    def new_side(self, case: str, digests: Digests, form: Form) -> Artifact:
        """The text that has the deciding digest, or that the service's own canonicalizer takes there."""
        artifact = self._deciding(digests, form) if form.own else self.get(digests.raw)
        if not artifact:
            raise GoldenError(f"the text of {case} was not uploaded. Upload the run again.")
        if not form.own:
            if self.canonical_digest(artifact, form.kind) != digests.canonical:
                raise GoldenError(f"the text of {case} does not have the canonical digest claimed for it.")
            self.verified.append(digests)
        return artifact

    def old_side(self, digests: Digests, form: Form, offered: str | None) -> Artifact | None:
        """Only a text that has the old pin's deciding digest. Any other would give a false diff."""
        if form.own or form.exact:
            return self._deciding(digests, form)

        def candidates() -> Iterator[str | None]:
            yield from (digests.raw, offered)
            yield texts.raw_digest(self._connection, self._project, digests.canonical)

        for digest in candidates():
            artifact = self.get(digest)
            if artifact and self.canonical_digest(artifact, form.kind) == digests.canonical:
                self.verified.append(
                    digests if digest == digests.raw else replace(digests, raw=artifact.path.name)
                )
                return artifact
        return None

    def _deciding(self, digests: Digests, form: Form) -> Artifact | None:
        if form.exact:
            return self.get(digests.raw)
        found = self.get(digests.canonical)
        return found and Artifact(found.path, canonical=found.path)
