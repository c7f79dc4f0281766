"""The manual's first commands, a build's files, and the pytest plugin."""

import re
import sys
from pathlib import Path

import pytest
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
    assert "Build first" in empty.check(code=2).err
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


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_pytest_runs_the_gate_as_one_test_per_family(blessed, options):
    def run(*more, code):
        return blessed.run(sys.executable, "-m", "pytest", "--golden", "-rA", *options, *more, code=code).out

    assert "2 passed" in run(code=0)
    blessed.edit("families/beta.py", 'case.params["n"]', "7")
    out = run(code=1)
    assert "PASSED golden.toml::alpha" in out
    assert "FAILED golden.toml::beta" in out
    assert "+ %sum = add nsw i32 %x, 7" in out
    blessed.write("families/broken.py", "import absent")
    assert "absent" in run(code=1 if options else 2)


def test_without_the_option_pytest_loads_no_gate(blessed):
    blessed.write("test_mine.py", 'import sys\ndef test():\n    assert "harness.gate" not in sys.modules\n')
    assert "1 passed" in blessed.run(sys.executable, "-m", "pytest", code=0).out
