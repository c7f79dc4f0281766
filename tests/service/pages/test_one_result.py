"""Every surface shows the same verdict, cause ids, counts, evidence and caveats."""

import sys

import pytest

from harness.cli.demo import incidents, scratch
from harness.pins.db.connection import Database
from harness.project import config
from harness.service import runs
from harness.service.settings import Settings

from .conftest import Document, Visitor
from .surfaces import agrees, check

# Each incident's narrowest pattern that keeps its point, since a check of the whole suite takes seconds.
REACHES = {
    "ballot": "*/gfx1151/llvm22",
    "barrier": "optimization_barrier/*/llvm22/*type=f32*",
    "ecc": "d16_*/gfx1250/llvm22",
    "launch-cost": "gemm_ranking",
    "modes": "mode_attributes",
    "new-arch": "wave_vote/gfx1101",
    "nsw": "transpose/gfx942/llvm22",
    "race": "transpose/gfx942/llvm22/*tile=32*",
}


@pytest.fixture
def on_laptop(serving):
    """Checks a project, and compares that with what `golden serve` then shows."""

    def compare(project, *arguments):
        seen = check(project, *arguments, verdict="fail")
        with serving(project) as server, server.client(follow_redirects=True) as client:
            first = client.get(server.link)
            page, visitor = Document(first.text), Visitor(client)
            url = f"sqlite:///{project.root}/.golden/golden.db"
            with Database(url).opened() as database, database.read() as connection:
                run = int(first.url.path.rpartition("/")[2])
                detail = runs.detail(connection, Settings(database=url, url=server.url), "local", run)
            agrees(seen, detail.model_dump(mode="json"), page)
            diffs = [visitor.open(page.link(f"/causes/{cause}")) for cause in seen.causes]
        return seen, page, diffs

    return compare


@pytest.fixture
def reviewed(one_team, visit):
    """Checks a project against the team's server, and compares that with the API and the page."""

    def compare(project, *arguments, verdict):
        token = {"GOLDEN_TOKEN": one_team.tokens["ci"]}
        seen = check(
            project, "--server", one_team.url, "--base", "main", *arguments, verdict=verdict, env=token
        )
        page = visit(one_team, "reviewer").open(seen.report["review"]["url"])
        agrees(seen, one_team.api("viewer", "GET", f"/runs/{seen.report['review']['id']}").json(), page)
        return seen, page

    return compare


@pytest.mark.parametrize("name", sorted(incidents.incidents()))
def test_every_incident_reads_the_same_everywhere(empty, on_laptop, compile_cache, name):
    scratch.prepare(incidents.named(name), empty.root)
    (config.load(empty.root).state() / "machine").symlink_to(compile_cache)
    seen, page, diffs = on_laptop(empty, REACHES[name])
    assert seen.causes
    unsound = [case for case in seen.report["cases"] if "violations" in case and "causes" in case]
    assert bool(unsound) == ("cannot be blessed" in page.words)
    if name == "modes":
        assert "68 cases in mode_attributes" in page.words and "global_* 2 → 0, flat_* 0 → 2" in page.words
        assert (
            "Broken invariant mode_attributes_agree" in page.words and "identical" not in page.words.lower()
        )
    if name == "ballot":
        assert "Nothing to review" not in page.words and "Not blessable" in page.words
        assert "4294967295" in diffs[0].words and not any(form.startswith("decide") for form in page.forms)


def drop_a_value(project):
    project.edit("families/alpha.py", "[1, 2]", "[1]")
    return "removed cases of alpha"


def drop_a_family(project):
    (project.root / "families/alpha.py").unlink()
    return "removed family alpha"


def add_a_family(project):
    project.write(
        "families/gamma.py", (project.root / "families/beta.py").read_text().replace("beta", "gamma")
    )
    return "new family gamma"


def change_a_rule(project):
    project.edit("families/alpha.py", "@family(", '@family(compare="exact", ')
    project.edit("compiler.py", "add nsw", "add")
    return "rule `compare` changed"


