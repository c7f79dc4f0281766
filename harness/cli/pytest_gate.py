"""The tests that `pytest --golden` adds."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import takewhile
from pathlib import Path

import pytest

from harness import ids
from harness.emit.emission import emitting
from harness.emit.local import local_pool
from harness.errors import GoldenError
from harness.gate import own_state
from harness.gate.check import CheckRequest, check
from harness.gate.result import Result
from harness.gate.run import selected_cases
from harness.ids import Selection
from harness.pins.goldens import Goldens
from harness.project import config
from harness.report.summary import print_next_steps, print_result
from harness.report.terminal import Terminal
from harness.session import Session


class Gate:
    @pytest.hookimpl(tryfirst=True)  # The tests must exist before -k and -m deselect any.
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        here = session.config.invocation_params.dir
        starts = here, *(here / argument.partition("::")[0] for argument in session.config.args)
        if not (root := next(filter(None, map(config.locate, starts)), None)):
            raise pytest.UsageError(
                f"--golden found no {config.FILE}. Change to the project's folder, or run `golden init`."
            )
        items += session.genitems(Families.from_parent(session, path=root / config.FILE))


class Families(pytest.File):
    def collect(self) -> Iterator[FamilyTest]:
        try:
            project = own_state.checked(config.load(self.path.parent))
            with Session.open(1) as session, emitting(project, session) as emission:
                # A pin file whose family is gone is a test too, and it fails.
                cases = selected_cases(
                    project, emission.plan, Goldens(project.goldens).read_all(), Selection()
                )
        except (GoldenError, OSError) as error:
            raise self.CollectError(str(error)) from None
        self._names = set(map(ids.family_of, cases))
        for family in sorted(self._names):
            yield FamilyTest.from_parent(self, name=family)

    def setup(self) -> None:
        """Any other test may rebuild the compiler, so only consecutive golden tests share one import."""
        self._stack = ExitStack()
        self._result: Result | None = None
        self._check: Callable[[CheckRequest], Result] | None = None

    def teardown(self) -> None:
        self._stack.close()

    def failure(self, test: FamilyTest) -> str | None:
        """Returns the gate's report on the test's family, or nothing if the family passes."""
        started = time.monotonic()
        if not self._result or self._in_xdist:
            self._check = self._check or self._open()
            families = self._run_with(test)
            self._result = self._check(CheckRequest(() if set(families) == self._names else tuple(families)))
        if (result := self._result.of_family(test.name)).gate_passed:
            return None
        text = io.StringIO()
        print_result(Terminal(text), result, time.monotonic() - started)
        print_next_steps(Terminal(text), result)
        return text.getvalue()

    @property
    def _in_xdist(self) -> bool:
        """Whether this is an xdist worker, which has one core and does not know its tests in advance."""
        return hasattr(self.config, "workerinput")

    def _run_with(self, test: FamilyTest) -> list[str]:
        """Returns the families to emit in one run: this test's, and those of the golden tests right after."""
        items = [test] if self._in_xdist else self.session.items
        return [item.name for item in takewhile(lambda item: item.parent is self, items[items.index(test) :])]

    def _open(self) -> Callable[[CheckRequest], Result]:
        project = own_state.checked(config.load(self.path.parent))
        with ExitStack() as stack:
            session = stack.enter_context(Session.open(1 if self._in_xdist else None))
            pool = stack.enter_context(local_pool(project, session))
            pool.catalogs()  # If the import fails, the next test tries again and says why.
            self._stack = stack.pop_all()
        return partial(check, project=project, session=session, executor=lambda *_: nullcontext(pool))


class FamilyTest(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, Families)
        try:
            report = self.parent.failure(self)
        except (GoldenError, OSError) as error:
            report = f"the gate could not run: {error}"
        if report:
            pytest.fail(report, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"golden: {self.name}"
