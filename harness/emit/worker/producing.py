"""Running the commands of `[[files]]`, while the families are being found. Their files are the cases."""

import json
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.emit import environment
from harness.emit.worker.trace.facts import digest
from harness.emit.worker.trace.watch import WATCH
from harness.emitter import Case
from harness.project.command import filled
from harness.project.config import Flavor, Project
from harness.project.found.locating import Produced, Production
from harness.subprocesses import ending, tail

_SECONDS_BETWEEN_LOOKS = 0.01


def produce(
    project: Project, launcher: Path, flavor: Flavor, jobs: int, productions: Sequence[Production]
) -> Mapping[Production, Produced]:
    """Runs each distinct one, unless another block did, or the launcher that spawned this worker."""
    runs = {each: _Run(project, launcher, flavor, each) for each in productions}
    waiting, running = [run for run in runs.values() if not run.record.exists()], list[_Run]()
    while waiting or running:
        while waiting and len(running) < jobs:
            running.append(waiting.pop(0))
            running[-1].start()
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        with WATCH.paused():
            running = [run for run in running if not run.has_ended()]
    produced = {each: Produced(run.files, json.loads(run.record.read_text())) for each, run in runs.items()}
    failed = [each for each in produced if produced[each].failure]
    if any(WATCH.steps_aside(produced[each].failure) for each in failed):
        for each in failed:
            shutil.rmtree(runs[each].files.parent)
        return produce(project, launcher, flavor, jobs, productions)
    return produced


class _Run:
    def __init__(self, project: Project, launcher: Path, flavor: Flavor, production: Production) -> None:
        self._project, self._flavor, self._production = project, flavor, production
        self._folder = launcher / digest([production.run, production.env, production.arch, production.flavor])
        self.files, self._log = self._folder / "tmp", self._folder / "log"
        self.record = self._folder / "failure"  # Written when the command has ended.
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline, self._command = 0.0, ""

    def start(self) -> None:
        production = self._production
        self.files.mkdir(parents=True)
        case = Case("", production.arch, production.flavor, {}, self.files)
        seed = int(os.environ["PYTHONHASHSEED"])
        # A compiler that finds a kernel in its cache dumps nothing, so each command has its own.
        variables = environment.prepare(self._project, self._flavor, self._folder, seed)
        variables |= {name: filled([value], case)[0] for name, value in production.env}
        argv, self._deadline = filled(production.run, case), time.monotonic() + production.timeout
        self._command = shlex.join(argv)
        with self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    argv, cwd=self._project.root, env=variables, stdout=log, stderr=log
                )
            except OSError as error:
                self._fail(f"cannot run {argv[0]!r}: {error.strerror}. Install it or fix PATH.")

    def has_ended(self) -> bool:
        if not self._process:
            return True
        limit, status = self._project.max_output, self._process.poll()
        if status == 0:
            self.record.write_text(json.dumps(""))
            return True
        if status is not None:
            how = ending(status)
        elif time.monotonic() > self._deadline:
            how = f"timed out after {self._production.timeout:g} s. Raise `timeout` if it needs longer"
        elif self._log.stat().st_size > limit:
            how = f"printed more than the limit of {limit >> 20} MB"
        else:
            return False
        self._process.kill()  # Its children end with the launcher's process group.
        self._process.wait()
        self._fail(f"`{self._command}` {how}\n{tail(self._log)}")
        return True

    def _fail(self, why: str) -> None:
        WATCH.unseen("runs a command of [[files]] that fails")  # It may work the next time.
        # The folder's name differs by run, and shards compare what they found.
        self.record.write_text(json.dumps(why.replace(str(self.files), "{tmp}")))
