"""The bundled families, imported and called directly, so that no answer here comes from the gate."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from itertools import product

import pytest

from harness import Case, Refused, ids
from harness.cli.demo.scratch import SUITE
from harness.project import config
from harness.project.declare import DECLARED


class Suite:
    def __init__(self, root, package):
        self.project, self._package = config.load(root), package
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(self.project.families)]
        sys.modules[package] = module_from_spec(spec)
        before = len(DECLARED)
        for path in sorted(self.project.families.glob("[!_]*.py")):
            self.module(path.stem)
        self.families = {family.name: family for _, family in DECLARED[before:]}
        del DECLARED[before:]

    def module(self, name):
        return importlib.import_module(f"{self._package}.{name}")

    def case(self, family, arch, flavor="llvm22", **params):
        name = ids.case_id(family, arch, flavor, ids.params_label(params))
        return Case(name, arch, flavor, params, scratch=None)

    def emit(self, family, arch, flavor="llvm22", **params):
        return self.families[family].emit(self.case(family, arch, flavor, **params))

    def cases(self, archs=None):
        for family in self.families.values():
            flavors = self.project.flavors if "flavor" in family.axes else ["-"]
            for arch, flavor, params in product(archs or self.project.archs, flavors, family.points.values()):
                yield family, self.case(family.name, arch, flavor, **params)


@pytest.fixture(scope="session")
def suite():
    return Suite(SUITE, "bundled_families")


@pytest.fixture
def suite_at(request):
    """Imports an edited copy, beside the original."""
    return lambda root: Suite(root, f"edited_families_{id(request)}_{root.parent.name}")


@pytest.fixture(scope="session")
def emitted(suite):
    """Each case that is not refused, as (family, case, text)."""
    found = []
    for family, case in suite.cases():
        if f"{case.arch}/{case.flavor}" not in family.unsupported:
            try:
                found.append((family, case, str(family.emit(case))))
            except Refused:
                continue
    return found
