"""After a failing check, `golden show` and `rebless` repeat none of its work, and take nothing stale."""

import re
import shutil
from dataclasses import replace

import pytest

from harness import packs
from harness.causes import pairs
from harness.causes.evidence import tally
from harness.causes.extent import Extent
from harness.gate.bless.request import BlessRequest
from harness.gate.bless.run import bless
from harness.gate.check import CheckRequest, check
from harness.gate.kept.reading import latest_result
from harness.ids import Selection
from harness.lanes import questions
from harness.project import config
from harness.report import json, junit, markdown
from harness.report.html import document
from harness.session import Session

CASE = "alpha/gfx942/plain/n=1"
CURRENT = "Its sources and pins are still the same"


def cause_of(project, *options):
    (cause,) = project.report(*options, code=1)["causes"]
    return cause["id"]


def show(project, *arguments):
    return project.run("golden", "show", *arguments, code=0).out


def body(out):
    """Without the lines that say where it is from."""
    return re.sub(r"(This is from|For today's drift).*", "", out).strip()


@pytest.mark.parametrize("padding", [0, 5000], ids=["diffed again", "with a kept excerpt"])
def test_show_prints_from_the_kept_result_what_it_would_print_afresh(blessed, padding):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.edit("compiler.py", '    return f"""', f'    return ";" * {padding} + f"""\n')
    cause = cause_of(blessed)
    kept = show(blessed, cause), show(blessed, CASE)
    assert all(CURRENT in each and "- %sum = add nsw i32" in each for each in kept)
    for folder in ("results", "diffs"):
        shutil.rmtree(blessed.root / ".golden" / folder)
    assert body(kept[0]) == show(blessed, cause).strip()  # As for an id that was copied from CI.
    # Emitted by itself, the case has a cause of its own, with another id.
    afresh = show(blessed, CASE).strip()
    assert body(kept[1]) == afresh.replace(re.search(r"\[(\w{6})\]", afresh)[1], cause)


