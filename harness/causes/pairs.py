"""Diffing many pairs of artifacts."""

import gc
import hashlib
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from harness import ids
from harness.causes.diff.findings import Finding, diff_lines, diff_own_forms, diff_texts, findings
from harness.causes.diff.model import Diff
from harness.causes.diff.sequences import grouped
from harness.causes.kept_diffs import excerpt, kept_diffs, kept_excerpts
from harness.causes.spreading import spread
from harness.errors import BadArtifact
from harness.kinds import BUILT_IN, compiles, is_assembly
from harness.outcomes import Artifact, Failure, TextFile, decoded, read_bytes, size_of
from harness.packs import Missing
from harness.session import Session

_BYTES_TO_DIFF_AGAIN = 4 << 10  # Of both sides. Such a diff takes a few milliseconds.


@dataclass(frozen=True, slots=True)
class Pair:
    id: str
    kind: str
    old: Artifact
    new: Artifact
    own: bool = False  # Whether the canonicalizer is the user's, which runs only in workers.
    judged: bool = True  # Whether the canonical digests are known to differ.
    target: tuple[str, str] | None = None  # The arch and flavor of a file, whose name is no case id.
    is_file: bool = False  # Whether `id` is a path.
    launches: Artifact | None = None  # Those that its family declares, packed.

    @property
    def axes(self) -> tuple[str, str]:
        arch, flavor = self.target or ids.axes_of(self.id)
        return ids.arch_to_run(self.id, arch), flavor

    @property
    def stem(self) -> str:
        return stem_of(self.id, self.is_file)

    @property
    def has_machine_code(self) -> bool:
        return compiles(self.kind) or is_assembly(self.kind)

    def diff(self) -> Diff:
        if not self.own:
            return diff_texts(self.old.text(), self.new.text(), BUILT_IN[self.kind])
        if self.old.canonical and self.new.canonical and not self.is_cosmetic():
            old, new = self._canonical_texts()
            return diff_own_forms(old, new, BUILT_IN.get(self.kind))
        return diff_lines(self.old.text(), self.new.text())

    def is_cosmetic(self) -> bool:
        old, new = self._canonical_texts()
        return old == new

    def content(self) -> bytes:
        """A digest of all that its diff depends on."""
        found = hashlib.sha256(repr((self.kind, self.own, self.judged)).encode())
        for path in (self.old.path, self.old.canonical, self.new.path, self.new.canonical):
            found.update(_digest(path) if path else bytes(32))
        return found.digest()

    def _canonical_texts(self) -> list[str]:
        sides = self.old, self.new
        if not self.own:
            return [BUILT_IN[self.kind].canonical(side.text()) for side in sides]
        return [decoded((side.canonical or side.path).read_bytes()) for side in sides]


def stem_of(name: str, is_file: bool) -> str:
    """What the outputs of one case have in common, or the files that were made from one source."""
    return name.removesuffix(PurePosixPath(name).suffix) if is_file else name.partition("#")[0]


def _digest(path: TextFile) -> bytes:
    try:
        return hashlib.sha256(read_bytes(path)).digest()
    except BadArtifact:  # It will be refused, by name and unread.
        return ascii(path).encode()


class Examined(NamedTuple):
    id: str
    findings: list[Finding]  # None at all if the difference is cosmetic.
    failure: Failure | None = None


def _examine(pair: Pair, with_excerpt: bool) -> tuple[Examined, bytes | None]:
    gc.disable()  # A diff allocates millions of small objects, and few cycles.
    try:
        if not pair.judged and pair.is_cosmetic():
            return Examined(pair.id, []), None
        diff = pair.diff()
        is_kept = with_excerpt and size_of(pair.new.path) + size_of(pair.old.path) > _BYTES_TO_DIFF_AGAIN
        return Examined(pair.id, findings(diff)), excerpt(diff) if is_kept else None
    except BadArtifact as error:
        return Examined(pair.id, [], Failure(str(error))), None
    finally:
        gc.enable()


def examine(pairs: Sequence[Pair], session: Session) -> Iterator[Examined]:
    """In the order of `pairs`. Flavors and archs often share their texts, which are then diffed once."""
    contents = [pair.content() for pair in pairs]
    waiting, known = Counter(contents), dict[bytes, Examined]()
    with closing(_examine_distinct(dict(zip(contents, pairs, strict=True)), session)) as results:
        for content, pair in zip(contents, pairs, strict=True):
            examined = known.pop(content, None) or next(results)
            waiting[content] -= 1
            if waiting[content]:
                known[content] = examined
            yield examined._replace(id=pair.id)
        next(results, None)  # It finishes by keeping what it found.


def excerpts(pairs: Sequence[Pair], session: Session) -> Iterator[tuple[str, bytes]]:
    """Each pair's id with the `excerpt` of its diff. It diffs only those that have none kept."""
    wanted = grouped(pairs, Pair.content)
    for content, found in kept_excerpts(session.kept, wanted.keys()) if session.kept else ():
        yield from ((pair.id, found) for pair in wanted.pop(content))
    for alike in wanted.values():
        found = excerpt(alike[0].diff())
        yield from ((pair.id, found) for pair in alike)


def _examine_distinct(pairs: Mapping[bytes, Pair], session: Session) -> Generator[Examined]:
    """`pairs` are by content."""
    if not (session.kept and pairs):
        yield from (examined for examined, _ in _examine_each(list(pairs.values()), session))
        return
    with kept_diffs(session.kept, pairs.keys()) as kept:
        new = [pair for content, pair in pairs.items() if content not in kept.contents]
        with closing(_examine_each(new, session)) as results:
            for content, pair in pairs.items():
                if content in kept.contents:
                    with suppress(Missing):
                        yield Examined(pair.id, kept.get(content))
                        continue
                examined, shown = _examine(pair, True) if content in kept.contents else next(results)
                if not examined.failure:
                    kept.put(content, examined.findings, shown)
                yield examined


def _examine_each(pairs: Sequence[Pair], session: Session) -> Generator[tuple[Examined, bytes | None]]:
    one = partial(_examine, with_excerpt=bool(session.kept))
    return spread(one, pairs, sum(size_of(pair.new.path) for pair in pairs), session, "Diffing")
