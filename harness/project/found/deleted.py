"""Files of a build that are gone. A file's time cannot show that, so it takes a memory of the file."""

import json
import os
import subprocess
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path

from harness.files import locked, write_atomically


def deleted_files(
    root: Path, memory: Path, patterns: Sequence[str], present: Set[Path], built: int
) -> dict[Path, int]:
    """Each with the latest time at which it can have been deleted. `built` is the oldest output's time.

    Earlier checks remember the files that they saw, and git knows the inputs of the commit that was built.
    """
    known: dict[str, int | None] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memory.read_text())
    now: dict[str, int | None] = dict.fromkeys(os.path.relpath(path, root) for path in present)
    for name in {*known, *_tracked_and_gone(root, patterns, built)} - now.keys():
        if not (path := root / name).exists():
            # The time is kept, since the folder's moves on with every file that is added to it.
            now[name] = known.get(name) or next(filter(Path.is_dir, path.parents)).stat().st_mtime_ns
    if now != known:
        with suppress(OSError), locked(memory.parent):
            write_atomically(memory, json.dumps(now))
    return {root / name: time for name, time in now.items() if time}


def _tracked_and_gone(root: Path, patterns: Sequence[str], built: int) -> list[str]:
    globs = [
        f":(glob){pattern}{below}" for pattern in map(os.path.normpath, patterns) for below in ("", "/**")
    ]
    options = ["--name-only", "--relative", "--no-renames", "--diff-filter=D", "-z"]
    with suppress(OSError):
        argv = ["git", "diff-index", *options, f"HEAD@{{@{built // 10**9} +0000}}", "--", *globs]
        names = os.fsdecode(subprocess.run(argv, cwd=root, capture_output=True).stdout).split("\0")
        return [name for name in names if name and not Path(name).name.startswith(".")]
    return []
