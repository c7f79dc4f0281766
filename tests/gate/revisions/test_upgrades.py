"""Upgrading a compiler that pip installs. Here it is a tiny wheel in the repository."""

import json
import os
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.emit import environment
from harness.emit.installing.settings import uv_variables
from harness.errors import GoldenError
from harness.project import config

ALLOW = ("--base", "main", "--allow-inherited", "--evidence", "none")
FAMILY = "from harness import family\nimport kc\n@family(kind='text')\ndef k(case): return kc.lower()\n"
REQUIRING = 'requirements = "requirements.txt"\n'


def wheel(project, version, word):
    path = project.root / f"wheels/kc_compiler-{version}-py3-none-any.whl"
    path.parent.mkdir(exist_ok=True)
    info = f"kc_compiler-{version}.dist-info"
    files = {
        "kc.py": f"def lower(): return 'mul {word}'\ndef main(): print(lower())\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: kc-compiler\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\nkc = kc:main\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in {**files, f"{info}/RECORD": "".join(f"{name},,\n" for name in files)}.items():
            archive.writestr(name, text)
    return path


def require(project, version):
    project.write("requirements.txt", f"--no-index\n--find-links wheels\nkc-compiler=={version}\n")


@pytest.fixture
def kc(empty, tmp_path):
    empty.env |= {"UV_CACHE_DIR": str(tmp_path / "uv"), "PIP_CONFIG_FILE": os.devnull}
    wheel(empty, "7.1", "nsw")
    wheel(empty, "7.2", "nuw")
    require(empty, "7.1")
    empty.write("golden.toml", REQUIRING)
    empty.write("families/k.py", FAMILY)
    return empty


def built(project):
    return sorted((project.root / ".golden/environments").iterdir())


def test_a_fresh_clone_of_an_upgrade_has_its_causes_and_its_commit(kc, tmp_path):
    kc.write("golden.toml", REQUIRING + '[[command]]\nname = "program"\nkind = "text"\nrun = ["kc"]\n')
    kc.bless()
    kc.commit()
    kc.check(code=0)
    assert kc.report(code=0)["cache"]["reused"] >= 1
    require(kc, "7.2")
    upgrade = kc.commit("Upgrade kc")
    assert kc.report(code=1)["cache"]["ran"]["k"] == "requirements.txt changed"

    clone = kc.at(tmp_path / "clone")
    clone.env = kc.env
    clone.git("clone", "-q", kc.root, ".")
    out = clone.check(code=1).out
    assert "pinned with kc 7.1, now 7.2" in out and "- mul nsw" in out and "no baseline" not in out
    assert "+ mul nuw" in clone.run("golden", "diff", "HEAD^", "HEAD", code=1).out
    cases = clone.run("golden", "blame", "--json", "-", code=0).json["cases"]
    assert [case["commit"] for case in cases] == [upgrade, upgrade]
    assert len(built(clone)) == 2

    # The trunk's upgrade is inherited, and a branch's is not.
    clone.git("switch", "-qc", "work")
    clone.check(*ALLOW, code=0)
    wheel(clone, "7.2", "miscompiled")
    clone.check("k", *ALLOW, code=1)


def test_diff_does_not_pass_an_upgrade_that_it_cannot_make_and_its_advice_works(kc):
    environment.install(config.load(kc.root))
    (venv,) = built(kc)
    (venv / "golden-built").unlink()
    shutil.move(venv, kc.root / ".venv")
    kc.write(".gitignore", ".venv\n")
    kc.write("golden.toml", 'python = ".venv/bin/python"\n')
    kc.bless()
    kc.commit()
    kc.write("README.md", "Needs kc 7.1")
    kc.commit()
    assert "ran today's kc" in kc.run("golden", "diff", "HEAD^", "HEAD", code=0).out
    require(kc, "7.2")
    kc.commit()
    assert REQUIRING.strip() in kc.run("golden", "diff", "HEAD^", "HEAD", code=2).err
    blamed = kc.run("golden", "blame", "--since", "HEAD^", code=0).out
    assert "the comparison is incomplete: requirements.txt differs" in blamed
    kc.write("golden.toml", REQUIRING)
    assert "+ mul nuw" in kc.run("golden", "diff", "HEAD^", "HEAD", code=1).out
    kc.check(*ALLOW, code=1)  # It is this edit of golden.toml that changes the output.


def test_two_runs_build_once_and_a_killed_build_is_made_again(kc):
    file = kc.root / "requirements.txt"
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")  # As Windows saves it.
    folder = config.load(kc.root).flavors["-"].requirements.folder
    kc.write(folder / "bin/python", "Half of an environment")
    runs = [kc.fork("check-golden", "--json", "-", "--no-cache") for _ in range(2)]
    for run in runs:
        assert [case["status"] for case in json.loads(run.communicate()[0])["cases"]] == ["new"]
    assert built(kc) == [folder]


def test_an_environment_follows_all_that_the_file_names(kc):
    def folder():
        return config.load(kc.root).flavors["-"].requirements.folder

    kc.write("requirements.txt", "-r more/base.txt\n")
    kc.write("more/base.txt", "kc-compiler @ wheels/kc_compiler-7.1-py3-none-any.whl\n")
    first = folder()
    (kc.root / "requirements.txt").write_bytes(b"\xef\xbb\xbf# Compilers\r\n-r more/base.txt  # All\r\n\r\n")
    assert folder() == first
    wheel(kc, "7.1", "other")
    second = folder()
    kc.write("uv.toml", 'override-dependencies = ["kc-compiler==7.2"]')
    third = folder()
    kc.edit("more/base.txt", "7.1", "7.2")
    assert len({first, second, third, folder()}) == 4


def test_a_flavor_has_its_own_requirements(kc):
    kc.write("next.txt", "kc-compiler==7.2")
    kc.write("golden.toml", f'{REQUIRING}flavors = ["a", "b", "c"]\n[flavor.c]\nrequirements = "next.txt"')
    a, b, c = (flavor.python for flavor in config.load(kc.root).flavors.values())
    assert a == b != c


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"-r gone.txt", "needs gone.txt"),
        (b"-e .", "`pythonpath`"),
        (b"kc [amd] @ src", "installs the folder src"),
        (b"file:src", "installs the folder src"),
        (b"kc.tgz", "needs kc.tgz"),
        ("kc".encode("utf-16"), "Save it as UTF-8"),
        (b"--no-index\nkc-compiler==9", "kc-compiler"),
    ],
)
def test_what_cannot_be_built_is_named(kc, text, message, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", kc.env["UV_CACHE_DIR"])
    (kc.root / "requirements.txt").write_bytes(text)
    with pytest.raises(GoldenError, match=message):
        environment.install(config.load(kc.root))
    assert not list(kc.root.glob(".golden/environments/*/golden-built"))


def test_uv_gets_pips_settings_and_no_secret(tmp_path, monkeypatch):
    file = tmp_path / "pip.conf"
    file.write_text(f"[global]\nindex-url = {tmp_path.as_uri()}\n[install]\nextra_index_url = file:///gone\n")
    own = {"PIP_CONFIG_FILE": str(file), "PIP_FIND_LINKS": f"{tmp_path} /gone", "GOLDEN_TOKEN": "secret"}
    monkeypatch.setattr(os, "environ", own)
    found = uv_variables(())
    assert (found["UV_INDEX_URL"], found["UV_FIND_LINKS"]) == (tmp_path.as_uri(), str(tmp_path))
    assert "UV_EXTRA_INDEX_URL" not in found and "secret" not in found.values()
    own["UV_INDEX_URL"] = "mine"
    assert uv_variables(())["UV_INDEX_URL"] == "mine"


def test_another_version_of_a_program_is_told_and_never_compared_with_itself(empty, tmp_path):
    def install(version, word):
        script = f'#!/bin/sh\n[ "$1" = -V ] && echo kc {version} || echo {word}\n'
        empty.write(tmp_path / "kc", script).chmod(0o755)

    program = str(tmp_path / "kc")
    command = f'name = "k"\nkind = "text"\nrun = ["{program}"]\nversion = ["{program}", "-V"]'
    empty.write("golden.toml", f"[[command]]\n{command}")
    install("7.1", "one")
    empty.bless()
    empty.commit()
    assert empty.report(code=0)["caveats"] == []
    install("7.2", "one")
    for _ in ("emitted", "cached"):
        assert empty.report(code=0)["caveats"] == ["pinned with kc 7.1, now 7.2"]
    install("7.3", "two")
    assert empty.report(code=1)["caveats"] == ["pinned with kc 7.1, now 7.3"]
    empty.bless()
    empty.commit()
    assert empty.report(code=0)["caveats"] == []
    assert "kc 7.1, now 7.3" in empty.run("golden", "diff", "HEAD^", "HEAD", code=2).err


def test_another_llvm_is_told(project):
    project.write("golden.toml", 'archs = ["gfx942"]\nflavors = ["llvm22"]\n')
    project.bless("alpha", "--evidence", "none")
    (record,) = project.root.glob("goldens/blessings/*.json")
    assert not any("pinned" in each for each in project.report("alpha", code=0)["caveats"])
    project.edit(record, "(LLVM 22.", "(LLVM 20.")
    assert "pinned with LLVM 20." in project.check("alpha", code=0).out


def test_an_error_shows_only_the_host_of_a_url(kc, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", kc.env["UV_CACHE_DIR"])
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as index:  # It refuses every request.
        threading.Thread(target=index.serve_forever, daemon=True).start()
        host = f"http://127.0.0.1:{index.server_port}"
        kc.write("requirements.txt", f"kc @ {host}/t0ken/kc-1-py3-none-any.whl?key=t0ken")
        with pytest.raises(GoldenError, match=host) as raised:
            environment.install(config.load(kc.root))
        index.shutdown()
    assert "t0ken" not in str(raised.value)


def test_an_upgrade_behind_a_files_command_is_named(kc):
    kc.write("families/k.py", "")
    kc.write("dump.py", "import kc, sys\nopen(sys.argv[1] + '/k.txt', 'w').write(kc.lower())")
    block = 'name = "k"\nkind = "text"\nrun = ["{python}", "dump.py", "{tmp}"]\nglob = "{tmp}/*.txt"'
    kc.write("golden.toml", f"{REQUIRING}[[files]]\n{block}")
    kc.bless()
    require(kc, "7.2")
    assert "pinned with kc 7.1, now 7.2" in kc.check(code=1).out
