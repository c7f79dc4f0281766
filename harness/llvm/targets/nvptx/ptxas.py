"""Runs NVIDIA's assembler, which needs no GPU. PTX has virtual registers, so only ptxas knows of spills."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.outcomes import encoded

REPORT = "// ptxas: "
"""Starts each line that is added to the PTX, as LLVM adds its figures to AMDGPU assembly in comments."""
NOT_MEASURED = "not measured: "
MISSING = "there is no ptxas. Put it on PATH, or run `pip install nvidia-cuda-nvcc-cu12`"
LINE_TABLES = ", debug // line tables only"

_IN_PACKAGES = ("nvidia/cu13/bin/ptxas", "nvidia/cuda_nvcc/bin/ptxas")
_TIMEOUT = 120
_MODULE = re.compile(r"^(?=[ \t]*\.version\b)", re.MULTILINE)
_VERSION = re.compile(r"^[ \t]*\.version\s+[\d.]+", re.MULTILINE)
_TARGET = re.compile(r"^([ \t]*\.target\s+)sm_(\d{1,4})([a-z]?)", re.MULTILINE)
_FIGURES = re.compile(r"\d+ bytes stack frame.*|Used \d+ registers.*")
_FIRST_WITH_OWN_FEATURES = 90  # From here on `sm_90a` has instructions that `sm_90` lacks.


class CannotMeasure(Exception):
    pass


@dataclass(frozen=True)
class Ptxas:
    path: str

    @property
    def identity(self) -> str:
        stat = Path(self.path).stat()
        return f"{self.path} {stat.st_size} {stat.st_mtime_ns}"

    def report(self, assembly: str) -> list[str]:
        """Returns ptxas' release, followed by its figures for each function."""
        release, newest = _releases(self.path)
        lines = [f"release {release}"]
        for module in filter(_TARGET.search, _MODULE.split(assembly)):
            # Compilers that ship PTX do the same: Triton sets the version, and takes the flag out.
            module = _VERSION.sub(f".version {newest}", module.replace(LINE_TABLES, ""))
            _, number, suffix = _TARGET.findall(module)[0]
            arch = f"sm_{number}{suffix or ('a' if int(number) >= _FIRST_WITH_OWN_FEATURES else '')}"
            done = _assemble(self.path, _TARGET.sub(rf"\g<1>{arch}", module), f"-arch={arch}", "-v")
            if done.returncode:
                said = re.sub(r"^ptxas |\s+(?=\s)|\S*in\.ptx, ", "", done.stderr.strip().partition("\n")[0])
                raise CannotMeasure(f"ptxas {release} refuses the PTX ({said[:200]})")
            lines += _FIGURES.findall(done.stderr)
        if len(lines) == 1:
            raise CannotMeasure("the PTX has no `.target`, or no function")
        return lines


def installed() -> list[Ptxas]:
    """Lists each ptxas. The one on PATH is first, since the project probably ships with it."""
    packaged = (Path(folder, name) for name in _IN_PACKAGES for folder in sys.path if folder)
    paths = [shutil.which("ptxas"), *(str(path) for path in packaged if os.access(path, os.X_OK))]
    return [Ptxas(path) for path in dict.fromkeys(paths) if path]


@cache
def _releases(path: str) -> tuple[str, str]:
    """Returns ptxas' CUDA release, and the newest PTX that it takes, which it names only in a refusal."""
    release = re.search(r"release (\d+\.\d+)", _assemble(path, "", "--version").stdout)
    newest = re.search(
        r"current version is '([\d.]+)'", _assemble(path, ".version 99.9\n.target sm_80\n").stderr
    )
    if not (release and newest):
        raise CannotMeasure("the ptxas that was found does not work. Install it again")
    return release[1], newest[1]


def _assemble(path: str, text: str, *options: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ptx").write_bytes(encoded(text))
        return subprocess.run(
            [Path(path).absolute(), *options, "in.ptx"],
            cwd=folder,
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
