import shlex
import shutil
from pathlib import Path

import pytest

import harness
from harness.cli.demo import incidents, scratch

NAMES = ["ballot", "barrier", "ecc", "launch-cost", "modes", "new-arch", "nsw", "race"]


def folder_of(done):
    (line,) = (line for line in done.out.splitlines() if line.startswith("  cd "))
    return Path(shlex.split(line)[1])


def test_list_names_each_incident_and_makes_nothing(empty):
    done = empty.run("golden", "demo", "--list", code=0, env={"TMPDIR": str(empty.root)})
    assert [line.split()[0] for line in done.out.splitlines()] == NAMES
    assert not list(empty.root.iterdir())


def test_it_leaves_a_repository_to_go_on_in(empty):
    done = empty.run(
        "golden", "demo", "ballot", "--evidence", "none", code=0, env={"TMPDIR": str(empty.root)}
    )
    assert "+ %all = icmp eq i64 %ballot, -1" in done.out

    demo = empty.at(folder_of(done))
    assert demo.root.parent == empty.root.resolve()
    assert demo.git("status", "--porcelain") == "M families/_lib/votes.py"
    (show,) = (line.partition(":")[2] for line in done.out.splitlines() if line.startswith("Look closer:"))
    assert "4294967295" in demo.run(*show.split(), "--evidence", "none", code=0).out
    demo.git("restore", ".")
    demo.check("wave_vote", code=0)


def test_it_needs_no_git_identity_and_survives_odd_settings(empty):
    hook = empty.write("hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    settings = f"""
        [user]
        useConfigOnly = true
        [commit]
        gpgSign = true
        [core]
        autocrlf = true
        safecrlf = true
        hooksPath = {hook.parent}
        excludesFile = {empty.write("ignore", "*.json")}
        attributesFile = {empty.write("attributes", "*.py -diff working-tree-encoding=UTF-16")}
        [init]
        templateDir = {empty.root}
        [apply]
        whitespace = error
        [diff]
        external = false
        [color]
        diff = always
    """
    empty.env = {name: value for name, value in empty.env.items() if not name.startswith("GIT_")}
    empty.env["GIT_CONFIG_GLOBAL"] = str(empty.write("gitconfig", settings))
    done = empty.run("golden", "demo", "ecc", "--folder", "my démo/here", "--evidence", "none", code=0)
    assert folder_of(done) == empty.root.resolve() / "my démo/here"
    assert '+    "gfx1250": Arch(' in done.out
    assert '- attribute "target-features"="+sramecc"' in done.out  # Recovered from the first commit.
    assert empty.at(folder_of(done)).git("ls-files", "goldens/*.json")


def test_it_runs_from_a_read_only_package_that_carries_the_suite(empty):
    package = empty.root / "site/harness"
    shutil.copytree(Path(harness.__file__).parent, package)
    for name in ("families", "goldens", "migrations"):
        shutil.copytree(scratch.SUITE / name, package / "shipped-files" / name)
    for path in (*package.glob("shipped-files/families/*.py"), *package.glob("shipped-files/goldens/*.pins")):
        if path.stem != "gemm_ranking":  # One family is enough, and quicker.
            path.unlink()
    (package / "shipped-files/golden.toml").write_text(
        (scratch.SUITE / "golden.toml").read_text() + "# Mine\n"
    )
    for path in (package / "shipped-files").rglob("*"):
        if path.is_file():
            path.chmod(0o444)
    argv = "golden", "demo", "launch-cost", "--folder", "demo"
    done = empty.run(*argv, code=0, env={"PYTHONPATH": str(package.parent)})
    assert "gemm_ranking/" in done.out
    copy = empty.root / "demo/golden.toml"
    assert copy.read_text().endswith("# Mine\n")
    assert copy.stat().st_mode & 0o200


@pytest.mark.parametrize("crlf", ["suite", "patch", "both"])
def test_a_checkout_with_crlf_gives_the_same_edit(tmp_path, monkeypatch, crlf):
    incident = incidents.named("new-arch")
    suite = scratch.prepare(incidents.named("nsw"), tmp_path / "suite")
    patch = Path(shutil.copy(incident.patch, tmp_path))
    expected = scratch.edit(scratch.prepare(incident, tmp_path / "plain"))
    sources = [suite / "golden.toml", *suite.rglob("*.py")]
    for path in {"suite": sources, "patch": [patch], "both": [*sources, patch]}[crlf]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setattr(scratch, "SUITE", suite)
    assert (
        scratch.edit(scratch.prepare(incidents.Incident("x", "", "", patch), tmp_path / "crlf")) == expected
    )


@pytest.mark.parametrize("folder", ["taken", "taken/notes.txt"])
def test_a_place_that_is_taken_is_refused_and_untouched(empty, folder):
    notes = empty.write("taken/notes.txt", "Mine")
    assert "not an empty folder" in empty.run("golden", "demo", "--folder", folder, code=2).err
    assert list(notes.parent.iterdir()) == [notes]
    assert notes.read_text() == "Mine"


def test_a_misspelt_incident_points_to_the_right_one(empty):
    assert "Did you mean 'ballot'?" in empty.run("golden", "demo", "balot", "--folder", "x", code=2).err
    assert not list(empty.root.iterdir())
