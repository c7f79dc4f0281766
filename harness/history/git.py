"""The `git` command."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import GoldenError
from harness.outcomes import decoded

# A git hook sets these, and they would aim a temporary checkout at the user's own index.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "color.ui=false",
    "log.showSignature=false",
    "log.follow=false",
    "log.showRoot=true",
)
_COMMAND = ("git", "--no-optional-locks", "--literal-pathspecs", *(w for s in _SETTINGS for w in ("-c", s)))


class GitError(GoldenError):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def git(folder: Path, *arguments: str | Path) -> str:
    return decoded(git_bytes(folder, *arguments)).replace("\r\n", "\n").removesuffix("\n")


def git_bytes(
    folder: Path, *arguments: str | Path, given: bytes = b"", variables: Mapping[str, str] | None = None
) -> bytes:
    try:
        done = subprocess.run(
            [*_COMMAND, *arguments], cwd=folder, env=_environment(variables), input=given, capture_output=True
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        complaint = decoded(done.stderr or done.stdout).strip()
        raise GitError(f"`git {arguments[0]}` failed: {complaint}", decoded(done.stdout))
    return done.stdout


@contextmanager
def object_reader(folder: Path) -> Iterator[Callable[[str], bytes]]:
    """A function that gives an object's bytes by its id. One git process serves all its calls."""
    argv, pipe = [*_COMMAND, "cat-file", "--batch"], subprocess.PIPE
    with subprocess.Popen(
        argv, cwd=folder, env=_environment(), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as process:

        def read(name: str) -> bytes:
            assert process.stdin and process.stdout
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
            size = process.stdout.readline().rpartition(b" ")[2].strip()
            if not size.isdigit():
                raise GitError(f"this clone lacks the object {name[:10]}. Run: git fetch --refetch")
            return process.stdout.read(int(size) + 1)[:-1]

        yield read


def _environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {**inherited, **(variables or {})}


@dataclass(frozen=True)
class Repository:
    top: Path
    head: str
    folder: Path  # The project's root.

    @classmethod
    def of(cls, folder: Path) -> Repository | None:
        """None outside a repository, and before its first commit."""
        try:
            top, head = git(folder, "rev-parse", "--show-toplevel", "HEAD").rsplit("\n", 1)
        except GitError:
            return None
        return cls(Path(top), head, folder.resolve())

    @classmethod
    def required(cls, folder: Path) -> Repository:
        if repository := cls.of(folder):
            return repository
        raise GoldenError(f"git finds no commit in {folder}, so there is no history. Run this in a clone.")

    def is_shallow(self) -> bool:
        return git(self.top, "rev-parse", "--is-shallow-repository") == "true"

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.top)

    def require_inside(self, path: Path) -> None:
        if not self.holds(path):
            raise GoldenError(f"{path} is outside the repository, so it has no history. Move it inside.")

    def is_dirty(self, apart_from: Path) -> bool:
        entries = git(self.top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        paths = [self.top / entry[3:] for entry in entries.split("\0") if entry]
        return any(not path.is_relative_to(apart_from.resolve()) for path in paths)

    def log(self, path: Path, *options: str, also: Sequence[Path] = ()) -> Iterator[tuple[str, list[str]]]:
        """Each commit that changed `path`, newest first, with the lines that `options` print for it."""
        if self.holds(path):
            plain = ("--no-renames", "--no-ext-diff", "--no-textconv", "--diff-merges=first-parent")
            paths = [path.resolve(), *also]
            output = git(self.top, "log", "--format=%x00%H", *plain, *options, self.head, "--", *paths)
            for entry in output.split("\0")[1:]:
                commit, *lines = entry.split("\n")
                yield commit, lines
