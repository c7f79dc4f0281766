"""Each incident is a source edit, and must be caught on exactly the cases that it should touch."""

import pytest

from harness.cli.demo import incidents, scratch
from harness.project import config

WAVE32 = ("gfx1151", "gfx1201", "gfx1250")


@pytest.fixture
def replay(empty, compile_cache):
    def replay(name, evidence="none", *patterns):
        scratch.prepare(incidents.named(name), empty.root)
        config.load(empty.root).state().joinpath("machine").symlink_to(compile_cache)
        return empty.report(*patterns, "--evidence", evidence, code=1)

    return replay


@pytest.fixture
def where(emitted):
    """The ids of the cases, refusals apart, of which a rule holds."""

    def where(rule):
        found = {case.id for family, case, _ in emitted if rule(family.name, case)}
        assert found
        return found

    return where


def touched(report, status="drift"):
    changed = [case for case in report["cases"] if case["status"] != "match"]
    assert {case["status"] for case in changed} == {status}
    return {case["id"] for case in changed}


def broken(report):
    return {case["id"] for case in report["cases"] if case.get("violations")}


def verdicts(report):
    return {case["id"]: case["behaviour"]["verdict"] for case in report["cases"] if case.get("behaviour")}


def launch_faults(report):
    found = ((case["id"], each) for case in report["cases"] for each in case.get("violations", ()))
    return {case: each["message"] for case, each in reversed(list(found)) if each["name"] == "launch"}


def changes(report):
    """What became of the machine code, by case."""
    found = (cause["evidence"] for cause in report["causes"] if cause["evidence"])
    return {change["case"]: change for evidence in found for change in evidence["changes"]}


def evidence_for(project, pattern):
    return changes(project.report(pattern, "--evidence", "all", code=1))


def test_the_ballot_is_caught_on_wave32_alone_and_cannot_be_blessed(replay, where, empty):
    report = replay("ballot")
    expected = where(
        lambda family, case: (
            case.arch in WAVE32 and (family == "attention_softmax" or case.params.get("op") == "all")
        )
    )
    assert touched(report) == broken(report) == expected
    (cause,) = report["causes"]
    assert "4294967295 → -1" in cause["summary"]
    # Softmax only loses its shortcut, but the vote itself is wrong.
    wrong = launch_faults(report)
    assert set(wrong) == {case for case in expected if case.startswith("wave_vote/")}
    assert all(
        "a wrong result" in message and "is 0, but should be 1" in message for message in wrong.values()
    )

    before = empty.goldens()
    assert "ballot_fits_wave" in empty.bless("--evidence", "none", code=1).text
    assert empty.goldens() == before


def test_the_barriers_removal_shows_as_v_fma(replay, where, empty):
    report = replay("barrier")
    assert touched(report) == where(lambda family, _: family == "optimization_barrier")
    assert len(report["causes"]) == 1

    assert not broken(report)

    report = empty.report("optimization_barrier/*/llvm22/*type=f*", "--evidence", "all", code=1)
    assert {verdict for case, verdict in verdicts(report).items() if "then=add" in case} == {"rounding"}
    found = changes(report)
    assert len(found) == 6 * 4
    for case, change in found.items():
        gained = [name for name, (old, new) in change["mnemonics"].items() if old == 0 < new]
        assert any(name.startswith("v_fma_mix" if "narrow" in case else "v_fma") for name in gained), case
        assert "v_fma" in change["summary"], case


def test_a_new_arch_fails_until_it_is_blessed(replay, suite, empty):
    report = replay("new-arch")
    assert touched(report, "new") == {case.id for _, case in suite.cases(["gfx1101"])}
    assert len(report["causes"]) == 1
    empty.bless("--evidence", "none", "*/gfx1101/*", reason="Ship gfx1101")
    empty.check(code=0)


def test_kernel_only_modes_show_as_global_accesses_turning_flat(replay, where, empty):
    report = replay("modes")
    assert touched(report) == where(lambda family, _: family == "mode_attributes")
    out_of_line = where(
        lambda family, case: (
            family == "mode_attributes"
            and case.arch not in ("gfx1201", "gfx1250")
            and "false" in case.params.values()
        )
    )
    assert broken(report) == out_of_line

    found = evidence_for(empty, "mode_attributes/*/llvm22/*linkage=linkonce_odr")
    assert len(found) == 6 * 4
    for case, change in found.items():
        if case in out_of_line:
            assert (change["figures"]["global_*"], change["figures"]["flat_*"]) == ([2, 0], [0, 2]), case
        else:
            assert change["identical"], case


def test_ecc_is_caught_on_gfx1250_alone(replay, where):
    report = replay("ecc", evidence="all")
    expected = where(lambda family, case: family in ("d16_load", "d16_register") and case.arch == "gfx1250")
    assert touched(report) == expected
    assert broken(report) == {case for case in expected if "/llvm22/" in case}
    for case in broken(report):
        assert any("_d16" in name for name in changes(report)[case]["mnemonics"]), case
    lines = [line for cause in report["causes"] for each in cause["examples"] for line in each["lines"]]
    assert any(line.startswith("+") and ("0xAAAA" in line or '5555"' in line) for line in lines)


def test_the_launch_cost_shows_as_moved_rankings(replay, where, suite):
    costs, ranking = suite.module("_lib.costs"), suite.module("gemm_ranking")

    def moves(case, shape):
        problem = costs.Problem(*shape, {"f16": 2, "f32": 4}[case.params["type"]], case.params["transposes"])
        right = {tile: costs.latency(costs.MACHINES[case.arch], problem, tile) for tile in ranking.TILES}
        wrong = {tile: cycles - 3520 * (tile.splits > 1) for tile, cycles in right.items()}
        return sorted(right, key=right.get)[:5] != sorted(wrong, key=wrong.get)[:5]

    expected = where(
        lambda family, case: (
            family == "gemm_ranking"
            and any(moves(case, shape) for shape in ranking.SHAPES[case.params["shapes"]])
        )
    )
    assert expected < where(lambda family, _: family == "gemm_ranking")
    report = replay("launch-cost")
    assert touched(report) == expected
    (cause,) = report["causes"]
    assert "ranking" in cause["summary"]


def test_the_dropped_nsw_is_one_cause_across_families(replay, where, empty):
    report = replay("nsw")
    expected = where(
        lambda family, case: family in ("gemm", "im2col", "transpose") or case.params.get("mask") == "causal"
    )
    (cause,) = report["causes"]
    assert touched(report) == set(cause["cases"]) == expected
    assert "nsw" in cause["summary"]
    assert not broken(report)

    report = empty.report("*/gfx1151/llvm22", "--evidence", "sample", code=1)
    (cause,) = report["causes"]
    assert cause["evidence"]["examined"] > 0
    assert not cause["evidence"]["rejected"]
    assert verdicts(report) == {case: "same" for case in expected if "/gfx1151/llvm22/" in case}


def test_the_pools_barrier_is_needed_where_its_bytes_are_reused(replay, where):
    report = replay("race", "none", "*/llvm22")
    assert touched(report) == where(lambda family, case: family == "transpose" and case.flavor == "llvm22")

    def races(case):
        # In one layout for each wave size, a wave overwrites only the bytes that it read itself.
        lucky = 32, "f32" if case.arch in WAVE32 else "f16"
        return case.params["amax"] and (case.params["tile"], case.params["type"]) != lucky

    expected = where(lambda family, case: family == "transpose" and case.flavor == "llvm22" and races(case))
    assert broken(report) == set(launch_faults(report)) == expected
    assert all("race" in message for message in launch_faults(report).values())
