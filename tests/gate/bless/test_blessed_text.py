"""Where the old side of a diff comes from, and looking pins up."""

import shutil

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from harness.pins.db import connection, models
from harness.service.models import Base

CASE = "alpha/gfx942/plain/n=1"


def cloned(project, *options):
    clone = project.root.with_name("clone")
    project.git("clone", "-q", *options, project.root.as_uri(), str(clone))
    return project.at(clone)


def test_a_fresh_clone_recovers_it_from_history(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.commit()
    clone = cloned(blessed)
    out = clone.check(code=1).out
    assert "add nsw i32" in out and "rebless --cause" in out
    assert clone.git("status", "--porcelain") == "" and len(clone.git("worktree", "list").splitlines()) == 1
    shutil.rmtree(clone.root / ".git")
    assert "add nsw i32" in clone.run("golden", "show", CASE, "--blessed", code=0).out


def test_a_shallow_clone_keeps_the_verdict_and_names_the_fetch(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.commit()
    clone = cloned(blessed, "--depth", "1")
    assert "git fetch --unshallow" in clone.check(code=1).out
    assert set(clone.statuses(code=1).values()) == {"drift"}


def test_log_says_who_when_and_why_in_a_fresh_clone(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.bless("alpha", "--link", "https://example.com/1", reason="It may wrap")
    commit = blessed.commit()
    clone = cloned(blessed)
    out = clone.run("golden", "log", CASE, code=0).out
    assert out.index("It may wrap") < out.index("First pins")
    for fact in ("author@example.com", commit[:12], "https://example.com/1", "plain: python 3."):
        assert fact in out
    assert "It may wrap" not in clone.run("golden", "log", "beta", code=0).out


def test_list_and_show(blessed):
    blessed.edit("families/alpha.py", "[1, 2]", "[1, 3]")
    blessed.edit("compiler.py", "add nsw", "add")
    first, second, third = blessed.run("golden", "list", "alpha/gfx942", code=0).out.splitlines()
    assert "canonical" in first and "no longer declared" in second and "not pinned" in third
    out = blessed.run("golden", "show", CASE, code=0).out
    assert "First pins" in out and "- " in out and "add nsw" in out
    cause = next(cause for cause in blessed.report(code=1)["causes"] if CASE in cause["cases"])
    out = blessed.run("golden", "show", cause["id"], code=0).out
    assert all(case in out for case in cause["cases"])
    assert "Name one" in blessed.run("golden", "show", "alpha", "--emitted", code=2).err


def test_the_migrations_build_what_the_models_describe(tmp_path):
    with connection.transaction(tmp_path) as database:
        context = MigrationContext.configure(database)
        assert compare_metadata(context, Base.metadata) == []
        assert context.get_current_revision() == models.REVISION
