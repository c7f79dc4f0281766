"""Causes whose short ids would be equal get longer ones."""

from harness.causes.grouping.cause import Cause, ranked


def ids_of(*digests, taken=()):
    return [cause.id for cause in ranked([Cause(each, "edit", ("f/-/-/-",)) for each in digests], taken)]


def test_only_ids_that_collide_are_longer():
    assert ids_of("abcdef000000ff", "abcdef111111ff", "fedcba222222ff") == [
        "abcdef000000",
        "abcdef111111",
        "fedcba",
    ]


def test_a_repinned_cause_never_takes_the_id_of_a_drifting_one():
    assert ids_of("abcdef111111ff", taken=["abcdef"]) == ["abcdef111111"]
    assert ids_of("abcdef111111ff", taken=["abcdef000000"]) == ["abcdef111111"]
