"""What a worker is given, and what it is not."""

import json
import os
import py_compile
import sys
import venv


def emitted(project, case="f/-/-/n=1", env=None):
    return project.run("golden", "show", case, "--emitted", code=0, env=env).out


def test_the_environment_is_fixed_before_any_import(one):
    toml = 'pass_env = ["WANTED"]\nenv = { CACHE = "{tmp}/c" }'
    project = one("return at_import", toml=toml, top="at_import = dict(os.environ)", kind="json")
    found = json.loads(emitted(project, env={"WANTED": "yes", "OTHER": "no", "GOLDEN_TOKEN": "made-up"}))
    assert found["WANTED"] == "yes" and found["CACHE"].startswith("/") and found["CACHE"].endswith("/c")
    assert not {"OTHER", "GOLDEN_TOKEN"} & found.keys()


def test_caches_start_empty_in_each_emission_and_tmp_in_each_case(one):
    top = """
    for name in ("TRITON_CACHE_DIR", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        assert not os.listdir(os.environ[name])
        open(os.environ[name] + "/warm", "w").close()
    """
    body = 'assert not os.listdir(case.tmp); (case.tmp / "x").touch(); return "x"'
    project = one(body, toml='pass_env = ["XDG_CACHE_HOME"]', top=top)
    project.env["XDG_CACHE_HOME"] = str(project.root)
    project.bless("--jobs", "1")
    project.check(code=0)


def test_workers_are_reused(one):
    cases = one("return str(os.getpid())", params="range(6)").report("--jobs", "1", code=1)["cases"]
    assert len({case["raw"] for case in cases}) == 1


def test_a_flavor_has_its_own_interpreter_with_nothing_installed(one):
    toml = """
    flavors = ["own", "ours"]
    [flavor.own]
    python = "bare/bin/python"
    env = { RELEASE = "old" }
    """
    body = "return f\"{bool(util.find_spec('llvmlite'))} {os.environ.get('RELEASE')}\""
    project = one(body, toml=toml, top="from importlib import util")
    assert "interpreter of flavor own" in project.check(code=2).err
    venv.create(project.root / "bare", symlinks=True)
    project.bless()
    assert emitted(project, "f/-/own/n=1") == "False old"
    assert emitted(project, "f/-/ours/n=1") == "True None"


def test_an_edit_that_keeps_the_size_and_the_time(blessed):
    path = blessed.root / "compiler.py"
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = path.stat()
    blessed.edit("compiler.py", "%sum, 3", "%sum, 4")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert set(blessed.statuses(code=1).values()) == {"drift"}


def test_progress_shows_only_on_a_terminal(blessed, on_terminal):
    code, screen = on_terminal(blessed, "check-golden")
    assert code == 0 and "Emitting" in screen and "PASS" in screen
    assert "Emitting" not in blessed.check(code=0).text


def test_a_passing_check_imports_nothing_heavy(blessed):
    imported = blessed.check(code=0, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "harness.pins.verdict" in imported
    assert not [name for name in ("sqlalchemy", "fastapi", "alembic", "llvmlite") if name in imported]


def test_an_old_python_is_told_so(one):
    project = one('return "x"', toml='python = "./old"')
    script = f"""
    #!{sys.executable}
    import runpy, sys
    sys.version_info = (3, 10)
    runpy.run_path(sys.argv[1], run_name="__main__")
    """
    project.write("old", script).chmod(0o755)
    assert "Python 3.11 or later" in project.check(code=2).err


def test_our_modules_hide_none_of_the_users(one):
    project = one("return wire.TEXT", top="import wire")
    project.write("families/wire.py", 'TEXT = "theirs"')
    assert emitted(project) == "theirs"
