"""A `[[files]]` family passes only if its build is there and up to date."""

import os
import shutil
import time

import pytest

A, B = (f"built/-/-/file={name}.json" for name in "ab")


@pytest.fixture
def built(one):
    toml = '[[files]]\nname = "built"\nglob = "build/*.json"\ninputs = ["src", "build/*.json"]'
    project = one('return "x"', toml=toml)
    for second, name in enumerate(["src/a.c", "src/a.h", "src/b.c", "build/a.json", "build/b.json"]):
        os.utime(project.write(name, "[1]"), (second + 1000, second + 1000))
    project.bless()
    return project


def errors(project):
    return {
        case["id"]: case["error"] for case in project.report("--evidence", "none")["cases"] if "error" in case
    }


def test_a_file_that_is_older_than_its_input_fails_until_it_is_built(built):
    def touch(name):
        os.utime(built.root / name, (now := time.time(), now))

    assert errors(built) == {}
    touch("src/a.c")
    assert errors(built) == {A: "build/a.json is older than its input src/a.c. Build it again."}
    touch("build/a.json")
    assert errors(built) == {}
    touch("src/a.h")
    touch("build/a.json")
    assert list(errors(built)) == [B]
    (built.root / "src/common").symlink_to(built.write("common/c.h", "").parent)
    os.utime(built.root / "common/c.h", (later := time.time() + 9, later))
    assert list(errors(built)) == [A, B]
    shutil.rmtree(built.root / "src")
    assert "'src' matches no file" in errors(built)[A]


@pytest.mark.parametrize("known_to", ["the last check", "git"])
def test_a_file_fails_if_its_input_was_deleted_after_the_build(built, known_to):
    if known_to == "git":
        built.write(".gitignore", "build")
        built.env["GIT_COMMITTER_DATE"] = "2001-01-01T00:00:00"
        built.commit()
        del built.env["GIT_COMMITTER_DATE"]
        for output in (built.root / "build").iterdir():
            os.utime(output, (1.5e9, 1.5e9))
        shutil.rmtree(built.root / ".golden")
    else:
        assert errors(built) == {}
    (built.root / "src/b.c").unlink()
    if known_to == "git":
        built.commit()
    assert "input src/b.c was deleted" in errors(built).pop(B) and A not in errors(built)
    (built.root / "build/b.json").unlink()
    assert errors(built) == {}
    (built.root / "src/a.h").unlink()
    assert list(errors(built)) == [A]
    built.write("build/a.json", "[1]")
    built.write("src/.swap", "")
    assert errors(built) == {}


def test_a_missing_build_fails_its_own_family_and_loses_no_pin(built):
    before = built.goldens()
    shutil.rmtree(built.root / "build")
    report = built.report(code=1)
    assert {case["id"] for case in report["cases"] if "Build first" in case.get("error", "")} == {A, B}
    assert report["counts"]["match"] == 2 and not report["changed_rules"]
    built.check("f", code=0)
    assert built.statuses(A, code=1) == {A: "error"}
    built.bless(code=1)
    assert built.goldens() == before


def test_a_source_beside_the_built_files_is_an_input_and_an_object_is_not(built):
    built.edit("golden.toml", '"src", "build/*.json"', '"."')
    for path in built.root.rglob("*"):
        os.utime(path, (2000, 2000) if path.match("build/*") else (1000, 1000))
    built.write("build/a.o", "object")
    assert errors(built) == {}
    built.write("build/a.c", "source")
    assert list(errors(built)) == [A]


@pytest.mark.parametrize(("name", "verdict"), [("k-gfx942", "differs"), ("gfx90a-to-gfx942", "unknown")])
def test_a_file_is_run_on_the_one_arch_that_its_name_holds(empty, name, verdict):
    kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n"
    kernel += "store i32 {}, ptr addrspace(1) %p\nret void\n}}\n"
    empty.write("golden.toml", '[[files]]\nname = "built"\nglob = "build/*.ll"\n')
    empty.write(f"build/{name}.ll", kernel.format(1))
    empty.bless("--evidence", "none")
    empty.write(f"build/{name}.ll", kernel.format(2))
    assert [cause["behaviour"] for cause in empty.report(code=1)["causes"]] == [{verdict: 1}]
