"""The texts that an upload names, put on disk and checked against the digests claimed for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from harness import kinds
from harness.errors import GoldenError
from harness.kinds import BUILT_IN
from harness.outcomes import Artifact, Digests
from harness.pins.changes import is_exact
from harness.pins.db import texts
from harness.pins.upgrades import is_same_or_older
from harness.pins.verdict import Rules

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

    def __init__(self, connection: Connection, project: str, folder: Path) -> None:
        self._connection, self._project, self._folder = connection, project, folder
        self._texts: dict[str, Artifact] = {}
        self._canonical: dict[tuple[str, str], str | None] = {}
        self.verified: set[Digests] = set()  # Raw and canonical digests that were found to go together.

    def prefetch(self, digests: Iterable[str]) -> None:
        """One query, in place of one for each."""
        for digest, data in texts.get_all(self._connection, self._project, digests):
            if data:
                self._texts[digest] = Artifact.write(self._folder / digest, data)

    def get(self, digest: str | None) -> Artifact | None:
        if not digest:
            return None
        if digest not in self._texts and (data := texts.get(self._connection, self._project, digest)):
            self._texts[digest] = Artifact.write(self._folder / digest, data)
        return self._texts.get(digest)

    def canonical_digest(self, artifact: Artifact, kind: str) -> str | None:
        key = artifact.path.name, kind
        if key not in self._canonical:
            self._canonical[key] = kinds.canonical_digest(artifact, kind)
        return self._canonical[key]

    def index(self, digest: str, form: Form) -> None:
        """Notes a text's canonical digest, so that a later run finds the text by it."""
        text = None if form.own else self.get(digest)
        if text and (canonical := self.canonical_digest(text, form.kind)):
            self.verified.add(Digests(digest, canonical))

    def new_side(self, case: str, digests: Digests, form: Form) -> Artifact:
        """The text that has the deciding digest, or that the service's own canonicalizer takes there."""
        artifact = self._deciding(digests, form) if form.own else self.get(digests.raw)
        if not artifact:
            raise GoldenError(f"the text of {case} was not uploaded. Upload the run again.")
        if not form.own:
            if self.canonical_digest(artifact, form.kind) != digests.canonical:
                raise GoldenError(f"the text of {case} does not have the canonical digest claimed for it.")
            self.verified.add(digests)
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
                self.verified.add(Digests(artifact.path.name, digests.canonical))
                return artifact
        return None

    def _deciding(self, digests: Digests, form: Form) -> Artifact | None:
        if form.exact:
            return self.get(digests.raw)
        found = self.get(digests.canonical)
        return found and Artifact(found.path, canonical=found.path)
