"""The manual's first commands, and a build's files."""

import re
from pathlib import Path

import typer.main

from harness import cli

ROOT = Path(__file__).parents[2]
MODULE = "define i32 @f() {\n  ret i32 1\n}\n"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_loop_does_what_it_says(empty):
    (script,) = [block for block in blocks("README.md", "sh") if "golden init" in block]
    lines = [f"{line.partition('#')[0]}; echo status $?" for line in script.splitlines()]
    out = empty.run("sh", "-c", "\n".join(lines), code=0).out
    assert re.findall(r"status (\d+)", out) == [str(int("# fails" in line)) for line in script.splitlines()]
    (shown,) = re.findall(r"```\n(FAIL.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert shown.partition("\n")[2] in out


def test_the_first_family_of_the_manual_works(empty):
    for language in ("toml", "python"):
        block = blocks("docs/families.md", language)[0]
        empty.write(block.partition("\n")[0].removeprefix("# "), block)
    assert "PASS" in empty.run("sh", "-ec", blocks("docs/families.md", "sh")[0], code=0).out


def test_init_overwrites_nothing(project):
    assert "exists" in project.run("golden", "init", code=2).err
    assert not (project.root / "families/scale.py").exists()


def test_every_command_has_an_example_and_is_in_the_manual():
    def commands(command, name):
        children = getattr(command, "commands", {})
        return [each for key, child in children.items() for each in commands(child, f"{name} {key}")] or [
            (name, command)
        ]

    manual = (ROOT / "docs/commands.md").read_text()
    for name, command in commands(typer.main.get_command(cli.golden_app()), "golden"):
        assert f"Example: {name}" in command.help
        assert " ".join(name.split()[:2]) in manual


def test_the_files_of_a_build_are_a_family(empty):
    empty.write("golden.toml", '[[files]]\nname = "built"\nglob = "build/**/*.ll"\n')
    assert "Build first" in empty.check(code=1).out
    for name in ("a.ll", "deep é/b.ll"):
        empty.write(f"build/{name}", MODULE)
    empty.bless()
    empty.check(code=0)
    empty.edit("build/a.ll", "i32 1", "i32 2")
    (empty.root / "build/deep é/b.ll").rename(empty.root / "build/c.ll")
    assert empty.statuses(code=1) == {
        "built/-/-/file=a.ll": "drift",
        "built/-/-/file=c.ll": "new",
        "built/-/-/file=deep%20%C3%A9%2Fb.ll": "removed",
    }
