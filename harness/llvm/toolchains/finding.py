"""Finds the real LLVM of a flavor. Only the flavor's own major version is accepted."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.llvm.flavors import wanted_major
from harness.llvm.toolchains import process
from harness.llvm.toolchains.llvm_answers import Unavailable

__all__ = ["EMBEDDED_MAJOR", "Toolchain", "Unavailable", "find", "with_assembler"]

EMBEDDED_MAJOR = 22
"""Of the llvmlite that pyproject.toml pins. It only saves asking that llvmlite about other flavors."""

_VERSION = re.compile(r"(?:LLVM|clang) version (\d+(?:\.\d+)*\w*)")


@dataclass(frozen=True)
class Toolchain:
    driver: Literal["llvmlite", "llc", "clang"]
    programs: tuple[str, ...]  # The interpreter; opt and llc; or clang.
    version: str  # LLVM's version, as in `22.1.0`.
    description: str  # Holds no path, so it may be committed.
    identity: str  # Changes when the binaries do.

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def location(self) -> str:
        """The interpreter, or the folder of the programs."""
        return self.programs[0] if self.driver == "llvmlite" else str(Path(self.programs[0]).parent)

    @cached_property
    def library(self) -> str:
        """The path of the libLLVM that its programs use. It is empty if LLVM is built into them."""
        program = Path(self.programs[0]).resolve()
        with suppress(OSError), program.open("rb") as file:
            if needed := re.search(rb"\0(libLLVM[-\w.]*\.so[.\d]*)\0", file.read(1 << 20)):
                return str((program.parent.parent / "lib" / needed[1].decode()).resolve(strict=True))
        return ""

    @property
    def has_library(self) -> bool:
        """Whether it can answer without starting a program."""
        return self.driver == "llvmlite" or bool(self.library)

    @property
    def server(self) -> list[str]:
        if self.driver == "llvmlite":
            return _llvmlite_server(self.programs[0])
        return [sys.executable, "-I", "-S", process.SCRIPT, self.driver, self.library, *self.programs]


def find(
    flavor: str,
    setting: str | None,
    root: Path,
    *,
    flavor_python: str,
    harness_python: str,
    installed: Path | str | None = None,
) -> Toolchain | Unavailable:
    """`installed` holds the `llvmN` folders. It defaults to $GOLDEN_TOOLCHAINS, or else `.toolchains`."""
    major = wanted_major(flavor)
    table = flavor if re.fullmatch(r"[-\w]+", flavor) else f'"{flavor}"'  # In TOML a dot opens a table.
    key = f"`toolchain` {'at the top of' if flavor == '-' else f'under [flavor.{table}] in'} golden.toml"
    if setting is not None:
        found = _configured(setting, root, major, harness_python)
        if isinstance(found, Unavailable):
            return Unavailable(f"{found.reason}. Fix {key}.")
        if major not in (None, found.major):
            return Unavailable(
                f"flavor {flavor} needs LLVM {major}, but {setting!r} is {found.description}. Fix {key}."
            )
        return found
    if major is None:
        lack = "the case has no flavor" if flavor == "-" else f"the name of flavor {flavor} has no version"
        return Unavailable(
            f"{lack} to choose an LLVM by. Set {key} to the folder of an LLVM as new as the emitter's, "
            f'or to "embedded" if that is {EMBEDDED_MAJOR} or older.'
        )

    folder = _installed_folder(root, installed, major)
    pythons = [harness_python] if major == EMBEDDED_MAJOR else []
    pythons += [flavor_python] if flavor_python != harness_python else []
    for found in _candidates(major, pythons, folder):
        if isinstance(found, Toolchain) and found.major == major:
            return found
    note = ""
    if folder.exists():
        there = _in_folder(folder, major)
        note = f" ({there.reason if isinstance(there, Unavailable) else f'{folder} is {there.description}'})"
    install = f"golden toolchains --install {major}"
    return Unavailable(f"LLVM {major} was not found{note}. Run `{install}`, or set {key}.")


def with_assembler(toolchain: Toolchain, root: Path, installed: Path | str | None) -> Toolchain | Unavailable:
    """llvmlite has no assembler for AMDGPU, so programs of the same major version do that for it."""
    if toolchain.driver != "llvmlite":
        return toolchain
    major = toolchain.major
    for found in _candidates(major, [], _installed_folder(root, installed, major)):
        if isinstance(found, Toolchain) and found.major == major:
            return found
    return Unavailable(
        f"llvmlite cannot assemble inline assembly. Run `golden toolchains --install {major}`."
    )


def _installed_folder(root: Path, installed: Path | str | None, major: int) -> Path:
    return root / (installed or os.environ.get("GOLDEN_TOOLCHAINS") or ".toolchains") / f"llvm{major}"


def _configured(setting: str, root: Path, major: int | None, harness_python: str) -> Toolchain | Unavailable:
    if setting == "embedded":
        return _llvmlite(harness_python)
    # Not resolved: a virtual environment's interpreter is a link to one without its packages.
    path = (root / Path(setting).expanduser()).absolute()
    if path.is_dir():
        return _in_folder(path, major)
    if re.fullmatch(r"(opt|llc|clang)(-\d+)?", path.name):
        return Unavailable(f"{setting!r} is a program, not the folder that holds it")
    if python := str(path) if path.exists() else shutil.which(setting):
        return _llvmlite(python)
    return Unavailable(f'{setting!r} is not "embedded", a Python interpreter or a folder')


def _candidates(major: int, pythons: list[str], folder: Path) -> Iterator[Toolchain | Unavailable]:
    yield from map(_llvmlite, pythons)
    yield _in_folder(folder, major)
    yield _in_folder(Path(f"/usr/lib/llvm-{major}"), major)
    opt, llc, clang = (shutil.which(f"{name}-{major}") for name in ("opt", "llc", "clang"))
    if opt and llc:
        yield _programs("llc", opt, llc)
    if clang:
        yield _programs("clang", clang)


def _in_folder(folder: Path, major: int | None) -> Toolchain | Unavailable:
    """Returns the first toolchain of the wanted version, or else any other, for the error to name."""
    first: Toolchain | Unavailable | None = None
    for found in _folder_candidates(folder, major):
        if isinstance(found, Toolchain) and major in (None, found.major):
            return found
        first = first or found
    return first or Unavailable(f"{folder} holds neither opt and llc nor clang")


def _folder_candidates(folder: Path, major: int | None) -> Iterator[Toolchain | Unavailable]:
    for place in (folder.absolute(), folder.absolute() / "bin"):
        numbered = {f"-{path.name.partition('-')[2]}" for path in place.glob("*-[0-9][0-9]")}
        suffixes = dict.fromkeys(["", f"-{major}", *sorted(numbered, reverse=True)])
        for suffix in suffixes:
            opt, llc = place / f"opt{suffix}", place / f"llc{suffix}"
            if opt.is_file() and llc.is_file():
                yield _programs("llc", str(opt), str(llc))
        for suffix in suffixes:
            if (clang := place / f"clang{suffix}").is_file():
                yield _programs("clang", str(clang))


def _programs(driver: Literal["llc", "clang"], *programs: str) -> Toolchain | Unavailable:
    versions = []
    for program in programs:
        try:
            done = subprocess.run(
                [program, "--version"],
                env=process.environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=process.START_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Unavailable(f"cannot run {program}: {getattr(error, 'strerror', 'it did not answer')}")
        if not (printed := _VERSION.search(done.stdout)):
            return Unavailable(f"{program} printed no LLVM version: {done.stderr.strip()[:200]!r}")
        versions.append(printed[1])
    if len(set(versions)) > 1:
        return Unavailable(f"{programs[0]} is LLVM {versions[0]}, but {programs[1]} is {versions[1]}")
    description = f"{'clang' if driver == 'clang' else 'opt and llc'} (LLVM {versions[0]})"
    binaries = [Path(program).resolve() for program in programs]
    # The programs are often thin, with LLVM itself in shared libraries.
    lib = binaries[0].parent.parent / "lib"
    binaries += [*lib.glob("libLLVM*.so*"), *lib.glob("libLLVM*.dylib"), *lib.glob("libclang-cpp*")]
    return Toolchain(driver, programs, versions[0], description, _identity(description, binaries))


def _llvmlite_server(python: str) -> list[str]:
    return [python, process.SCRIPT, "llvmlite"]


def _llvmlite(python: str) -> Toolchain | Unavailable:
    try:
        with closing(process.Process(_llvmlite_server(python))) as server:
            greeting = server.greeting()
    except process.CannotStart as error:
        return Unavailable(f"{python} has no working llvmlite ({error})")
    description = f"llvmlite {greeting['llvmlite']} (LLVM {greeting['version']})"
    identity = _identity(description, Path(greeting["folder"]).glob("*llvmlite*"))
    return Toolchain("llvmlite", (python,), greeting["version"], description, identity)


def _identity(description: str, binaries: Iterable[Path]) -> str:
    """Identifies binaries by size and time, since hashing 180 MB would cost more than most compiles."""
    files = sorted({path.resolve() for path in binaries if path.exists()})
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(ascii((description, stamps)).encode()).hexdigest()
