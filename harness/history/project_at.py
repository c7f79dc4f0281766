"""The project as it was at another revision: checked out, cut off from today's sources, and built."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.emit import environment
from harness.errors import GoldenError
from harness.history import sitecustomize
from harness.history.checkout import MissingObjects, checkout, relink
from harness.history.git import GitError, Repository
from harness.history.moves import folder_at, projects_at
from harness.history.setup_tools import SetupTools
from harness.history.sitecustomize import Relocation
from harness.project import config
from harness.project.command import Command
from harness.project.config import Flavor, Project
from harness.project.declare import Family
from harness.project.found.files import Files
from harness.project.found.indexed import Indexed
from harness.session import Session
from harness.subprocesses import ending, kill_group, tail
from harness.wording import listed

SETUP_SECONDS = 4 * 3600


class DoesNotRun(GoldenError):
    """Nothing can be emitted at a revision."""

    def __init__(self, commit: str, why: str) -> None:
        super().__init__(f"the project does not run at {commit[:10]}: {why}")
        self.brief = why.strip().splitlines()[-1]


@contextmanager
def project_at(
    today: Project,
    session: Session,
    repository: Repository,
    commit: str,
    tree: str | None = None,
    may_borrow: bool = False,
    setup_tools: SetupTools | None = None,
) -> Iterator[Project]:
    """The project in a temporary checkout of `commit`, or of `tree` on top of it.

    With `may_borrow`, a revision that has no golden.toml gets today's, and today's families.
    `setup_tools` is told what `setup` used.
    Open one at a time. Every revision gets the same folder, so an output that holds a path does not differ.
    """
    folder = folder_at(repository, commit, tree)
    if not (folder or may_borrow):
        raise DoesNotRun(commit, _absence(repository, tree or commit))
    top = session.scratch / "revision" / repository.top.name
    kept = [os.path.realpath(today.llvm.installed)] if today.llvm.installed else []
    relocation = Relocation(str(repository.top), str(top), kept)
    with checkout(repository.top, commit, top, tree, relocation.moved):
        root = top / (folder or repository.folder).relative_to(repository.top)
        try:
            if not folder:
                _borrow(today, root, relocation)
            then = _with_todays_recipes(config.load(root), today)
            places = {"today": str(repository.top), "then": str(top), "kept": kept}
            guard = session.folder()
            shutil.copy(sitecustomize.__file__, guard)
            (guard / "relocation.json").write_text(json.dumps(places))
            relocated = partial(_relocated, then, today, relocation, guard)
            if then.setup:
                _set_up(relocated(), repository, session, setup_tools)
            yield relocated()  # Again, since `setup` may have made an interpreter.
        except GitError, MissingObjects:
            raise
        except GoldenError as error:
            why = str(error)
            if not folder:
                absence = _absence(repository, tree or commit)
                why = f"{absence}. It got today's, with today's families and no other file, but {why}"
            raise DoesNotRun(commit, why) from None


def _borrow(today: Project, root: Path, relocation: Relocation) -> None:
    """Copies in today's golden.toml, and its families and requirements where the revision has none."""
    if not root.resolve().is_relative_to(relocation.then):
        raise GoldenError("the project's folder is a link there")
    required = [flavor.requirements.file for flavor in today.flavors.values() if flavor.requirements]
    for source in (today.root / config.FILE, today.families, *required):
        place = os.path.relpath(source, today.root)
        target = (root / place).resolve()
        if target.is_relative_to(relocation.then) and source.exists() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
                for link in filter(Path.is_symlink, list(target.rglob("*"))):
                    relink(link, relocation.moved)
            else:
                shutil.copy(source, target)


def _with_todays_recipes(then: Project, today: Project) -> Project:
    """`setup` and `requirements` are often added to golden.toml only once someone needs the history."""
    flavors = dict(then.flavors)
    for name, flavor in then.flavors.items():
        wanted = today.flavors[name].requirements if name in today.flavors else None
        if wanted and not flavor.requirements and (file := then.root / wanted.name).is_file():
            flavors[name] = flavor.requiring(file, then.root, wanted.base, today.root)
    return replace(then, setup=then.setup or today.setup, flavors=flavors)