def refuse_and_crash(project):
    body = '    if case.params["n"] == 1: raise Refused("no")\n    assert case.arch == "gfx942"\n    return'
    project.edit("families/alpha.py", "    return", body)
    return "now refused"


def lose_the_record(project):
    next(project.root.glob("goldens/blessings/*")).unlink()
    return "is missing"


def fail_at_length(project):
    project.edit("families/alpha.py", "from harness", "from harness.errors import GoldenError\nfrom harness")
    project.edit(
        "families/alpha.py", "    return", '    raise GoldenError("x" * 400 + " went wrong")\n    return'
    )
    project.edit("compiler.py", "add nsw", "add")
    return "nsw dropped"


def use_an_own_canonicalizer(project):
    project.edit("families/alpha.py", "@family(", "@family(canonicalizer=str.strip, ")
    project.bless("--evidence", "none")
    project.edit("compiler.py", "add nsw", "add")
    return "nsw dropped"


@pytest.mark.parametrize(
    "edit",
    [
        drop_a_value,
        drop_a_family,
        add_a_family,
        change_a_rule,
        refuse_and_crash,
        lose_the_record,
        fail_at_length,
        use_an_own_canonicalizer,
    ],
)
def test_every_kind_of_failure_reads_the_same_everywhere(blessed, on_laptop, edit):
    summary = edit(blessed)
    seen, page, _ = on_laptop(blessed)
    assert summary in page.words
    assert summary in "".join(blessed.run("golden", "show", cause, code=0).out for cause in seen.causes)


def test_a_cause_does_not_claim_what_another_may_do(project, on_laptop):
    project.edit("golden.toml", "plain", "llvm22")
    project.bless("--evidence", "none")
    project.edit("compiler.py", "add nsw", "add")
    project.edit("compiler.py", "%sum, 3", "%sum, {5 if arch == 'gfx1151' else 3}")
    seen, page, _ = on_laptop(project, "alpha")
    nsw, product = sorted(seen.report["causes"], key=lambda cause: "nsw" not in cause["summary"])
    assert f"that case also has {product['id']}, which may be what does it" in page.words
    assert (nsw["risk"], seen.causes) == ("identical", [product["id"], nsw["id"]])
    assert "Same machine code, but for 2 cases with a riskier cause" in page.words


def test_renamed_cases_are_not_called_a_sample_nor_proven(project, reviewed, one_team):
    project.edit("golden.toml", "plain", "llvm22")
    project.bless("--evidence", "none")
    project.commit()
    project.git("checkout", "-q", "-b", "topic")
    project.edit("families/alpha.py", '"n"', '"m"')
    renamed, _ = reviewed(project, verdict="fail")
    refusal = one_team.api(
        "reviewer",
        "POST",
        f"/runs/{renamed.report['review']['id']}/decisions",
        {"action": "approve", "proven": "identical"},
    )
    assert "is proven identical" in refusal.json()["detail"]
    project.edit("compiler.py", "add nsw", "add")
    changed, _ = reviewed(project, verdict="fail")
    assert "(4 of 8 compiled)" in changed.terminal and "--evidence all" not in changed.terminal


def test_a_blessed_branch_keeps_its_causes_through_review(branch, reviewed, one_team):
    drifting, _ = reviewed(branch, verdict="fail")
    branch.bless("--evidence", "none")
    branch.commit("Pins")
    waiting, _ = reviewed(branch, verdict="pending")
    assert waiting.causes == drifting.causes and "nsw dropped" in waiting.texts["html"]

    one_team.decide(waiting.report, "reject", comment="The sum cannot wrap")
    rejected, page = reviewed(branch, verdict="fail")
    assert all("The sum cannot wrap" in text for text in (*rejected.texts.values(), page.words))

    one_team.decide(waiting.report, "revoke")
    one_team.decide(waiting.report, "approve")
    assert reviewed(branch, verdict="pass")[0].causes == waiting.causes


