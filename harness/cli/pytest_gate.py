"""The tests that `pytest --golden` adds."""

import io
import shlex
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pytest

from harness import config, gate, ids
from harness.emit.session import Session
from harness.errors import GoldenError
from harness.explain.extent import Extent
from harness.ids import Selection
from harness.pins.goldens import Goldens
from harness.report.summary import print_verdict
from harness.report.terminal import Terminal


class Gate:
    @pytest.hookimpl(tryfirst=True)  # Before -k and -m deselect.
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        here = session.config.invocation_params.dir
        starts = here, *(here / argument.partition("::")[0] for argument in session.config.args)
        if not (root := next(filter(None, map(config.locate, starts)), None)):
            raise pytest.UsageError(
                f"--golden found no {config.FILE}. Change to the project's folder, or run `golden init`."
            )
        items += session.genitems(Families.from_parent(session, path=root / config.FILE))


class Families(pytest.File):
    def collect(self) -> Iterator["FamilyTest"]:
        try:
            self.project = project = config.load(self.path.parent)
            with Session.open(1) as session, session.emitting(project) as emission:
                # A pin file whose family is gone is a test too, and it fails.
                cases = gate.select(project, emission.plan, Goldens(project.goldens).read_all(), Selection())
        except (GoldenError, OSError) as error:
            raise self.CollectError(str(error)) from None
        for family in sorted(set(map(ids.family_of, cases))):
            yield FamilyTest.from_parent(self, name=family)

    @cached_property
    def passing(self) -> set[str]:
        """One run serves every test, on all cores. Under xdist each worker runs only what it is given."""
        if hasattr(self.config, "workerinput"):
            return set()
        chosen = [item.name for item in self.session.items if isinstance(item, FamilyTest)]
        with Session.open() as session:
            return set(chosen) - gate.run(self.project, session, Selection(chosen)).verdict.failing_families


class FamilyTest(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, Families)
        try:
            report = None if self.name in self.parent.passing else self._failure(self.parent.project)
        except (GoldenError, OSError) as error:
            report = f"the gate could not run: {error}"
        if report:
            pytest.fail(report, pytrace=False)

    def _failure(self, project: config.Project) -> str | None:
        started = time.monotonic()
        with Session.open(1 if hasattr(self.config, "workerinput") else None) as session:
            run = gate.run(project, session, Selection([self.name]))
            if run.verdict.passed:
                return None
            from harness.explain.runs import explain_with_evidence

            text = io.StringIO()
            print_verdict(
                Terminal(text), explain_with_evidence(run, Extent.SAMPLE), time.monotonic() - started
            )
        return f'{text.getvalue()}Intended?  rebless {shlex.quote(self.name)} --reason "..."'

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"golden: {self.name}"
