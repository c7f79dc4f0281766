"""The executor that answers from the cache where it can, and starts the local pool for the rest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness import ids
from harness.emit import catalogs
from harness.emit.cache import store
from harness.emit.cache.environment_key import setting
from harness.emit.cache.recheck import Present, Unsteady, clock
from harness.emit.cache.store import CacheEntry, Stored
from harness.emit.cache.usage import Usage
from harness.emit.emission import local_pool
from harness.emit.protocol import Catalog, Description, Executor, Mode, Task
from harness.emit.worker.trace.facts import Imports, Trace, digest, split
from harness.errors import GoldenError
from harness.outcomes import Failure, Outcome, render_content
from harness.project.config import Project
from harness.session import Session

if TYPE_CHECKING:
    from harness.emit.pool import Pool


@contextmanager
def cached_executor(usage: Usage, project: Project, session: Session) -> Iterator[Executor]:
    """It tells `usage` what it reused, and why the rest ran."""
    with ExitStack() as stack:
        try:
            folder = project.state() / "cache"
            folder.mkdir(exist_ok=True)
            since = clock(folder)
        except OSError as error:
            usage.off = f"{error.filename} cannot be written"
            yield stack.enter_context(local_pool(project, session))
        else:
            yield _Cached(project, session, stack, usage, folder / "digests", since)


class _Cached:
    def __init__(
        self, project: Project, session: Session, stack: ExitStack, usage: Usage, file: Path, since: int
    ) -> None:
        self._project, self._usage, self._file, self._since = project, usage, file, since
        self._session, self._stack = session, stack
        now, found = setting(project), store.read(file)
        self._stored, self._why_all = (Stored(now), found) if isinstance(found, str) else (found, "")
        stored = self._stored
        if changed := [name for name in now | stored.setting if now.get(name) != stored.setting.get(name)]:
            self._stored, self._why_all = Stored(now), f"{changed[0]} changed"
        self._hashed = dict(self._stored.hashes)
        self._present = Present(project, self._stored.hashes, since)
        if change := self._present.change(self._stored.shared):
            self._forget(change)
        self._commands = digest(project.commands)
        known = self._stored.catalogs
        is_current = known and self._commands in known and not self._present.change(stored.catalog_facts)
        self._known = catalogs.from_json(known[self._commands]) if known and is_current else None
        # Started now, it imports the families while the pins are read.
        self._pool = None if self._known else self._start()

    def catalogs(self) -> Mapping[str, Catalog]:
        if self._known:
            return self._known
        assert self._pool
        return self._pool.catalogs()

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        if self._pool and self._pool.imports().effects != self._stored.effects:
            self._forget("what runs when the families are imported changed")
        by_family: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            by_family[task.family].append(task)
        entries: dict[str, CacheEntry] = {}
        reusable: dict[str, list[list[Outcome]]] = {}
        while by_family:
            missed = []
            for name, members in by_family.items():
                entries[name], why = self._entry(self._families[name], mode)
                by_family[name], reusable[name] = [], []
                for task in members:
                    if outcomes := self._reused(task, entries[name]):
                        by_family[name].append(task)
                        reusable[name].append(outcomes)
                    else:
                        missed.append(task)
                        self._usage.ran.setdefault(name, why or self._why_case(task, entries[name]))
            if not missed:
                break
            yield from self._emit(missed, mode, entries)
            # An emitter may have written what a reused family reads.
            self._present = Present(self._project, self._stored.hashes, self._since)
            by_family = {
                n: rest for n, rest in by_family.items() if rest and self._present.change(entries[n].facts)
            }
        for outcomes in (outcomes for each in reusable.values() for outcomes in each):
            self._usage.reused += len(outcomes)
            yield outcomes
        with suppress(OSError):  # A full disk changes no verdict.
            self._save({name: entries[name] for name in self._usage.ran})

    @cached_property
    def _families(self) -> Mapping[str, Description]:
        return next(iter(self.catalogs().values())).families

    def _start(self) -> "Pool":
        return self._stack.enter_context(local_pool(self._project, self._session, watching=True))

    def _forget(self, why: str) -> None:
        self._stored = Stored(self._stored.setting, self._stored.hashes, slowest=self._stored.slowest)
        self._why_all = self._why_all or why

    def _entry(self, family: Description, mode: Mode) -> tuple[CacheEntry, str]:
        """The family's entry, or an empty one and why."""
        table = [command for command in self._project.commands if command.name == family.name]
        declaration = digest([table, sorted(mode.without_engines.intersection(family.engines))])
        entry = self._stored.families.pop(family.name, None)
        if not entry:
            return CacheEntry(declaration), self._why_all or "it is not cached yet"
        if entry.declaration != declaration:
            return CacheEntry(declaration), "its [[command]] or its choice of engines changed"
        if change := self._present.change(entry.facts):
            return CacheEntry(declaration), change
        self._stored.families[family.name] = entry
        return entry, ""

    def _reused(self, task: Task, entry: CacheEntry) -> list[Outcome] | None:
        """Only what matches its pin, so that a failure always has its text."""
        outcomes = []
        for name in self._families[task.family].outputs:
            output, pinned = ids.output_id(task.id, name), task.pinned.get(name)
            if not pinned or entry.cases.get(output) != render_content(pinned):
                return None
            outcomes.append(Outcome(output, pinned))
        return outcomes

    def _why_case(self, task: Task, entry: CacheEntry) -> str:
        outputs = self._families[task.family].outputs
        is_known = all(ids.output_id(task.id, name) in entry.cases for name in outputs)
        return f"{task.id} " + ("does not match its pin" if is_known else "failed last time, or did not run")

    def _emit(
        self, tasks: list[Task], mode: Mode, entries: Mapping[str, CacheEntry]
    ) -> Iterator[list[Outcome]]:
        if not self._pool:
            self._pool = self._start()
            if self._pool.catalogs() != self._known:
                self._file.unlink(missing_ok=True)
                raise GoldenError("the families changed while the check was starting. Run it again.")
        if self._session.jobs > 1:  # A slow case that started last would leave the other cores idle.
            tasks.sort(key=lambda task: -self._stored.slowest.get(task.family, 0))
        for outcomes in self._pool.run(tasks, mode):
            for outcome in outcomes:
                cases = entries[ids.family_of(outcome.id)].cases
                if isinstance(outcome.content, Failure) or outcome.violations:
                    cases.pop(outcome.id, None)
                else:
                    cases[outcome.id] = render_content(outcome.content)
            yield outcomes

    def _save(self, emitted: Mapping[str, CacheEntry]) -> None:
        stored = self._stored
        if self._pool:
            imports, present = self._pool.imports(), Present(self._project, stored.hashes, self._since)
            if stored.effects not in ("", imports.effects):  # An edit came after the cache was read.
                self._file.unlink(missing_ok=True)
                return
            try:
                stored.shared |= present.settled(imports.shared.facts)
            except Unsteady as why:
                self._usage.not_kept |= dict.fromkeys(emitted, str(why))
                return
            stored.effects = imports.effects
            self._keep_catalogs(imports, present)
            for name, entry in emitted.items():
                stored.families.pop(name, None)
                if why_not := self._complete(name, entry, self._pool.traces[name], imports, present):
                    self._usage.not_kept[name] = why_not
                else:
                    stored.families[name] = entry
            stored.families = {name: e for name, e in stored.families.items() if name in self._families}
            earlier = stored.slowest.keys() & self._families.keys() - emitted.keys()
            stored.slowest = {name: stored.slowest[name] for name in earlier} | self._pool.slowest
            groups = (stored.shared, stored.catalog_facts, *(e.facts for e in stored.families.values()))
            used = {split(question)[1] for group in groups for question in group}
            stored.hashes = {path: known for path, known in stored.hashes.items() if path in used}
        if self._pool or stored.hashes != self._hashed:
            store.write(self._file, stored)

    def _keep_catalogs(self, imports: Imports, present: Present) -> None:
        self._stored.catalogs, seen = None, dict(imports.catalog)
        if imports.shared.unseen:
            return
        with suppress(Unsteady):
            self._stored.catalog_facts = present.settled(seen)
            self._stored.catalogs = {self._commands: catalogs.to_json(self.catalogs())}

    def _complete(
        self, name: str, entry: CacheEntry, trace: Trace, imports: Imports, present: Present
    ) -> str:
        """Gives the entry its facts, or says why it cannot be kept."""
        if trace.unseen:
            return f"it {trace.unseen}"
        if imports.shared.unseen:
            return f"importing the families {imports.shared.unseen}"
        trace.add(Trace(imports.own[name]))
        try:
            facts = present.settled(trace.facts)
        except Unsteady as why:
            return str(why)
        if any(entry.facts.get(question, answer) != answer for question, answer in facts.items()):
            return "what it uses changed during the run"
        entry.facts |= facts
        return ""
