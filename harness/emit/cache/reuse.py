"""The executor that answers from the cache where it can, and starts the local pool for the rest.

A family is reused whole or emitted whole, because one of its cases may affect the next.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from harness import ids
from harness.emit import catalogs, environment
from harness.emit.cache import store
from harness.emit.cache.earlier import Earlier
from harness.emit.cache.environment_key import setting
from harness.emit.cache.eviction import KeepsCache
from harness.emit.cache.recheck import TICK, FileState, Unsteady, clock
from harness.emit.cache.store import CacheEntry, Stored
from harness.emit.cache.usage import Usage
from harness.emit.local import local_pool
from harness.emit.protocol import Catalog, Description, Executor, Mode, Task, Watching
from harness.emit.worker.trace.facts import Imports, Trace, digest, signature, split
from harness.errors import GoldenError
from harness.files import locked
from harness.outcomes import Content, Digests, Outcome, render_content
from harness.project.config import STATE, Project
from harness.session import Session

if TYPE_CHECKING:
    from harness.emit.pool import Pool


@contextmanager
def cached_executor(usage: Usage, project: Project, session: Session) -> Iterator[Executor]:
    """The executor tells `usage` what it reused, and why the rest ran."""
    environment.install(project)  # First, or its files would count as changed during the run.
    with ExitStack() as stack:
        try:
            if not (project.root / STATE).exists():
                project.state()
                time.sleep(2 * TICK / 1e9)  # Or the root would have changed just before the run.
            project.state()
            folder = store.file_of(project).parent
            folder.mkdir(exist_ok=True)
            since = clock(folder)
        except OSError as error:
            usage.off = f"{error.filename} cannot be written"
            yield stack.enter_context(local_pool(project, session))
        else:
            yield _Cached(project, session, stack, usage, since)


class _Cached(KeepsCache):
    def __init__(
        self, project: Project, session: Session, stack: ExitStack, usage: Usage, since: int
    ) -> None:
        self._project, self._session, self._stack = project, session, stack
        self._usage, self._since, self._file = usage, since, store.file_of(project)
        self._file_as_read = signature(str(self._file))
        now, found = setting(project), store.read(self._file)
        self._stored, self._why_all = (Stored(now), found) if isinstance(found, str) else (found, "")
        self._earlier, self._hashes_as_read = Earlier(self._file), dict(self._stored.hashes)
        self._files, before = self._look(), self._stored.setting
        changed = [f"{name} changed" for name in now | before if now.get(name) != before.get(name)]
        if why := changed[0] if changed else self._files.change(self._stored.shared):
            self._forget(why, self._earlier.take_state(now, self._files) or Stored(now))
        self._commands = digest(project.commands)
        known = (self._stored.catalogs or {}).get(self._commands)
        is_current = known and not self._files.change(self._stored.catalog_facts)
        self._known = catalogs.from_json(known) if known and is_current else None
        # Started now, the pool imports the families while the pins are read.
        self._pool = None if self._known else self._start()

    def catalogs(self) -> Mapping[str, Catalog]:
        if self._known:
            return self._known
        assert self._pool
        return self._pool.catalogs()

    def run(self, tasks: Sequence[Task], mode: Mode) -> Iterator[list[Outcome]]:
        effects = self._pool.imports().effects if self._pool else self._stored.effects
        if self._stored.effects not in ("", effects):
            self._forget("what runs when the families are imported changed", Stored(self._stored.setting))
        self._stored.effects = effects
        waiting: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            waiting[task.family].append(task)
        emitted: dict[str, CacheEntry] = {}
        while missed := self._misses(waiting, mode):
            self._usage.ran |= missed
            for name in missed:
                self._make_way(name)
            emitted |= {name: CacheEntry(self._declaration(name, mode)) for name in missed}
            yield from self._emit([task for name in missed for task in waiting.pop(name)], mode, emitted)
            self._files = self._look()  # An emitter may have written a file that a waiting family reads.
        for name, members in waiting.items():
            entry = self._stored.families[name]
            untold = dict(entry.versions)
            for task in members:
                self._usage.reused += len(task.pinned)
                yield list(_reused(task, entry, untold.pop(task.flavor, {})))
        with suppress(OSError):  # A full disk changes no verdict.
            self._save(emitted)
        self._usage.state = self._stored

    @cached_property
    def _families(self) -> Mapping[str, Description]:
        return next(iter(self.catalogs().values())).families

    def _look(self) -> FileState:
        return FileState(self._project, self._stored.hashes, self._since)

    def _start(self) -> Pool:
        pool = local_pool(self._project, self._session, watching=Watching.EVERYTHING)
        return self._stack.enter_context(pool)

    def _forget(self, why: str, state: Stored) -> None:
        """Sets the current state aside, for this one."""
        self._earlier.keep_state(self._stored)
        state.hashes, state.slowest = self._stored.hashes, self._stored.slowest
        self._stored, self._why_all = state, self._why_all or why

    def _bring_back(self, name: str, mode: Mode) -> None:
        """If the family's entry does not fit the files, looks for an earlier one that does."""
        stored, declaration = self._stored, self._declaration(name, mode)
        entry = stored.families.get(name)
        # Entries that share a cache folder hold only together, so none is exchanged alone.
        if entry and (entry.shares_caches or not self._files.change(entry.facts)):
            return
        for state, found in self._earlier.fitting(stored, name, self._files):
            if found.declaration == declaration and not found.shares_caches:
                del state.families[name]
                self._earlier.keep_entry(stored, name)
                stored.families[name], stored.shared = found, state.shared | stored.shared
                return

    def _make_way(self, name: str) -> None:
        """Before a family runs. Its result replaces every entry that fits the files, as it may differ."""
        if (entry := self._stored.families.get(name)) and not self._files.change(entry.facts):
            del self._stored.families[name]
        self._earlier.keep_entry(self._stored, name)
        for state, _ in self._earlier.fitting(self._stored, name, self._files):
            del state.families[name]

    def _declaration(self, name: str, mode: Mode) -> str:
        table = [command for command in self._project.commands if command.name == name]
        return digest([table, sorted(mode.without_engines.intersection(self._families[name].engines))])

    def _misses(self, waiting: Mapping[str, list[Task]], mode: Mode) -> dict[str, str]:
        """The families that must be emitted, each with the reason."""
        for name in waiting:
            self._bring_back(name, mode)
        missed = {name: why for name, tasks in waiting.items() if (why := self._why_not(name, tasks, mode))}
        # Families that use one cache folder can read each other's files there, so they run together.
        sharers = [name for name, entry in self._stored.families.items() if entry.shares_caches]
        moved = [name for name in sharers if name in missed or name not in self._families]
        if self._pool:
            moved += [name for name, trace in self._pool.traces.items() if trace.shares_caches]
        for name in waiting.keys() & sharers if moved else ():
            missed.setdefault(name, f"it shares a compiler's cache folder with {moved[0]}")
        return {name: missed[name] for name in waiting if name in missed}

    def _why_not(self, name: str, tasks: list[Task], mode: Mode) -> str:
        """Why the family cannot be reused. Every case must pass, so that a failure has its text."""
        if not (entry := self._stored.families.get(name)):
            if case := self._stored.evicted.get(name):
                return f"a run without the cache gave another result for {case}"
            return self._why_all or "it is not cached yet"
        if entry.declaration != self._declaration(name, mode):
            return "its [[command]] or its choice of engines changed"
        if change := self._files.change(entry.facts):
            return change
        for task in tasks:
            for output in self._families[name].outputs_on(task.arch):
                if not (kept := entry.cases.get(case := ids.output_id(task.id, output))):
                    return f"{task.id} failed last time, or did not run"
                pinned = task.pinned.get(output)
                if not pinned or render_content(pinned) not in (kept, entry.cosmetic.get(case)):
                    return f"{task.id} does not match its pin"
        return ""

    def _emit(
        self, tasks: list[Task], mode: Mode, entries: Mapping[str, CacheEntry]
    ) -> Iterator[list[Outcome]]:
        if not self._pool:
            self._pool = self._start()
            try:
                if self._pool.catalogs() != self._known:
                    raise GoldenError("the families changed while the check was starting. Run it again.")
            except GoldenError:
                self._file.unlink(missing_ok=True)
                raise
        if self._session.jobs > 1:  # A slow case that started last would leave the other cores idle.
            tasks.sort(key=lambda task: -self._stored.slowest.get(task.family, 0))
        by_id = {task.id: task for task in tasks}
        for outcomes in self._pool.run(tasks, mode):
            for outcome in outcomes:
                case, _, output = outcome.id.partition("#")
                task = by_id[case]
                _remember(outcome, task.pinned.get(output), entry := entries[task.family])
                if outcome.tools:
                    entry.versions.setdefault(task.flavor, {}).update(outcome.tools)
            yield outcomes

    def _save(self, emitted: Mapping[str, CacheEntry]) -> None:
        if not (self._pool or self._earlier.is_read) and self._stored.hashes == self._hashes_as_read:
            return
        is_sound = not self._pool or self._update(self._pool, emitted)
        earlier = self._earlier.states if self._pool or self._earlier.is_read else None
        with locked(self._file.parent):
            # Writing over another run's file could bring back an entry that it has evicted.
            is_ours = signature(str(self._file)) == self._file_as_read
            if self._pool:
                self._file.unlink(missing_ok=True)
            if is_sound and is_ours:
                store.write(self._file, self._stored, earlier)
                if self._pool:
                    states = (self._stored, *self._earlier.states)
                    self._files.keep_only(group for state in states for group in state.facts())

    def _update(self, pool: Pool, emitted: Mapping[str, CacheEntry]) -> bool:
        """Replaces the entries of the families that ran. Returns False if nothing may be kept."""
        stored, imports, files = self._stored, pool.imports(), self._look()
        if stored.effects != imports.effects:  # An edit came after the cache was read.
            return False
        try:
            if imports.shared.unseen:
                raise Unsteady(f"importing the families {imports.shared.unseen}")
            stored.shared |= files.settled(imports.shared.facts)
        except Unsteady as why:
            self._usage.not_kept |= dict.fromkeys(emitted, str(why))
            self._forget("", Stored(stored.setting))
            self._stored.slowest |= pool.slowest
            return True
        stored.catalogs = None
        with suppress(Unsteady):
            stored.catalog_facts = files.settled(imports.catalog)
            stored.catalogs = {self._commands: catalogs.to_json(self.catalogs())}
        for name, entry in emitted.items():
            stored.evicted.pop(name, None)
            try:
                entry.facts = _settled(pool.traces[name], name, imports, files)
            except Unsteady as why:
                self._usage.not_kept[name] = str(why)
            else:
                entry.shares_caches, stored.families[name] = pool.traces[name].shares_caches, entry
        stored.families = {name: entry for name, entry in stored.families.items() if name in self._families}
        earlier = stored.slowest.keys() & self._families.keys() - emitted.keys()
        stored.slowest = {name: stored.slowest[name] for name in earlier} | pool.slowest
        used = {split(question)[1] for group in stored.facts() for question in group}
        stored.hashes = {path: known for path, known in stored.hashes.items() if path in used}
        return True


def _remember(outcome: Outcome, pinned: Content | None, entry: CacheEntry) -> None:
    if spelled := store.spelled(outcome):
        entry.cases[outcome.id] = spelled
        # A worker keeps the text of every output that fails.
        is_cosmetic = (
            isinstance(outcome.content, Digests) and outcome.content != pinned and not outcome.artifact
        )
        if pinned and is_cosmetic:
            entry.cosmetic[outcome.id] = render_content(pinned)


def _reused(task: Task, entry: CacheEntry, versions: Mapping[str, str]) -> Iterator[Outcome]:
    for output, pinned in task.pinned.items():
        case = ids.output_id(task.id, output)
        yield Outcome(
            case, Digests(*entry.cases[case].split()) if case in entry.cosmetic else pinned, tools=versions
        )


def _settled(trace: Trace, family: str, imports: Imports, files: FileState) -> dict[str, str]:
    """The facts of a family's entry. Raises Unsteady if it cannot have one."""
    if trace.unseen:
        raise Unsteady(f"it {trace.unseen}")
    trace.add(Trace(imports.own[family]))
    return files.settled(trace.facts)
