"""`rebless` touches only what was selected."""


def drift_both(project):
    project.edit("compiler.py", "add nsw", "add")


def test_one_arch(blessed):
    drift_both(blessed)
    before = blessed.goldens()
    blessed.bless("alpha/gfx942/*")
    after = blessed.goldens()
    assert after["beta.pins"] == before["beta.pins"]
    changed = set(before["alpha.pins"].splitlines()) - set(after["alpha.pins"].splitlines())
    assert [line.split(b"/")[1] for line in changed] == [b"gfx942"] * 2
    assert sorted(blessed.statuses(code=1).values()) == ["drift"] * 6 + ["match"] * 2


def test_a_family_that_crashes_keeps_its_pins(blessed):
    drift_both(blessed)
    blessed.edit("families/beta.py", "return compiler", "__import__('os').abort(); return compiler")
    before = blessed.goldens()
    blessed.bless(code=1)
    assert blessed.goldens()["beta.pins"] == before["beta.pins"]
    blessed.check("alpha", code=0)


def test_what_writes_nothing(blessed):
    drift_both(blessed)
    before = blessed.goldens()
    blessed.check(code=1)
    assert "needs a reason" in blessed.run("rebless", "--yes", "--reason", " ", code=2).err
    assert "--yes" in blessed.run("rebless", "--reason", "Why", code=2).err
    assert "Would bless 8 cases" in blessed.run("rebless", "--dry-run", code=0).out
    assert "beta/gfx1151" in blessed.bless("--expect", "alpha", code=1).out
    assert "no cause" in blessed.bless("--cause", "abcdef", code=2).err
    assert blessed.goldens() == before
    blessed.bless("--expect", "alpha", "--expect", "beta/*")
    blessed.check(code=0)


def test_asking_cause_by_cause(blessed, on_terminal):
    blessed.edit("families/alpha.py", '["n"])', '["n"]).replace("nsw ", "")')
    blessed.edit("families/beta.py", '["n"])', '["n"]).replace("align 4", "align 8")')
    answers = [("cause 1 of 2", "s"), ("cause 1 of 2", "y"), ("cause 2 of 2", "n")]
    code, screen = on_terminal(blessed, "rebless", "--reason", "One of two", answers=answers)
    assert code == 0 and "Blessed 4 cases" in screen
    (cause,) = blessed.report(code=1)["causes"]
    blessed.run("rebless", "--cause", cause["id"], "--reason", "The other", code=0)
    blessed.check(code=0)
