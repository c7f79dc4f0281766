"""Fixtures that give a real LLVM, or skip the test without it."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import pytest

from harness.llvm.toolchains.compiler import Compiler
from harness.llvm.toolchains.finding import Toolchain, Unavailable, find

ROOT = Path(__file__).parents[1]


@cache
def _found(flavor: str) -> Toolchain | Unavailable:
    return find(flavor, None, ROOT, flavor_python=sys.executable, harness_python=sys.executable)


@pytest.fixture(scope="session")
def toolchain_of() -> Callable[[str], Toolchain]:
    def toolchain_of(flavor: str) -> Toolchain:
        found = _found(flavor)
        if isinstance(found, Unavailable):
            pytest.skip(found.reason)
        return found

    return toolchain_of


@pytest.fixture(scope="module", params=["llvm20", "llvm22", "llvm23"])
def compiler(request: pytest.FixtureRequest, toolchain_of: Callable[[str], Toolchain]) -> Iterator[Compiler]:
    with Compiler(toolchain_of(request.param), None) as compiler:
        yield compiler


@pytest.fixture(scope="session")
def compile_cache(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """LLVM's answers, shared by all workers and kept between runs. `pytest --cache-clear` drops them.

    An answer's key holds the module and the toolchain. The folder's name covers the code that asks.
    """
    if not hasattr(request.config, "cache"):
        return tmp_path_factory.mktemp("compiled")
    sources = sorted((ROOT / "harness/llvm").rglob("*.py"))
    name = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    folder = request.config.cache.mkdir("compiled") / name
    for outdated in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(outdated, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    return folder
