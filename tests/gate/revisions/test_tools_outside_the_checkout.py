"""A tool outside git is today's at every revision, so only a recorded one can give inherited drift."""

import json

import pytest

ALLOW = ("--base", "main", "--allow-inherited", "--evidence", "none")
COMMAND = '[[command]]\nname = "k"\nkind = "text"\nrun = {}\n'
FAMILY = (
    "import subprocess, sys\nfrom harness import family\n{}\n@family(kind='text')\ndef k(case): return {}\n"
)


def program(project, path, word):
    project.write(path, f'#!/bin/sh\necho {word} "$@"\n').chmod(0o755)


def switches(outside):
    """Ways for the trunk to start using what is installed: a file, and its text before and after."""
    emit = str(outside / "emit")
    calls = FAMILY.format("", "subprocess.check_output({!r})")
    return {
        "command": ("golden.toml", COMMAND.format('["./emit"]'), COMMAND.format(json.dumps([emit]))),
        "shell": (
            "golden.toml",
            COMMAND.format('["./emit"]'),
            COMMAND.format(json.dumps(["sh", "-c", emit])),
        ),
        "script": ("emit", "#!/bin/sh\necho one\n", f"#!/bin/sh\nexec {emit}\n"),
        "subprocess": ("families/k.py", calls.format("./emit"), calls.format(emit)),
        "package": (
            "families/k.py",
            FAMILY.format("import lib", "lib.WORD"),
            FAMILY.format(f"sys.path.insert(0, {str(outside)!r}); import lib", "lib.WORD"),
        ),
    }


@pytest.mark.parametrize("way", ["command", "shell", "script", "subprocess", "package"])
def test_a_branch_cannot_pass_its_own_change_to_an_installed_tool(empty, tmp_path, way):
    file, before, after = switches(tmp_path)[way]
    empty.write("golden.toml", "" if file.endswith(".py") else COMMAND.format('["./emit"]'))
    for folder, word in ((empty.root, "one"), (tmp_path, "miscompiled")):
        program(empty, folder / "emit", word)
        empty.write(folder / "lib.py", f"__version__ = '1.0'\nWORD = {word!r}")
    empty.write(file, before)
    empty.bless()
    empty.commit()
    empty.write(file, after)
    empty.commit("Use what is installed")
    assert "outside the checkout" in empty.report(*ALLOW, code=1)["base_trouble"]


def test_the_trunks_drift_through_a_recorded_program_is_inherited(empty, tmp_path):
    program(empty, tmp_path / "emit", "one")
    empty.write("golden.toml", COMMAND.format(json.dumps([str(tmp_path / "emit"), "-O1"])))
    empty.bless()
    empty.commit()
    empty.edit("golden.toml", "-O1", "-O2")
    empty.commit()
    empty.check(*ALLOW, code=0)
    # This changes nothing under -O1, so the commit of the pin still reproduces it.
    empty.edit(tmp_path / "emit", "echo", '[ "$1" = -O2 ] && echo miscompiled\necho')
    empty.check(*ALLOW, code=1)
