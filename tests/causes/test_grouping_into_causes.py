import random

import llvmlite.binding as llvm
import pytest

from harness.causes.grouping.reach import Reach

from .drifts import BARRIER, DECLARED, EDITS, causes, drifted, editing, kernel, numbered, swap


def reaches(pairs):
    return sorted(sorted(cause.cases) for cause in causes(pairs))


@pytest.mark.parametrize("name", EDITS)
def test_one_edit_is_one_cause_whatever_surrounds_it(name):
    (cause,) = causes(drifted(EDITS[name]))
    assert len(cause.cases) == 12
    assert cause.samples[0].example.rows


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_edits_and_a_stray_give_exactly_their_causes(seed):
    rng, cases = random.Random(seed), range(48)
    truth = {name: rng.sample(cases, rng.randrange(6, 26)) for name in rng.sample(sorted(EDITS), 7)}
    truth["stray"], edits = [rng.choice(cases)], EDITS | {"stray": editing("icmp ult", "icmp ule")}
    pairs = {}
    for case in cases:
        text = kernel(case)
        for name in (name for name in truth if case in truth[name]):
            text = edits[name](text)
        if text != kernel(case):
            pairs[case] = numbered(kernel(case)), numbered(text)
            llvm.parse_assembly(pairs[case][1]).verify()
    assert reaches(pairs) == sorted(map(sorted, truth.values()))


def test_the_same_edit_on_other_types_is_one_cause():
    pairs = drifted(EDITS["flag"])
    pairs["wide"] = tuple(text.replace("i32", "i64") for text in pairs["k0"])
    assert [cause.summary for cause in causes(pairs)] == ["shl: nsw dropped"]


def test_each_recurring_pair_of_constants_is_a_cause_and_the_widest_is_first():
    pairs = drifted(editing("%i, 1", "%i, 2")) | drifted(editing("%i, 1", "%i, 4"), 4)
    assert [(c.summary, len(c.cases)) for c in causes(pairs)] == [("add: 1 → 2", 8), ("add: 1 → 4", 4)]


def test_constants_that_differ_by_case_list_every_pair_rarest_first():
    pairs = drifted(EDITS["lds"])
    (cause,) = causes(pairs | {"again": pairs["k0"]})
    assert cause.summary == "global: n → n + 8 (64 → 72, and 11 other pairs)"
    assert list(map(len, cause.variants.values())) == [1] * 11 + [2]


def test_constants_that_differ_by_case_merge_only_at_one_site():
    sites = {"a": r"(?<=%gid, )\d+", "b": r"(?<=%next, )\d+(?=\n)"}
    pairs = {
        f"{site}{seed}": (kernel(seed), swap(kernel(seed), pattern, str(100 + seed)))
        for site, pattern in sites.items()
        for seed in range(4)
    }
    assert reaches(pairs) == [[f"{site}{seed}" for seed in range(4)] for site in sites]


def test_an_insertion_is_one_cause_whether_or_not_it_brought_its_declaration():
    pairs = drifted(EDITS["barrier"], 30)
    pairs["declared"] = (
        (old := swap(kernel(0), "(?=  %gid)", BARRIER) + DECLARED),
        swap(old, "(?=  %old)", BARRIER),
    )
    (cause,) = causes(pairs)
    assert cause.summary == "llvm.amdgcn.s.barrier inserted"
    assert len(cause.declared["+@llvm.amdgcn.s.barrier"]) == 30


def test_a_flag_that_is_gone_everywhere_is_one_cause_whatever_had_it():
    olds = {
        seed: kernel(seed).replace(["shl nsw", "add nsw"][seed % 2], ["shl", "add"][seed % 2])
        for seed in range(8)
    }
    (cause,) = causes({seed: (old, old.replace(" nsw", "")) for seed, old in olds.items()})
    assert (cause.summary, len(cause.cases)) == ("add, shl: nsw dropped", 8)


def test_byte_arrays_in_place_of_any_element_type_are_one_cause():
    pairs = drifted(editing("getelementptr half", "getelementptr [2 x i8]"))
    pairs |= drifted(editing("getelementptr float", "getelementptr [4 x i8]"), 4)
    (cause,) = causes(pairs)
    assert [len(cause.variants[name]) for name in ("float → [4 x i8]", "half → [2 x i8]")] == [4, 8]


def test_a_rewrite_is_shown_as_such_for_each_case():
    def random_code(seed):
        rng = random.Random(seed)
        operations = "add sub mul and or xor shl lshr ashr udiv urem sdiv".split()
        body = "".join(
            f"  %v{n + 1} = {rng.choice(operations)} i32 %v{rng.randrange(n + 1)}, {rng.randrange(99)}\n"
            for n in range(40)
        )
        return f"define i32 @f(i32 %v0) {{\n{body}  ret i32 %v40\n}}\n"

    found = causes({seed: (random_code(seed), random_code(seed + 10)) for seed in range(3)})
    assert sorted((c.cases, c.summary) for c in found) == [
        ((seed,), "@f rewritten, with no pattern") for seed in range(3)
    ]


def test_an_id_depends_on_neither_order_nor_other_causes():
    flag = drifted(EDITS["flag"], 3)
    (alone,) = causes(flag)
    mixed = drifted(EDITS["scope"]) | dict(reversed(flag.items()))
    assert alone.id in [cause.id for cause in causes(mixed)]


def test_an_id_changes_when_its_cause_gains_a_pair_of_constants():
    assert causes(drifted(EDITS["lds"], 8))[0].id != causes(drifted(EDITS["lds"], 9))[0].id


@pytest.mark.parametrize(
    ("archs", "words"),
    [
        ("gfx1151 gfx1201", "every wave32 arch, no wave64"),
        ("gfx90a gfx942 gfx1151 gfx1201", "every arch"),
        ("gfx90a gfx942 gfx1151", "every arch but gfx1201"),
        ("gfx942", "on gfx942"),
    ],
)
def test_reach_is_told_in_words(archs, words):
    reach = Reach(f"vote/{arch}/llvm22/n=1" for arch in ("gfx90a", "gfx942", "gfx1151", "gfx1201"))
    assert reach.describe([f"vote/{arch}/llvm22/n=1" for arch in archs.split()]).endswith(f"in vote, {words}")
