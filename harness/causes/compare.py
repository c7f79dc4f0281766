"""Two files or folders compared, with no project and no pins."""

import filecmp
import os
from collections.abc import Callable
from pathlib import Path

from harness import ids
from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.causes.grouping.cause import ranked
from harness.causes.grouping.reach import Reach
from harness.causes.grouping.statuses import cause
from harness.causes.of_pairs import dangers_of, text_causes
from harness.causes.pairs import Pair
from harness.errors import BadArtifact, GoldenError
from harness.kinds import BUILT_IN
from harness.kinds.kind import Kind, plain
from harness.outcomes import Artifact, Failure, Outcome, encoded, read_text
from harness.pins.verdict import Judged, Status, Verdict
from harness.session import Session

_LARGEST_EMPTY = 4096  # Bytes of nothing but comments.


def compare(
    old: Path,
    new: Path,
    kind_of: Callable[[Path], Kind],
    session: Session,
    target_of: Callable[[str], tuple[str, str]] = lambda _: (ids.NO_AXIS, ids.NO_AXIS),
) -> Explanation:
    """`target_of` gives the arch and flavor for a file's name."""
    before, after = _sides(old, new)
    cases, pairs = {}, {}
    for name in sorted({*before, *after}):
        status = Status.NEW if name not in before else Status.REMOVED if name not in after else Status.MATCH
        cases[name] = Judged(name, status)
        if status is Status.MATCH and all(_holds_nothing(side[name], kind_of) for side in (before, after)):
            cases[name] = _failed(name, Failure("both files are empty. See that the builds succeeded."))
        elif status is Status.MATCH and not filecmp.cmp(before[name], after[name], shallow=False):
            kind = kind_of(after[name])
            try:
                ours, theirs = (_artifact(side[name], kind, session) for side in (before, after))
            except BadArtifact as error:
                cases[name] = _failed(name, Failure(str(error)))
            else:
                own = not kind.built_in
                pairs[name] = Pair(
                    name, kind.name, ours, theirs, own, judged=False, target=target_of(name), is_file=True
                )

    texts = text_causes(list(pairs.values()), session)
    for name in pairs:
        judged = Judged(name, Status.COSMETIC if name in texts.causeless else Status.DRIFT)
        cases[name] = _failed(name, failure) if (failure := texts.causeless.get(name)) else judged
    one_sided = {s: [c.id for c in cases.values() if c.status is s] for s in (Status.NEW, Status.REMOVED)}
    causes = ranked([*texts.causes, *(cause(f"{s} files", names) for s, names in one_sided.items() if names)])
    reach = Reach(cases, paths=True)
    described = {each.id: reach.describe(each.cases) for each in causes}
    verdict, evidence = Verdict(list(cases.values())), dangers_of(causes, texts.beside)
    return assessed(Explanation(verdict, causes, pairs, described, evidence, beside=texts.beside))


def _holds_nothing(path: Path, kind_of: Callable[[Path], Kind]) -> bool:
    """As a failed build leaves it. Plain text may well be empty."""
    if path.stat().st_size > _LARGEST_EMPTY or (kind := kind_of(path)) is BUILT_IN["text"]:
        return False
    text = read_text(path)
    try:
        return not (plain(text).strip() and kind.canonical(text).strip())
    except BadArtifact:
        return False


def _failed(name: str, failure: Failure) -> Judged:
    return Judged(name, Status.ERROR, outcome=Outcome(name, failure))


def _artifact(path: Path, kind: Kind, session: Session) -> Artifact:
    if kind.built_in:
        return Artifact(path)
    canonical = session.folder() / "canonical"
    canonical.write_bytes(encoded(kind.canonical(read_text(path))))
    return Artifact(path, canonical=canonical)


def _sides(old: Path, new: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    for path in (old, new):
        if not (path.is_file() or path.is_dir()):
            raise GoldenError(f"{path} is no file or folder. Check the path.")
    if old.is_dir() != new.is_dir():
        raise GoldenError(f"one of {old} and {new} is a folder. Give two files or two folders.")
    if not old.is_dir():
        return {new.name: old}, {new.name: new}
    before, after = _files(old), _files(new)
    if not (before or after):
        raise GoldenError(f"{old} and {new} hold no files, so nothing was compared. Check the paths.")
    return before, after


def _files(top: Path) -> dict[str, Path]:
    def fail(error: OSError) -> None:
        raise error

    found = {}
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in names):
            if not path.is_file():
                raise GoldenError(f"{path} is no regular file, so it cannot be compared. Remove it.")
            found[path.relative_to(top).as_posix()] = path
    return found
