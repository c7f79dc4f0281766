import ast
import shutil
from collections import Counter

import pytest

from harness import invariants
from harness.cli.demo.scratch import SUITE
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.llvm_answers import Assembly, Unavailable
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.session import cores


def test_the_suite_passes_with_the_embedded_llvm_alone(empty, suite):
    for name in ("families", "goldens"):
        shutil.copytree(SUITE / name, empty.root / name)
    # A toolchain that is set replaces the search, so an LLVM of the system cannot stand in either.
    missing = "".join(f'[flavor.{name}]\ntoolchain = "nowhere"\n' for name in ("llvm20", "llvm23"))
    empty.write("golden.toml", (SUITE / "golden.toml").read_text() + missing)
    assert empty.statuses(code=0) == {case.id: "match" for _, case in suite.cases()}


def test_there_are_1500_cases_and_no_parameter_is_padding(emitted):
    assert len(emitted) >= 1500
    texts = Counter(
        (case.arch, case.flavor, text) for family, case, text in emitted if family.kinds == {"": "llvm"}
    )
    assert max(texts.values()) == 1


def test_families_use_only_the_public_api():
    imported = {
        name
        for path in (SUITE / "families").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [x.name for x in node.names])
    }
    assert {name for name in imported if name.startswith("harness")} == {"harness", "harness.invariants"}


@pytest.mark.parametrize("flavor", ["llvm20", "llvm22", "llvm23"])
def test_every_case_verifies_and_compiles_under_its_own_llvm(emitted, flavor, compile_cache):
    """Compiling runs the verifier first. The gate reads D16 machine code on llvm22 alone; this, on all."""
    cases = [
        (case, text)
        for family, case, text in emitted
        if case.flavor == flavor and family.kinds == {"": "llvm"}
    ]
    assert len(cases) > 400

    def faults(each):
        case, text = each
        result = compilers.compile(text, case.arch, flavor)
        if not isinstance(result, Assembly):
            return [result]
        if "s_endpgm" not in result.text:
            return ["no kernel"]
        subject = invariants.Subject(case, "", "llvm", text, lambda: result.text)
        return invariants.violations(invariants.d16_safe_under_ecc, subject)

    with Compilers(ToolchainSettings(SUITE, cache=compile_cache)) as compilers:
        if isinstance(missing := compilers.toolchain(flavor), Unavailable):
            pytest.skip(missing.reason)
        found = zip(cases, compilers.map(faults, cases, cores()), strict=True)
        assert {case.id: each for (case, _), each in found if each} == {}
