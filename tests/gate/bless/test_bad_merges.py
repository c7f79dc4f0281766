"""A bad merge never hides a pin."""


def test_a_repeated_case(blessed):
    path = blessed.root / "goldens/alpha.pins"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines, lines[-1]]))
    err = blessed.check("beta", code=2).err
    assert f"goldens/alpha.pins:{len(lines) + 1}" in err and "rebless --conflicted" in err
    blessed.run("rebless", "--conflicted", code=0)
    assert path.read_text() == "".join(lines)


def test_two_branches_that_both_blessed(blessed):
    blessed.git("branch", "other")
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.bless()
    blessed.commit()
    blessed.git("switch", "-q", "other")
    blessed.edit("compiler.py", "nounwind", "cold")
    blessed.bless()
    blessed.commit()
    blessed.run("git", "merge", "main", code=1)
    assert "conflict markers" in blessed.check(code=2).err
    blessed.bless(code=2)
    assert "neither side" in blessed.run("rebless", "--conflicted", code=1).out
    assert set(blessed.statuses(code=1).values()) == {"drift"}
    blessed.bless("--conflicted")
    blessed.check(code=0)
