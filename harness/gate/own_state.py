"""The gate trusts what is in .golden/, so no commit may put anything there.

Git overwrites ignored files without a word. A branch could so bring answers that LLVM never gave, an
environment that its requirements do not describe, or a link through which trimming deletes other files.
"""

import os
import shlex
from contextlib import suppress

from harness.errors import GoldenError
from harness.history.git import GitError, git
from harness.project.config import STATE, Project


def checked(project: Project) -> Project:
    """Returns the project, unless git tracks something in its .golden/."""
    folder, tracked = project.root / STATE, ""
    if os.path.lexists(folder):
        with suppress(GitError):  # Outside git, no commit brought anything.
            tracked = git(project.root, "ls-files", "-z", "--", STATE).partition("\0")[0]
    if tracked:
        where = shlex.quote(os.path.relpath(folder))
        raise GoldenError(
            f"git tracks {tracked!r}, but {STATE}/ may hold only what this checkout made. "
            f"Run `git rm -r {where}` and commit. If you added the files yourself, --cached keeps them."
        )
    return project