def _absence(repository: Repository, tree: str) -> str:
    files = [each / config.FILE for each in (repository.folder, *projects_at(repository.top, tree))]
    own, *others = (str(file.relative_to(repository.top)) for file in files)
    hint = (
        f", only {listed(others)}. If the project moved, git shows no rename of that file" if others else ""
    )
    return f"there is no {own}{hint}"


def _relocated(project: Project, today: Project, relocation: Relocation, guard: Path) -> Project:
    def todays(path: Path) -> str:
        """The path in the user's checkout that matches one in the revision's."""
        inside = path.is_relative_to(relocation.then)
        return os.path.normpath(relocation.today / path.relative_to(relocation.then) if inside else path)

    def is_own(path: Path) -> bool:
        return Path(os.path.normpath(path)).is_relative_to(relocation.then) and path.exists()

    def folder(path: Path) -> Path:
        return path if is_own(path) else Path(relocation.moved(todays(path)))

    def value(text: str) -> str:
        """Relocates a path, a list of paths, or options that contain paths."""
        return os.pathsep.join(
            relocation.moved(part)
            if part.startswith("/")
            else part.replace(f"{relocation.today}/", f"{relocation.then}/")
            for part in text.split(os.pathsep)
        )

    def flavor(old: Flavor) -> Flavor:
        passed = {name: os.environ[name] for name in ("PATH", *project.pass_env) if name in os.environ}
        env = {name: value(text) for name, text in {**passed, **old.env}.items()}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(guard), env.get("PYTHONPATH")]))
        python = old.requirements.base if old.requirements else old.python
        if "/" in python and not is_own(Path(python)):
            python = todays(Path(python))
        link = tuple(path if is_own(path) else Path(todays(path)) for path in old.pipeline.link)
        new = replace(old, python=python, env=env, pipeline=replace(old.pipeline, link=link))
        if not old.requirements:
            return new
        today.state()
        return new.requiring(old.requirements.file, project.root, python, today.root)

    def command(family: Family) -> Family:
        assert isinstance(family.emit, Command)
        return replace(family, emit=replace(family.emit, run=[value(word) for word in family.emit.run]))

    def source(old: Files | Indexed) -> Files | Indexed:
        if not isinstance(old, Files):
            return old
        return replace(old, run=tuple(map(value, old.run)), env={n: value(v) for n, v in old.env.items()})

    flavors = {name: flavor(each) for name, each in project.flavors.items()}
    # The revision says which LLVM compiles its machine code. It is looked for beside today's project.
    llvm = replace(
        today.llvm,
        toolchains=project.llvm.toolchains,
        pythons={name: each.python for name, each in flavors.items()},
        pipelines={name: each.pipeline for name, each in flavors.items()},
    )
    return replace(
        project,
        llvm=llvm,
        sources=tuple(map(source, project.sources)),
        flavors=flavors,
        families=folder(project.families),
        pythonpath=tuple(map(folder, project.pythonpath)),
        commands=tuple(map(command, project.commands)),
    )


def _set_up(project: Project, repository: Repository, session: Session, tools: SetupTools | None) -> None:
    environment.install(project)
    scratch = session.folder()
    argv = [word.replace("{python}", sys.executable) for word in project.setup]
    variables = environment.prepare(project, next(iter(project.flavors.values())), scratch, 0)
    with (scratch / "log").open("wb") as log:
        try:
            process = subprocess.Popen(
                tools.traced(argv, scratch / "used") if tools else argv,
                cwd=project.root,
                env=variables | {"GOLDEN_CHECKOUT": str(repository.top)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            raise GoldenError(f"`setup` cannot run {argv[0]!r}: {error.strerror}") from None
    try:
        how = ending(status) if (status := process.wait(SETUP_SECONDS)) else None
    except subprocess.TimeoutExpired:
        how = f"did not finish in {SETUP_SECONDS // 3600} hours"
    finally:
        kill_group(process.pid)
        process.wait()
    if how:
        raise GoldenError(f"`{shlex.join(project.setup)}` {how}\n{tail(scratch / 'log')}")
    if tools:
        built = [flavor.requirements.folder for flavor in project.flavors.values() if flavor.requirements]
        tools.read(scratch / "used", [session.scratch, *built])
