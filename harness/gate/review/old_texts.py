"""Blessed texts that a clone cannot emit again, as after a compiler upgrade, fetched from the server."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from harness.gate.baselines import blessed_texts
from harness.gate.run import Run
from harness.kinds import canonical_digest
from harness.outcomes import Artifact, Digests, sha256
from harness.pins.verdict import Judged

if TYPE_CHECKING:
    from harness.gate.review.client import Client


def old_texts(run: Run, client: Client, cases: Sequence[Judged]) -> Mapping[str, Artifact | str]:
    """The checkout's own come first, since the server never has a text from before its scrubbing."""
    found = blessed_texts(run, cases)
    lacking = {
        case.id: (case.pin.content, case.exact)
        for case in cases
        if case.pin and isinstance(case.pin.content, Digests) and isinstance(found[case.id], str)
    }
    wanted = {digest for digests, _ in lacking.values() for digest in (digests.raw, digests.canonical)}
    folder, fetched = run.session.folder(), dict[str, Artifact]()
    for asked, data in client.texts(sorted(digest for digest in wanted if len(digest) == 64)):
        fetched[asked] = Artifact.write(folder / sha256(data), data)
    for case, (digests, exact) in lacking.items():
        output = run.plan.output(case)
        raw, canonical = fetched.get(digests.raw), fetched.get(digests.canonical)
        # A file is named by its true digest, so a text that the server got wrong is never used.
        raw = raw if raw and raw.path.name == digests.raw else None
        if output.own_canonicalizer and canonical and canonical.path.name == digests.canonical and not exact:
            found[case] = Artifact((raw or canonical).path, canonical=canonical.path)
        elif raw:
            found[case] = raw
        elif canonical and not exact and canonical_digest(canonical, output.kind) == digests.canonical:
            found[case] = canonical
    return found
