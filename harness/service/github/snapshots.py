"""A repository's pin files at any commit, read through GitHub."""

import base64
import hashlib
import io
import posixpath
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache

from harness.errors import GoldenError
from harness.history.pins import readable_pins
from harness.pins.file import FamilyPins
from harness.project import config
from harness.service.github.answers import Blob, Comparison, GitCommit, GitTree, TreeEntry
from harness.service.github.rest import GitHub

# A stranger chooses the files, and must not spend the token's hourly requests or the server's memory.
_MOST_REQUESTS, _MOST_BYTES = 500, 256 << 20
_FOLDER, _FILES = "040000", ("100644", "100755")


class Snapshots:
    def __init__(self, github: GitHub, repository: str, root: str, at_hand: Iterable[bytes]) -> None:
        """`root` is the folder of golden.toml. A file whose bytes are `at_hand` costs no request."""
        self._github, self._api, self._root = github, f"/repos/{repository}", root
        self._listed: dict[str, GitCommit] = {}
        self._requests = self._bytes = 0
        self._blobs: dict[str, bytes] = {}
        for data in at_hand:
            self._spend(0, len(data))
            self._blobs[hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()] = data
        self.commit, self._tree = cache(self._commit), cache(self._read_tree)

    def goldens(self, commit: str) -> str | None:
        """The folder of the pins, from the top. None if the commit has no golden.toml."""
        if not (entry := self._folder(commit, self._root).get(config.FILE)):
            return None
        try:
            named = tomllib.loads(self.text(entry)).get("goldens", "goldens")
            return posixpath.normpath(posixpath.join(self._root, named))
        except tomllib.TOMLDecodeError, TypeError, RecursionError:
            raise GoldenError(f"{config.FILE} of commit {commit[:10]} cannot be read. Fix it.") from None

    def pin_files(self, commit: str) -> dict[str, TreeEntry]:
        """By family."""
        folder = self.goldens(commit)
        return {
            name.removesuffix(".pins"): entry
            for name, entry in (self._folder(commit, folder) if folder else {}).items()
            if name.endswith(".pins") and not name.startswith(".")
        }

    def pins(self, family: str, entry: TreeEntry | None) -> FamilyPins | None:
        """Reads a file of the trunk as the gate reads its base's, which may be damaged."""
        return readable_pins(family, self.text(entry).split("\n")) if entry else None

    def commits(self, since: str, until: str) -> Iterator[str]:
        """Every commit in the history of `until` and not in that of `since`."""
        for page in self._github.pages(Comparison, f"{self._api}/compare/{since}...{until}"):
            self._spend(1, 0)
            for each in page.commits:
                self._listed[each.sha] = GitCommit(**dict(each.commit), parents=each.parents)
                yield each.sha

    def text(self, entry: TreeEntry) -> str:
        """The file's text, as the gate would read it."""
        if entry.mode not in _FILES:
            raise GoldenError(f"{entry.path} is no plain file, so it cannot be checked. Commit it as one.")
        if entry.sha not in self._blobs:
            self._spend(1, entry.size)
            blob = self._github.get(Blob, f"{self._api}/git/blobs/{entry.sha}")
            self._blobs[entry.sha] = base64.b64decode(blob.content)
        return io.TextIOWrapper(io.BytesIO(self._blobs[entry.sha]), "utf-8-sig", "surrogateescape").read()

    def _commit(self, commit: str) -> GitCommit:
        if commit in self._listed:
            return self._listed[commit]
        self._spend(1, 0)
        return self._github.get(GitCommit, f"{self._api}/git/commits/{commit}")

    def _folder(self, commit: str, path: str) -> dict[str, TreeEntry]:
        entries = self._tree(self.commit(commit).tree.sha)
        for name in posixpath.normpath(path).split("/"):
            if name == ".":
                continue
            if name in ("", "..") or (name in entries and entries[name].mode != _FOLDER):
                raise GoldenError(f"{path} is no plain folder of the repository. Keep the pins in one.")
            entries = self._tree(entries[name].sha) if name in entries else {}
        return entries

    def _read_tree(self, sha: str) -> dict[str, TreeEntry]:
        self._spend(1, 0)
        tree = self._github.get(GitTree, f"{self._api}/git/trees/{sha}")
        if tree.truncated:
            raise GoldenError("a folder on the way to the pins is too large for GitHub to list. Split it.")
        return {entry.path: entry for entry in tree.tree}

    def _spend(self, requests: int, size: int) -> None:
        self._requests, self._bytes = self._requests + requests, self._bytes + size
        if self._requests > _MOST_REQUESTS or self._bytes > _MOST_BYTES:
            raise GoldenError(
                f"checking the pins takes over {_MOST_REQUESTS} requests or {_MOST_BYTES >> 20} MB. "
                "Rebase the pull request, or push it to a branch of the repository."
            )
