"""Fixtures that give a real LLVM, or skip the test without it."""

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