def test_drift_beside_repinned_cases_has_the_ids_of_a_plain_check(branch, reviewed):
    branch.bless("alpha", "--evidence", "none")
    branch.commit("Some pins")
    seen, _ = reviewed(branch, verdict="fail")
    (plain,) = branch.report(code=1)["causes"]
    assert len(seen.causes) == 2 and plain["id"] in seen.causes


def test_allowed_drift_is_shown_as_inherited_and_needs_no_review(blessed, reviewed):
    blessed.edit("compiler.py", "add nsw", "add")
    blessed.commit("Drift on the trunk")
    blessed.git("checkout", "-q", "-b", "topic")
    blessed.commit("Unrelated")
    seen, page = reviewed(blessed, "--allow-inherited", verdict="pass")
    assert "8 inherited and allowed" in page.words and seen.report["review"]["changes"] == 0
    assert "8 inherited" in reviewed(blessed, verdict="fail")[1].words


def test_a_clone_that_cannot_emit_the_old_text_takes_it_from_the_server(
    blessed, one_team, reviewed, tmp_path
):
    tool = tmp_path / "flag"
    tool.write_text("nuw")
    blessed.edit("compiler.py", "add nsw", f"add {{open({str(tool)!r}).read()}}")
    blessed.bless("--evidence", "none")
    blessed.commit("A tool outside git")
    one_team.check(blessed, "--trunk", base="HEAD", code=0)
    tool.write_text("nsw")
    blessed.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone = blessed.at(tmp_path / "clone")
    assert "no baseline" in clone.check(code=1).out
    assert "- %sum = add nuw i32" in reviewed(clone, verdict="fail")[0].terminal


@pytest.mark.parametrize(
    ("options", "caveat"),
    [
        (("--shard", "1/2"), "shard 1/2 only"),
        (("--without-engine", "twin"), "engine twin left out"),
        (("alpha",), "only the cases of alpha"),
    ],
)
def test_a_pass_of_a_part_says_so_everywhere(project, options, caveat):
    project.edit(
        "families/alpha.py",
        "@family(",
        "def twin(case): return alpha(case)\n@family(engines={'twin': twin}, ",
    )
    project.bless("--evidence", "none")
    assert any(caveat in each for each in check(project, *options, verdict="pass").report["caveats"])


def test_a_run_that_gives_no_verdict_says_why_everywhere(blessed):
    check(blessed, verdict="pass")
    out = blessed.root.parent / "reports"
    options = [word for path in out.iterdir() for word in (f"--{path.name}", str(path))]
    assert "absent" in blessed.check("absent", *options, code=2).err
    for path in out.iterdir():
        assert "absent" in path.read_text() and "Passed" not in path.read_text()


def test_pytest_and_merged_shards_give_the_gates_result(branch):
    whole = check(branch, verdict="fail")
    shards = [f"../{number}.json" for number in (1, 2)]
    for number, file in enumerate(shards, 1):
        branch.check("--shard", f"{number}/2", "--json", file, code=1)
    merged = branch.run("golden", "merge", *shards, "--json", "-", code=1).json
    parts = ("verdict", "summary", "caveats", "cases", "causes", "faults")
    assert [merged[part] for part in parts] == [whole.report[part] for part in parts]
    out = branch.run(sys.executable, "-m", "pytest", "--golden", code=1).out
    assert out.count(whole.terminal.partition("\n")[2]) >= 2


def test_a_cases_page_gives_its_evidence_without_naming_the_case_again(branch, serving):
    branch.edit("compiler.py", "%sum, 3", "%sum, 5")
    branch.check(case := "alpha/gfx942/plain/n=1", code=1)
    with serving(branch) as server, server.client(follow_redirects=True) as client:
        run = client.get(server.link).url.path
        words = Visitor(client).open(f"{run}/case", case=case).words
    evidence = words.partition("Evidence")[2].partition("Accept")[0]
    assert "results" in evidence and case not in evidence and "in 1 of 1" not in evidence
