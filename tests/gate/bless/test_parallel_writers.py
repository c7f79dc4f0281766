"""However writers overlap or die, the pins are old or new."""

import json
import shutil

import pytest


def test_one_job_and_eight_write_the_same_pins(project):
    project.bless("--jobs", "1")
    first = project.goldens("*.pins")
    shutil.rmtree(project.root / "goldens")
    project.bless("--jobs", "8")
    assert project.goldens("*.pins") == first


def test_blessings_at_once_keep_each_other(project):
    patterns = ("*/gfx942/*", "*/gfx1151/*", "*/gfx942/*")
    for process in [project.fork("rebless", "--yes", "--reason", "Race", each) for each in patterns]:
        printed = process.communicate()
        assert process.returncode == 0, printed
    project.check(code=0)


def claimed(project):
    records = map(json.loads, project.goldens("blessings/*.json").values())
    return sum(counts.get("drift", 0) for record in records for counts in record["changes"].values())


@pytest.mark.parametrize(("renames", "written"), [(1, 0), (2, 4), (3, 8)])
def test_a_kill_between_two_files_leaves_no_mix_that_passes_and_no_false_record(blessed, renames, written):
    blessed.edit("compiler.py", "add nsw", "add")
    before = blessed.goldens()
    script = f"""
import itertools, os, sys
done = itertools.count()  # The record, alpha, beta, and the record again.
def die(event, arguments):
    if event == "os.rename" and "/goldens/" in str(arguments[1]) and next(done) == {renames}:
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
from harness.cli import rebless
rebless()
"""
    blessed.run("python", "-c", script, "--yes", "--reason", "Killed", code=-9)
    assert (blessed.goldens()["beta.pins"] == before["beta.pins"]) == (written < 8)
    statuses = blessed.statuses(code=int(written < 8))
    assert sorted(statuses.values()) == ["drift"] * (8 - written) + ["match"] * written
    assert claimed(blessed) == 0
    blessed.bless()
    blessed.check(code=0)
    assert not any(".writing" in name for name in blessed.goldens())
    assert claimed(blessed) == 8 and len(blessed.goldens("blessings/*")) == 2 + (written == 4)
