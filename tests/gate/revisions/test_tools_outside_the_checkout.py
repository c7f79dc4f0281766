"""A tool outside git is today's at every revision, so only a recorded one can give inherited drift."""

import json
import shutil
import sys
from pathlib import Path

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


AT_IMPORT = FAMILY.format("import emit\nWORD = subprocess.check_output({!r})", "WORD")


@pytest.mark.usefixtures("real_launchers")
@pytest.mark.parametrize("way", ["binary", "script of a binary", "import", "import, spawned"])
def test_a_program_that_python_does_not_start_in_an_emitter_counts(empty, tmp_path, way):
    """`nice` is a compiled binary that starts its argument."""
    emit = str(tmp_path / "emit")
    program(empty, emit, "one")
    argv = {"binary": ["nice", emit], "script of a binary": ["nice", "sh", emit]}.get(way, [emit])
    if way.startswith("import"):
        empty.write("golden.toml", 'start_method = "spawn"' if "spawned" in way else "")
        empty.write("emit.py", "__version__ = '1.0'")  # A package must not hide the program of its name.
        empty.write(file := "families/k.py", AT_IMPORT.format([*argv, "-O1"]))
    else:
        empty.write(file := "golden.toml", COMMAND.format(json.dumps([*argv, "-O1"])))
    empty.bless()
    empty.commit()
    empty.edit(file, "-O1", "-O2")
    empty.commit()
    empty.check(*ALLOW, code=0)
    empty.edit(emit, "echo", '[ "$1" = -O2 ] && echo miscompiled\necho')
    assert "comes from emit" in empty.report(*ALLOW, code=1)["base_trouble"]


@pytest.mark.usefixtures("real_launchers")
def test_a_shared_library_counts(empty, tmp_path):
    def build(body):
        source = empty.write(tmp_path / "word.c", f"int word(int level) {{ return {body}; }}")
        empty.run("cc", "-shared", "-o", tmp_path / "libword.so", source, code=0)

    build("level")
    library = f"import ctypes\nLIBRARY = ctypes.CDLL('{tmp_path}/libword.so')"
    empty.write("families/k.py", FAMILY.format(library, "str(LIBRARY.word(1))"))
    empty.write("golden.toml", "")
    empty.bless()
    empty.commit()
    empty.edit("families/k.py", "word(1)", "word(2)")
    empty.commit()
    empty.check(*ALLOW, code=0)
    build("level * level")
    assert "comes from libword.so" in empty.report(*ALLOW, code=1)["base_trouble"]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_program_that_a_binary_of_setup_starts_counts(empty, tmp_path, is_named):
    """`xargs` is a compiled binary that takes the program from a file."""
    program(empty, tmp_path / "generate", "one")
    empty.write("tools", str(tmp_path / "generate"))
    empty.write("build.sh", f"xargs -a tools nice # {tmp_path / 'generate' if is_named else ''}")
    empty.write("golden.toml", 'setup = ["sh", "build.sh"]')
    empty.write("families/k.py", FAMILY.format("", "'one'"))
    empty.bless()
    empty.commit()
    empty.edit("families/k.py", "one", "two")
    empty.commit()
    report = empty.report(*ALLOW, code=0 if is_named else 1)
    assert is_named or "`setup` uses generate" in report["base_trouble"]


def test_without_strace_no_process_gives_inherited_drift(empty, tmp_path):
    program(empty, "emit", "one")
    empty.write("golden.toml", COMMAND.format('["./emit"]'))
    empty.bless()
    empty.commit()
    program(empty, "emit", "two")
    empty.commit()
    empty.check(*ALLOW, code=0)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    path = f"{Path(sys.executable).parent}:{tmp_path / 'bin'}"
    assert "strace is not installed" in empty.check(*ALLOW, code=1, env={"PATH": path}).out
