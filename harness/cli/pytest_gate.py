"""The tests that `pytest --golden` adds."""

import io
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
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
        stack = ExitStack()
        self.config.add_cleanup(stack.close)
        try:
            self._project = project = config.load(self.path.parent)
            self._scratch = stack.enter_context(Session.open(1 if self._in_xdist else None))
            # It stays open, so that the compiler is imported once for all the tests.
            self._emission = stack.enter_context(self._scratch.emitting(project))
            self._pinned = Goldens(project.goldens).read_all()
            # A pin file whose family is gone is a test too, and it fails.
            cases = gate.select(project, self._emission.plan, self._pinned, Selection())
        except (GoldenError, OSError) as error:
            raise self.CollectError(str(error)) from None
        for family in sorted(set(map(ids.family_of, cases))):
            yield FamilyTest.from_parent(self, name=family)

    def failure(self, family: str) -> str | None:
        """The gate's report on that family, unless it passes."""
        started = time.monotonic()
        run = self._run([family]) if self._in_xdist else self._whole
        if (verdict := run.verdict.of_family(family)).passed:
            return None
        from harness.explain.runs import explain_with_evidence

        text, explanation = io.StringIO(), explain_with_evidence(replace(run, verdict=verdict), Extent.SAMPLE)
        print_verdict(Terminal(text), explanation, time.monotonic() - started)
        return f'{text.getvalue()}Intended?  rebless {shlex.quote(family)} --reason "..."'

    @property
    def _in_xdist(self) -> bool:
        """There each worker has one core, and runs only what it is given."""
        return hasattr(self.config, "workerinput")

    @cached_property
    def _whole(self) -> gate.Run:
        """One run serves every test, on all cores."""
        return self._run([item.name for item in self.session.items if isinstance(item, FamilyTest)])

    def _run(self, families: list[str]) -> gate.Run:
        return gate.run(
            self._project,
            self._scratch,
            Selection(families),
            pinned=self._pinned,
            source=lambda *_: nullcontext(self._emission.executor),
        )


class FamilyTest(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, Families)
        try:
            report = self.parent.failure(self.name)
        except (GoldenError, OSError) as error:
            report = f"the gate could not run: {error}"
        if report:
            pytest.fail(report, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"golden: {self.name}"
