"""Calls a family's `launch` function. The emulator runs what it returns, in another process."""

from collections.abc import Iterator
from pathlib import Path

from harness import ids, kinds
from harness.emit.worker.discovery import Loaded
from harness.emitter import Case
from harness.errors import GoldenError, nearest
from harness.functions import resolved
from harness.lanes.launch import Launch
from harness.lanes.packing import packed
from harness.outcomes import Artifact, Digests, Outcome, sha256


def outcomes(loaded: Loaded, case: Case, limit: int, paths: Iterator[Path]) -> Iterator[Outcome]:
    """One for each output that is IR. Its text is the output's launches, packed."""
    assert loaded.family.launch
    launch = resolved(loaded.family.launch)
    with loaded.reads.watching():
        given = launch(case)
        launches = list(given) if isinstance(given, list | tuple | Iterator) else [given]
    for fault in loaded.reads.faults():
        raise GoldenError(fault)
    runnable = [
        name for name in loaded.description.outputs_on(case.arch) if kinds.compiles(loaded.kinds[name].name)
    ]
    for each in launches:
        if not isinstance(each, Launch):
            raise GoldenError(f"it gave {each!r:.40}. Return a Launch or a list of them, or [] for none.")
        if each.output is not None and each.output not in runnable:
            raise GoldenError(
                f"`output` is {each.output!r}, which is no IR. {nearest(str(each.output), runnable)}"
            )
    for name in runnable:
        data = packed([each for each in launches if each.output in (None, name)]).encode()
        if len(data) > limit:
            raise GoldenError(f"its arrays are over the limit of {limit >> 20} MB. Raise `max_output_mb`.")
        digest = sha256(data)
        yield Outcome(
            ids.output_id(case.id, name), Digests(digest, digest), Artifact.write(next(paths), data)
        )