def test_show_loads_nothing_heavy(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    done = blessed.run("golden", "show", cause_of(blessed), env={"PYTHONPROFILEIMPORTTIME": "1"}, code=0)
    loaded = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert CURRENT in done.out and "harness.packs" in loaded
    heavy = {"numpy", "typer", "pydantic", "sqlalchemy", "harness.emit.pool", "harness.causes.diff.edits"}
    assert not loaded & heavy


def test_show_says_what_has_changed_since(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    whole, narrow = cause_of(blessed), cause_of(blessed, "alpha", "--evidence", "none")
    assert "only the cases of alpha were checked" in (out := show(blessed, narrow))
    assert "gathered no evidence" in out and "same results" not in out
    assert "same results in 4 of 4" in show(blessed, narrow, "--evidence", "sample")
    assert "8 cases" in (out := show(blessed, whole)) and CURRENT in out and "only the cases" not in out

    blessed.edit("compiler.py", "%sum, 3", "%sum, 5")
    out = show(blessed, narrow)
    assert out.count("the sources have changed since: compiler.py changed") == 2 and CURRENT not in out
    assert "For today's drift:  check-golden alpha" in out
    assert "%sum, 5" in show(blessed, CASE)
    refused = blessed.run("rebless", "--cause", whole, "--reason", "Seen", code=2)
    assert "no longer stands for what is emitted" in refused.err

    blessed.edit("compiler.py", "%sum, 5", "%sum, 3")
    assert CURRENT in show(blessed, whole)
    blessed.write("families/gamma.py", "")
    assert "the folder families changed" in show(blessed, whole)
    (blessed.root / "families/gamma.py").unlink()
    blessed.bless("beta")
    assert "the pins have changed since: goldens/beta.pins changed" in show(blessed, whole)
    blessed.edit("golden.toml", ', "gfx1151"', "")
    assert "golden.toml changed" in show(blessed, whole)


@pytest.mark.parametrize("edited", ["alpha", "beta"])
def test_a_result_is_of_the_files_that_its_check_saw_although_it_reused_a_family(project, edited):
    for name in ("alpha", "beta"):
        project.edit(f"families/{name}.py", f'compiler.lower("{name}", ', f"compiler.{name}(")
        own = f'def {name}(*rest):\n    return lower("{name}", *rest)\n\n'
        project.edit("compiler.py", "def lower", own + "def lower")
    project.bless("--evidence", "none")
    project.check(code=0)
    project.edit("compiler.py", f'"{edited}"', '"renamed"')
    report = project.report("--evidence", "none", code=1)
    assert list(report["cache"]["ran"]) == [edited]
    assert CURRENT in show(project, cause := report["causes"][0]["id"])
    project.edit("compiler.py", '"renamed"', f'"{edited}"')
    assert "compiler.py changed" in show(project, cause)
    assert "  match" in show(project, f"{edited}/gfx942/plain/n=1")


def test_what_a_commit_put_in_the_state_folder_is_refused(blessed, tmp_path):
    (precious := tmp_path / "precious").mkdir()
    for number in range(9):
        (precious / str(number)).touch()
    (blessed.root / ".golden/results").symlink_to(precious)
    blessed.git("init")
    blessed.git("add", "-f", ".golden/results")
    blessed.git("commit", "-m", "Bring a link")
    blessed.edit("compiler.py", "add nsw", "add")
    for command in (["check-golden"], ["rebless", "--yes", "--reason", "No"], ["golden", "show", CASE]):
        error = blessed.run(*command, code=2).err
        assert "git tracks '.golden/results'" in error
    blessed.git(*error.split("`")[1].split()[1:])
    blessed.check("--evidence", "none", code=1)
    assert len(list(precious.iterdir())) == 9 and (blessed.root / ".golden/golden.db").exists()


def test_what_nothing_watched_is_never_called_current(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    out = show(blessed, cause_of(blessed, "--no-cache"))
    assert "may have changed since" in out and "--no-cache" in out and CURRENT not in out
    assert "This is from" not in show(blessed, CASE)


def test_damaged_and_foreign_files_are_misses(blessed, tmp_path):
    blessed.edit("compiler.py", "add nsw", "add")
    cause = cause_of(blessed, "--evidence", "none")
    copy = blessed.at(shutil.copytree(blessed.root, tmp_path / "copy", symlinks=True))
    copy.edit("compiler.py", "%sum, 3", "%sum, 5")
    assert "has no cause" in copy.run("golden", "show", cause, "--evidence", "none", code=2).err
    assert "the project's folder changed" in copy.check("--why", "--evidence", "none", code=1).out

    for folder in ("results", "diffs"):
        (pack,) = blessed.root.glob(f".golden/{folder}/[!.]*")
        pack.write_bytes(b"\0" * 20 + pack.read_bytes()[20:])
        pack.with_name("empty").touch()
        pack.with_name("folder").mkdir()
    assert "This is from" not in (out := show(blessed, cause, "--evidence", "none")) and "8 cases" in out
    assert cause_of(blessed, "--evidence", "none") == cause


def test_rebless_diffs_and_runs_nothing_that_the_check_did(blessed, monkeypatch):
    def counted(owner, name):
        calls, real = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or real(*a, **k))
        return calls

    blessed.edit("compiler.py", "add nsw", "add")
    diffs, runs = counted(pairs.Pair, "diff"), counted(questions, "judge")
    assessments, project = counted(tally, "_cause_risks"), config.load(blessed.root)
    with Session.open(1) as session:
        (cause,) = check(CheckRequest(), project, session).drift.causes
        assert len(diffs) >= 8 and len(runs) == 8 and len(assessments) == 1
        diffs.clear()
        request = BlessRequest(Selection(["alpha"]), "It may wrap", causes=(cause.id,))
        assert len(bless(request, project, session, None).selected.choice.taken) == 4
        assert not diffs and len(runs) == 8

        monkeypatch.setattr(packs, "code_stamp", lambda: "of another release")
        check(CheckRequest(evidence=Extent.NONE), project, session)
        assert len(diffs) >= 4


def test_a_kept_result_gives_the_same_reports_after_its_scratch_folder_has_gone(project):
    def reports(result):
        return [view.render(replace(result, cache=None)) for view in (json, junit, markdown, document)]

    project.edit("golden.toml", "plain", "llvm22")
    project.edit("compiler.py", '    return f"""', '    return ";" * 1000 * n + f"""\n')
    project.bless("--evidence", "none")
    project.edit("compiler.py", "%sum, 3", "%sum, {5 if arch == 'gfx1151' else 3}")
    lines = '    if case.params["n"] == 1: raise Refused("no")\n    assert case.arch == "gfx942"\n    return'
    project.edit("families/alpha.py", "    return", lines)
    loaded = config.load(project.root)
    with Session.open(jobs=1) as session:
        result = check(CheckRequest(), loaded, session)
        assert result.faults and result.drift.evidence and len(result.drift.causes) > 1
        expected = reports(result)
    with Session.open(jobs=1) as session, latest_result(loaded) as kept:
        assert reports(kept.whole(loaded, session)[1]) == expected
    out = show(project, result.drift.causes[0].id, "--asm")
    assert "This is from" in out and re.search(r"^\+\s+[sv]_", out, re.MULTILINE)
