import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from harness import Case
from harness.errors import GoldenError
from harness.invariants import Subject
from harness.llvm.toolchains.compiler import Assembly, Compiler
from harness.llvm.toolchains.finding import Unavailable, find

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def subject() -> Iterator[Callable[..., Subject]]:
    """Makes subjects. One without a flavor has no toolchain."""
    with ExitStack() as compilers:

        @cache
        def compiler(flavor: str) -> Compiler:
            found = find(flavor, None, ROOT, flavor_python=sys.executable, harness_python=sys.executable)
            if isinstance(found, Unavailable):
                pytest.skip(found.reason)
            return compilers.enter_context(Compiler(found, None))

        def subject(text: str, arch: str, flavor: str = "-", kind: str = "llvm") -> Subject:
            def compile() -> str:
                if flavor == "-":
                    raise GoldenError("there is no toolchain")
                result = compiler(flavor).compile(text, arch)
                assert isinstance(result, Assembly), result
                return result.text

            return Subject(Case(f"test/{arch}/{flavor}/-", arch, flavor, {}, ROOT), "", kind, text, compile)

        yield subject
