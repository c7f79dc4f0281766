"""Each test edits a compiler. If today's leaked into the old revision, `golden diff` would see nothing."""

import json
import signal
import sys
import time
from hashlib import sha256

import pytest

pytestmark = pytest.mark.usefixtures("real_launchers")

FAMILY = """
from harness import family
import mine

@family(kind="text")
def one(case):
    return mine.WORD
"""
COMMAND = '[[command]]\nname = "two"\nkind = "text"\nrun = {}\n'
FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "mine" else None
sys.meta_path.append(Finder)
"""


def assert_sees_the_edit(project, file, env=None):
    project.edit(file, "before", "after")
    report = project.run("golden", "diff", "HEAD", "--json", "-", code=1, env=env).json
    assert {case["status"] for case in report["cases"]} == {"drift"}
    assert {case["pin"]["raw"] for case in report["cases"]} == {sha256(b"before").hexdigest()}


@pytest.fixture
def packages(empty):
    """The site-packages of a virtual environment inside a project whose compiler is in `src`."""
    empty.run(sys.executable, "-m", "venv", "--without-pip", ".venv", code=0)
    empty.write(".gitignore", ".venv\n__pycache__\n")
    empty.write("src/mine/__init__.py", "from mine.words import WORD")
    empty.write("src/mine/words.py", "WORD = 'before'")
    empty.write("families/one.py", FAMILY)
    command = COMMAND.format('["{python}", "-c", "import mine; print(end=mine.WORD)"]')
    empty.write("golden.toml", f'python = ".venv/bin/python"\n{command}')
    empty.commit()
    return next(empty.root.glob(".venv/lib/*/site-packages"))


@pytest.mark.parametrize("way", ["path", "finder", "links"])
def test_an_editable_install(empty, packages, way):
    source = empty.root / "src/mine"
    if way == "path":
        (packages / "mine.pth").write_text(str(source.parent))
    elif way == "finder":
        (packages / "finder.py").write_text(FINDER.format(str(source / "__init__.py")))
        (packages / "mine.pth").write_text("import finder")
    else:
        (packages / "mine").symlink_to(source)
    assert_sees_the_edit(empty, "src/mine/words.py")


def test_a_copy_installed_from_the_checkout_is_refused(empty, packages):
    empty.write(packages / "mine.py", "WORD = 'after'")
    empty.write(packages / "mine-1.dist-info/RECORD", "mine.py,,\n")
    empty.write(packages / "mine-1.dist-info/direct_url.json", json.dumps({"url": empty.root.as_uri()}))
    assert "today's sources" in empty.run("golden", "diff", "HEAD", code=2).err


@pytest.mark.parametrize("way", ["PATH", "env", "pass_env", "argv", "link"])
def test_a_path_into_the_checkout(empty, way):
    tool = empty.write("bin/tool", "#!/bin/sh\nprintf before\n")
    tool.chmod(0o755)
    (empty.root / "link").symlink_to(tool)
    top, run, env = {
        "PATH": ("", ["tool"], {"PATH": f"{tool.parent}:{empty.env['PATH']}"}),
        "env": (f'env = {{ TOOL = "{tool}" }}\n', ["sh", "-c", "$TOOL"], {}),
        "pass_env": ('pass_env = ["TOOL"]\n', ["sh", "-c", "$TOOL"], {"TOOL": str(tool)}),
        "argv": ("", [str(tool)], {}),
        "link": ("", ["./link"], {}),
    }[way]
    empty.write("golden.toml", top + COMMAND.format(json.dumps(run)))
    empty.commit()
    assert_sees_the_edit(empty, "bin/tool", env)


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_project_in_a_subfolder_beside_its_compiler(empty, is_absolute):
    inner = empty.at(empty.root / "golden tests é")
    folder = empty.write("compiler/mine.py", "WORD = 'before'").parent
    inner.write("golden.toml", f'pythonpath = ["{folder if is_absolute else "../compiler"}"]')
    inner.write("families/one.py", FAMILY)
    empty.commit()
    assert_sees_the_edit(inner, "../compiler/mine.py")


def test_a_submodule(empty, tmp_path):
    library = empty.at(tmp_path / "library")
    library.write("mine.py", "WORD = 'before'")
    library.commit()
    empty.write("golden.toml", 'pythonpath = ["library"]')
    empty.write("families/one.py", FAMILY)
    empty.commit()
    empty.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "library")
    empty.commit()
    assert_sees_the_edit(empty, "library/mine.py")


def test_todays_build_never_stands_in_and_setup_makes_the_revisions_own(empty):
    empty.write(".gitignore", "build")
    empty.write("mine.in", "WORD = 'before'")
    empty.write("golden.toml", 'pythonpath = ["build"]')
    empty.write("families/one.py", FAMILY)
    empty.commit()
    empty.write("build/mine.py", "WORD = 'before'")
    assert "No module named 'mine'" in empty.run("golden", "diff", "HEAD", code=2).err
    build = "git describe --always && mkdir build && cp mine.in build/mine.py"
    empty.write("golden.toml", f'pythonpath = ["build"]\nsetup = ["sh", "-c", "{build}"]')
    assert_sees_the_edit(empty, "build/mine.py")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_the_users_repository_as_it_was(blessed, tmp_path, number):
    started, scratch = tmp_path / "started", tmp_path / "scratch"
    scratch.mkdir()
    blessed.edit("golden.toml", "archs", f'setup = ["sh", "-c", "touch {started}; sleep 100"]\narchs')
    blessed.git("add", "golden.toml")

    def files():
        return {path: path.read_bytes() for path in blessed.root.rglob("*") if path.is_file()}

    before = files()
    options = {"env": {"TMPDIR": str(scratch)}, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with blessed.start("golden", "diff", "HEAD", **options) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.02)
        assert files() == before
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert files() == before and not list(scratch.iterdir())
