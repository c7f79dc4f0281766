"""Tests build a throwaway project and run the real commands in it."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from harness.session import cores

from .forking import dispatcher
from .forking.client import BIN, COMMANDS, Fork, is_benchmark, read_at_start
from .small_projects import on_terminal, one, pair  # noqa: F401
from .toolchains import compile_cache, compiler, toolchain_of  # noqa: F401
from .tracebacks import is_a_crash
from .upgrading import recanonicalized, released  # noqa: F401

ROOT = Path(__file__).parent.parent
# The cache keeps nothing that rests on a file edited in the last 20 ms. No real command starts so soon.
START_UP = 0.025
IN_MEMORY = "/dev/shm"  # Projects are many small files, and a blessing waits for the disk.

# A compiler in miniature. Tests change its output with `project.edit`.
COMPILER = '''
def lower(name, arch, n):
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @{name}(ptr addrspace(1) %out, i32 %x) #0 {{
  %sum = add nsw i32 %x, {n}
  %product = mul i32 %sum, 3
  store i32 %product, ptr addrspace(1) %out, align 4
  ret void
}}
attributes #0 = {{ nounwind "target-cpu"="{arch}" }}
"""
'''

FAMILY = """
from harness import Refused, family
import compiler

@family(params={{"n": [1, 2]}})
def {name}(case):
    return compiler.lower("{name}", case.arch, case.params["n"])
"""


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, which the commands would inherit.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if "TMPDIR" not in os.environ and can_hold_projects(IN_MEMORY):
        os.environ["TMPDIR"] = tempfile.tempdir = IN_MEMORY


def can_hold_projects(folder):
    """A container's is often small, and lets no program run."""
    if not os.access(folder, os.W_OK):
        return False
    return shutil.disk_usage(folder).free > 2 << 30 and not os.statvfs(folder).f_flag & os.ST_NOEXEC


def pytest_unconfigure():
    dispatcher.STARTED.close()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return cores() + 1  # Tests also wait, for timeouts, servers and the disk.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI installs everything, so nothing may skip: {report.longrepr}"
    return report


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    real_launchers = False  # Whether a forked command starts its launchers and LLVM servers as usual.

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        # CI's own variables would change what the commands do.
        own = ("CI", "GITHUB_", "GIT_", "GOLDEN_", "FORCE_COLOR", "PYTEST_", "PYTHONDONTWRITE", "PYTHONUNBUF")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(own)} | {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "PYTEST_ADDOPTS": "-p no:anyio -p no:hypothesispytest -p no:schemathesis",  # Slow to import.
            "GIT_CONFIG_GLOBAL": str(ROOT / "tests/gitconfig"),
            "GIT_AUTHOR_NAME": "Author",
            "GIT_AUTHOR_EMAIL": "author@example.com",
            "GIT_COMMITTER_NAME": "Author",
            "GIT_COMMITTER_EMAIL": "author@example.com",
            "GOLDEN_TOOLCHAINS": os.environ.get("GOLDEN_TOOLCHAINS", str(ROOT / ".toolchains")),
        }
        self._usual = read_at_start(self.env)

    def at(self, root):
        """Another project, such as a clone."""
        return Project(root)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text(), f"{name} does not hold {old!r}"
        path.write_text(path.read_text().replace(old, new))

    def start(self, *argv, env=None, popen=subprocess.Popen, **options):
        """Starts the real executable, as tests of start-up, terminals and signals need."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return popen(argv, cwd=self.root, env=self.env | (env or {}), text=True, **(pipes | options))

    def fork(self, name, *arguments, env=None, **options):
        """Like `start`, but forks a command of ours from a preloaded process."""
        is_ours = str(BIN / name) in COMMANDS or is_benchmark([name, *arguments])
        if not is_ours or read_at_start(self.env | (env or {})) != self._usual:
            return self.start(name, *arguments, env=env, start_new_session=True, **options)
        Fork.address = dispatcher.address()
        time.sleep(START_UP)
        options |= {"forks_too": not self.real_launchers, "start_new_session": True}
        return self.start(BIN / name, *arguments, env=env, popen=Fork, **options)

    def run(self, *argv, code=None, env=None, timeout=300, real=False):
        """With `code`, asserts the exit status. No command may end in a traceback of ours."""
        with (self.start if real else self.fork)(*argv, env=env) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            finally:
                process.kill()
        done = Done(process.returncode, out, err)
        assert not is_a_crash(out, err, is_ours=str(BIN / argv[0]) in COMMANDS), done.text
        assert code is None or done.code == code, f"{argv} exited {done.code}:\n{done.text}"
        return done

    def check(self, *arguments, code=None, env=None):
        return self.run("check-golden", *arguments, code=code, env=env)

    def report(self, *arguments, code=None):
        return self.check(*arguments, "--json", "-", code=code).json

    def statuses(self, *arguments, code=None):
        report = self.report("--evidence", "none", *arguments, code=code)
        return {case["id"]: case["status"] for case in report["cases"]}

    def bless(self, *arguments, reason="Intended", code=0):
        return self.run("rebless", "--yes", "--reason", reason, *arguments, code=code)

    def git(self, *arguments):
        return self.run("git", *arguments, code=0).out.strip()

    def commit(self, message="Work"):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main", "--template=")  # Sample hooks would be most of a copy.
            for folder in ("hooks", "info"):
                (self.root / ".git" / folder).mkdir()
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def goldens(self, pattern="**/*"):
        """The bytes of each file in goldens/."""
        folder = self.root / "goldens"
        return {str(p.relative_to(folder)): p.read_bytes() for p in folder.glob(pattern) if p.is_file()}


@pytest.fixture
def real_launchers(monkeypatch):
    """For tests of how launchers and workers start, and of what they see."""
    monkeypatch.setattr(Project, "real_launchers", True)


@pytest.fixture
def empty(tmp_path):
    """A folder with nothing in it."""
    return Project(tmp_path / "project")


def with_families(empty):
    empty.write("golden.toml", 'archs = ["gfx942", "gfx1151"]\nflavors = ["plain"]\n')
    empty.write("compiler.py", COMPILER)
    for name in ("alpha", "beta"):
        empty.write(f"families/{name}.py", FAMILY.format(name=name))
    return empty


@pytest.fixture
def project(empty):
    """The families `alpha` and `beta`, on two archs and a flavor with no LLVM: 8 cases, not yet blessed."""
    return with_families(empty)


@pytest.fixture(scope="session")
def blessed_once(tmp_path_factory):
    """Blessed once in each worker, since copying it is quicker than blessing."""
    project = with_families(Project(tmp_path_factory.mktemp("blessed")))
    project.bless(reason="First pins")
    project.commit("Start")
    return project.root


@pytest.fixture
def blessed(project, blessed_once):
    """`project`, blessed and committed."""
    shutil.copytree(blessed_once, project.root, dirs_exist_ok=True)
    project.git("update-index", "--refresh")
    return project


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return until


@pytest.fixture
def is_running():
    def is_running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return is_running
