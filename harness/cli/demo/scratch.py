"""A git repository that holds the bundled suite, and an incident's edit as its uncommitted work."""

import os
import shutil
import tempfile
from pathlib import Path

from harness.cli.demo.incidents import Incident
from harness.errors import GoldenError
from harness.history.git import git
from harness.project import config
from harness.shipped import shipped

SUITE = shipped()

# The repository's own settings, so that the user's global ones can neither drop, rewrite nor block a file.
_SETTINGS = {
    "core.autocrlf": "false",
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "commit.gpgSign": "false",
}
_IDENTITY = ("-c", "user.name=golden demo", "-c", "user.email=demo@example.invalid")


def prepare(incident: Incident, folder: Path | None = None) -> Path:
    """Creates the repository and returns its folder, by default a temporary one. It is never deleted."""
    folder = _empty(folder) if folder else Path(tempfile.mkdtemp(prefix=f"golden-demo-{incident.name}-"))
    folder = folder.resolve()
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    for name, value in _SETTINGS.items():
        git(folder, "config", name, value)
    _copy_suite(folder)
    git(folder, "add", "--all")
    git(folder, *_IDENTITY, "commit", "--quiet", "--cleanup=verbatim", "--message", "Add the bundled suite")
    # Whitespace is ignored because a checkout may have given either side CRLF.
    git(folder, "apply", "--ignore-whitespace", "--whitespace=nowarn", incident.patch)
    return folder


def edit(folder: Path) -> list[str]:
    """The files that the incident changed, each followed by its removed and added lines."""
    plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--unified=0")
    lines = git(folder, "diff", *plain).splitlines()
    return [x.removeprefix("+++ ") for x in lines if x.startswith(("+", "-")) and not x.startswith("--- ")]


def _empty(folder: Path) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GoldenError(f"{folder} is not an empty folder. Name a new one, or leave --folder out.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _copy_suite(folder: Path) -> None:
    """Copies file by file, since an installed package may be read-only and the copy must not be."""
    for path in [SUITE / config.FILE, *SUITE.glob("families/**/*.py"), *SUITE.glob("goldens/**/*")]:
        if path.is_file():
            copy = folder / path.relative_to(SUITE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
