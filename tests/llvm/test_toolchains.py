import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.llvm.toolchains import finding
from harness.llvm.toolchains.finding import Toolchain, Unavailable

INSTALL = Path(__file__).parents[2] / "ci" / "install-llvm.sh"


@pytest.fixture(autouse=True)
def _no_shared_folder(monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> None:
    if "toolchain_of" not in request.fixturenames:
        monkeypatch.delenv("GOLDEN_TOOLCHAINS", raising=False)


def find(flavor: str, setting: str | None, root: Path, **more: str) -> Toolchain | Unavailable:
    pythons = {"flavor_python": sys.executable, "harness_python": sys.executable}
    return finding.find(flavor, setting, root, **pythons | more)


def reason(found: Toolchain | Unavailable) -> str:
    assert isinstance(found, Unavailable), found
    return found.reason


def usable(found: Toolchain | Unavailable) -> Toolchain:
    assert isinstance(found, Toolchain), found
    return found


def program(path: Path, version: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho 'LLVM version {version}'\n")
    path.chmod(0o755)


@pytest.mark.parametrize("major", [20, 22, 23])
def test_each_flavor_gets_its_own_llvm(toolchain_of: Callable[[str], Toolchain], major: int) -> None:
    found = toolchain_of(f"llvm{major}")
    assert found.version.startswith(f"{major}.")
    assert found.version in found.description and "/" not in found.description
    assert Path(found.location).exists()
    assert pickle.loads(pickle.dumps(found)) == found


def test_the_embedded_llvm_needs_no_set_up(tmp_path: Path) -> None:
    found = usable(find(f"llvm-{finding.EMBEDDED_MAJOR}", None, tmp_path))
    assert found.description.startswith("llvmlite ")
    assert find("nightly", "embedded", tmp_path) == find("nightly", sys.executable, tmp_path) == found


def test_the_flavors_interpreter_is_asked_next(tmp_path: Path) -> None:
    found = find("llvm22", None, tmp_path, harness_python=str(tmp_path / "none"))
    assert usable(found).location == sys.executable


@pytest.mark.parametrize("flavor", ["nightly", "triton3.6", "-"])
def test_a_name_without_a_version_is_not_guessed_at(tmp_path: Path, flavor: str) -> None:
    assert "flavor" in reason(find(flavor, None, tmp_path))


def test_another_version_never_stands_in(tmp_path: Path) -> None:
    assert "needs LLVM 20, but 'embedded' is llvmlite" in reason(find("llvm20", "embedded", tmp_path))
    program(tmp_path / ".toolchains/llvm99/bin/clang", "98.1.0")
    assert "is clang (LLVM 98.1.0)). Run `golden toolchains --install 99`" in reason(
        find("llvm99", None, tmp_path)
    )


def test_a_bad_setting_does_not_fall_back(tmp_path: Path) -> None:
    program(tmp_path / "mixed/opt", "21.1.0")
    program(tmp_path / "mixed/llc", "22.1.0")
    (tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    (tmp_path / "python").chmod(0o755)
    for setting, words in {
        "missing": "is not",
        ".": "holds neither",
        "mixed": "is LLVM 21.1.0, but",
        "mixed/llc": "not the folder",
        "python": "No module named 'llvmlite'",
    }.items():
        found = reason(find("llvm22", setting, tmp_path))
        assert words in found and "[flavor.llvm22]" in found


def test_where_toolchains_are_looked_for(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def version(**more: str) -> str:
        return usable(find("llvm99", None, tmp_path, **more)).version

    program(tmp_path / "path/clang-99", "99.0.1")
    monkeypatch.setenv("PATH", f"{tmp_path / 'path'}{os.pathsep}{os.environ['PATH']}")
    assert version() == "99.0.1"
    program(tmp_path / ".toolchains/llvm99/bin/clang-99", "99.0.2")
    assert version() == "99.0.2"
    program(tmp_path / "shared/llvm99/clang", "99.0.3")
    assert version(installed="shared") == "99.0.3"
    monkeypatch.setenv("GOLDEN_TOOLCHAINS", str(tmp_path / "shared"))
    assert version() == "99.0.3"


@pytest.mark.parametrize("rebuilt", ["bin/clang", "lib/libLLVM.so.99"])
def test_identity_changes_with_the_binaries(tmp_path: Path, rebuilt: str) -> None:
    program(tmp_path / "bin/clang", "99.1.0")
    program(tmp_path / "lib/libLLVM.so.99", "99.1.0")
    before = usable(find("llvm99", ".", tmp_path))
    assert find("llvm99", ".", tmp_path) == before
    with (tmp_path / rebuilt).open("a") as file:
        file.write("# patched\n")
    assert usable(find("llvm99", ".", tmp_path)).identity != before.identity


def test_the_install_script_needs_micromamba_only_for_what_is_missing(tmp_path: Path) -> None:
    program(tmp_path / "llvms/llvm20/bin/llc", "20.1.8")
    (tmp_path / "grep").write_text(f'#!/bin/sh\nPATH="{os.environ["PATH"]}" exec grep "$@"\n')
    (tmp_path / "grep").chmod(0o755)
    done = subprocess.run(
        [INSTALL, "llvms"], cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert "LLVM 20 is already in" in done.stdout
    assert done.returncode == 2 and "micromamba is not on PATH" in done.stderr
