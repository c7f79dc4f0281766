"""Building each environment once. It counts as built only when its last file is there."""

import re
import subprocess
import time
from pathlib import Path

from harness import limits
from harness.errors import GoldenError
from harness.files import locked
from harness.outcomes import decoded
from harness.project.config import Project
from harness.project.requirements import BUILT, Requirements

_KEPT_SECONDS = 30 * 86400
# An index may have its token in the user, the path or the query, so errors show only the host.
_URL = re.compile(r"(https?://)(?:[^\s/]*@)?([^\s/?#`)]*)[^\s`)]*")


def build(requirements: Requirements, project: Project) -> None:
    """Returns at once if the environment is there."""
    if requirements.fault:
        raise GoldenError(requirements.fault)
    if _is_built(requirements):
        limits.mark_used(requirements.folder)
        return
    store = requirements.folder.parent
    store.mkdir(parents=True, exist_ok=True)
    with locked(store) as lock:
        if _is_built(requirements):  # Another run held the lock, and built it.
            return
        _remove_unused(store)
        limits.delete(requirements.folder)
        _uv(requirements, project, lock, "venv", "--python", requirements.base, str(requirements.folder))
        # Workers write no bytecode, so without this every run would compile the packages again.
        install = ["pip", "install", "--compile-bytecode", "--python", requirements.python]
        if requirements.has_local_packages:  # uv's cache would serve an older wheel of the same name.
            install.append("--refresh")
        _uv(requirements, project, lock, *install, "--requirements", requirements.name)
        (requirements.folder / BUILT).touch()
        in_use = [each.requirements.folder for each in project.flavors.values() if each.requirements]
        limits.ENVIRONMENTS.trim(store, in_use)


def _is_built(requirements: Requirements) -> bool:
    return (requirements.folder / BUILT).exists() and Path(requirements.python).exists()


def _remove_unused(store: Path) -> None:
    for folder in store.iterdir():
        if not (folder / BUILT).exists() or folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
            limits.delete(folder)


def _uv(requirements: Requirements, project: Project, lock: int, *arguments: str) -> None:
    from uv import find_uv_bin

    from harness.emit.installing.settings import uv_variables

    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color=never", "--no-python-downloads", *arguments],
        cwd=requirements.root,
        env=uv_variables(project.pass_env) | {"UV_NO_WRAP": "1"},  # A wrapped URL would not be cut.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[lock],  # If this run is killed and uv goes on, the next run must wait for it.
    )
    if done.returncode:
        advice = "Fix `python` in golden.toml." if arguments[0] == "venv" else "Fix that file, or the index."
        said = _URL.sub(r"\1\2", " ".join(decoded(done.stdout).split()))[-2000:]
        raise GoldenError(f"the environment of {requirements.name} cannot be built. {advice}\nuv: {said}")
