"""However writers overlap or die, the pins are old or new."""

import shutil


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


def test_a_kill_between_two_files_leaves_no_mix_that_passes(blessed):
    blessed.edit("compiler.py", "add nsw", "add")
    before = blessed.goldens()
    script = """
import os, sys
def die(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("beta.pins"):
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
from harness.cli import rebless
rebless()
"""
    blessed.run("python", "-c", script, "--yes", "--reason", "Killed", code=-9)
    assert blessed.goldens()["beta.pins"] == before["beta.pins"]
    assert sorted(blessed.statuses(code=1).values()) == ["drift"] * 4 + ["match"] * 4
    blessed.bless()
    blessed.check(code=0)
    assert ".writing" not in blessed.goldens()
