"""Counts of the costly steps: emitting, diffing, querying, compiling and writing cache files."""

import sys

import pytest
from sqlalchemy import event

from harness.causes import pairs
from harness.outcomes import Artifact, Digests, Outcome, sha256
from harness.pins.db import connection, texts
from harness.session import Session


def test_equal_texts_are_diffed_once(tmp_path, monkeypatch):
    def pair(name, old, new, kind="text", judged=True):
        sides = (Artifact.write(tmp_path / f"{name}-{n}", text) for n, text in enumerate((old, new)))
        return pairs.Pair(name, kind, *sides, judged=judged)

    given = [
        pair("first", b"[1]", b"[2]"),
        pair("swapped", b"[2]", b"[1]"),
        pair("same", b"[1]", b"[2]"),
        pair("other-new", b"[1]", b"[3]"),
        pair("other-old", b"[3]", b"[2]"),
        pair("other-kind", b"[1]", b"[2]", "json"),
        pair("unjudged", b"[1]", b"[2]", judged=False),
        pair("same-again", b"[1]", b"[2]"),
    ]
    with Session.open(1) as session:
        alone = [found for each in given for found in pairs.examine([each], session)]
        diffed, diff = [], pairs.Pair.diff
        monkeypatch.setattr(pairs.Pair, "diff", lambda self: diffed.append(self.id) or diff(self))
        assert list(pairs.examine(given, session)) == alone
    assert len(diffed) == len(given) - 2


def test_a_users_canonical_forms_tell_equal_texts_apart(tmp_path):
    def pair(name, old, new):
        old = Artifact.write(tmp_path / f"{name}-old", b"a", None, old)
        return pairs.Pair(
            name, "text", old, Artifact.write(tmp_path / f"{name}-new", b"b", None, new), own=True
        )

    given = [pair("first", b"1", b"2"), pair("other-old", b"3", b"2"), pair("other-new", b"1", b"3")]
    with Session.open(1) as session:
        alone = [found for each in given for found in pairs.examine([each], session)]
        assert list(pairs.examine(given, session)) == alone


@pytest.mark.parametrize("options", [(), ("-n", "1")])
def test_pytest_imports_once_to_collect_and_once_to_emit(blessed, tmp_path, options):
    log = tmp_path / "emitted"
    note = f"print(name, file=open({str(log)!r}, 'a'))\n"
    blessed.edit("compiler.py", "    return", f"    {note}    return")
    blessed.edit("compiler.py", "def lower", f"name = 'import'\n{note}def lower")
    blessed.edit("compiler.py", "nsw", "nuw")
    out = blessed.run(sys.executable, "-m", "pytest", "--golden", *options, code=1).out
    assert out.count("4 of 4 cases drifted") >= 2 and "of 8 cases" not in out
    assert sorted(log.read_text().split()) == ["alpha"] * 4 + ["beta"] * 4 + ["import"] * 2


@pytest.mark.parametrize(
    ("padding", "archs", "examined"),
    [(0, ["gfx942"], 9), (700_000, ["gfx942"], 1), (200_000, ["gfx90a", "gfx942", "gfx1151"], 3)],
)
def test_a_sample_of_large_modules_is_smaller_but_has_every_arch(project, padding, archs, examined):
    project.write("golden.toml", f'archs = {archs}\nflavors = ["llvm22"]\n')
    project.edit("families/alpha.py", "[1, 2]", "range(2, 9)" if len(archs) == 1 else "[3]")
    project.edit("compiler.py", '    return f"""', f'    return ";" * {padding} + f"""\n')
    project.bless()
    project.edit("compiler.py", "%sum, 3", "%sum, 5")
    (cause,) = project.report(code=1)["causes"]
    assert cause["evidence"]["examined"] == examined
    assert {change["case"].split("/")[1] for change in cause["evidence"]["changes"]} == set(archs)


def test_verifying_many_modules_leaves_no_file_for_each(project):
    project.write("golden.toml", 'archs = ["gfx942"]\nflavors = ["llvm22"]\n')
    project.edit("families/alpha.py", "[1, 2]", "range(400)")
    project.bless("--evidence", "sample")  # It compiles 256, whose assembly is kept, and verifies the rest.
    assert 256 <= len(list(project.root.glob(".golden/machine/*/*"))) < 270


def test_blessed_texts_are_fetched_in_two_queries(tmp_path):
    stored = {}
    for number in range(50):
        text, unscrubbed, canonical = (  # Some are short enough to stay in memory.
            f"{form} {number}".encode() * (1 + 7 * number) for form in ("raw", "emitted", "own")
        )
        artifact = Artifact.write(tmp_path / str(number), text, unscrubbed, canonical)
        stored[Digests(sha256(text), sha256(canonical))] = artifact
    (tmp_path / "fetched").mkdir()
    with connection.transaction(tmp_path) as database:
        texts.store(database, [Outcome("case", *each) for each in stored.items()])
        queries = []
        event.listen(database, "before_cursor_execute", lambda *arguments: queries.append(arguments[2]))
        found = texts.fetch(database, stored, False, tmp_path / "fetched")
    assert len(queries) == 2

    def forms(artifact):
        return artifact.text(), artifact.emitted(), artifact.canonical.read_bytes()

    assert {d: forms(each) for d, each in found.items()} == {d: forms(each) for d, each in stored.items()}
