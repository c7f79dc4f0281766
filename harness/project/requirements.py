"""A requirements file, and the folder of the environment that it describes.

The folder is named after all that decides its contents, so revisions with the same requirements share it.
"""

import hashlib
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from harness.errors import GoldenError
from harness.outcomes import encoded, sha256

BUILT = "golden-built"
"""The file that a build writes last, in the environment's folder."""

_COMMENT = re.compile(r"(^|\s)#.*")
_OPTION = re.compile(r"(--[-\w]+|-\w)[=\s]*(.*)")
_NAMED = re.compile(r"^[-.\w]+\s*(\[.*?\])?\s*@\s*")
_ARCHIVES = (".whl", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
_LOCAL = "local package "


@dataclass(frozen=True)
class Requirements:
    file: Path
    root: Path  # The project's. Paths of packages in the file start there.
    base: str  # The interpreter that the environment is made from.
    folder: Path
    fault: str  # Why it cannot be built. Only a command that emits reports it.
    has_local_packages: bool

    @classmethod
    def read(cls, file: Path, root: Path, base: str, store: Path) -> "Requirements":
        """`store` holds the environments of all revisions."""
        parts, fault = [os.path.realpath(shutil.which(base) or base)], ""
        try:
            parts += [*_contents(file, root, set()), *_uv_settings(root)]
        except GoldenError as error:
            fault = str(error)
        except OSError as error:
            name = os.path.relpath(error.filename, root)
            fault = f"`requirements` needs {name}: {error.strerror}. Add that file, or fix its path."
        folder = store / sha256(encoded("\0".join(parts)))[:16]
        return cls(file, root, base, folder, fault, any(part.startswith(_LOCAL) for part in parts))

    @property
    def python(self) -> str:
        return str(self.folder / "bin/python")

    @property
    def name(self) -> str:
        return os.path.relpath(self.file, self.root)


def _contents(file: Path, root: Path, seen: set[Path]) -> Iterator[str]:
    """The file's lines, those of the files that it includes, and a digest of each local package."""
    if file.resolve() in seen:
        return
    seen.add(file.resolve())
    name = os.path.relpath(file, root)
    try:
        text = file.read_text("utf-8-sig").replace("\\\n", " ")
    except UnicodeDecodeError:
        raise GoldenError(f"{name} is not UTF-8. Save it as UTF-8.") from None
    for written in text.splitlines():
        if not (line := os.path.expandvars(_COMMENT.sub("", written)).strip()):
            continue
        yield line
        option, value = match.groups() if (match := _OPTION.fullmatch(line)) else ("", line)
        if not (path := _local_path(value)):
            continue
        if option in ("-r", "--requirement", "-c", "--constraint"):
            yield from _contents(file.parent / path, root, seen)
        elif option in ("-f", "--find-links"):
            for folder in dict.fromkeys([file.parent / path, root / path]):
                yield from (_archive(each) for each in sorted(folder.glob("*")) if each.is_file())
        elif not option and path.endswith(_ARCHIVES):
            yield _archive(root / path)
        elif option in ("-e", "--editable") or (not option and _is_folder(line, path)):
            raise GoldenError(
                f"{name} installs the folder {path}, whose edits a built environment would miss. "
                "Put the folder on `pythonpath` in golden.toml, and list its dependencies here instead."
            )


def _is_folder(line: str, path: str) -> bool:
    """A bare word is a package's name, unless it follows `name @` or `file:`."""
    return "/" in path or path.startswith(".") or bool(_NAMED.match(line)) or line.startswith("file:")


def _local_path(requirement: str) -> str:
    """Gives `wheels/kc.whl` for `kc[amd] @ wheels/kc.whl ; os_name == "posix"`, and nothing for a URL."""
    place = _NAMED.sub("", re.split(r";|\s--", requirement)[0].strip())
    if place.startswith("file:"):
        return unquote(re.sub(r"^file:(//)?|#.*", "", place))
    return "" if "://" in place else re.sub(r"\[.*\]$", "", place.strip("\"'"))


def _archive(path: Path) -> str:
    """A wheel ends with the checksums of its files, so its end is enough. This runs in every check."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if path.suffix == ".whl":
            file.seek(max(size - 4096, 0))
            if (end := (tail := file.read()).rfind(b"PK\5\6")) >= 0:
                listing = int.from_bytes(tail[end + 12 : end + 16], "little")
                file.seek(max(size - 4096 - listing, 0))
            else:
                file.seek(0)
        return f"{_LOCAL}{path.name} {size} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _uv_settings(root: Path) -> Iterator[str]:
    """uv reads these in the checkout, and they can override a version."""
    for folder in (root, *root.parents):
        if (file := folder / "uv.toml").is_file():
            yield sha256(file.read_bytes())
        if (file := folder / "pyproject.toml").is_file() and b"uv" in (data := file.read_bytes()):
            try:
                if table := tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("uv"):
                    yield repr(table)
            except ValueError:
                yield sha256(data)
        if (folder / ".git").exists():
            return
