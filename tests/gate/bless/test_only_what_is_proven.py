"""`rebless --if`, and the results that a blessing records."""

import json

import pytest


@pytest.fixture
def three_ways(project):
    """alpha keeps its machine code. In beta, n=1 keeps only its results, and n=2 not even those."""
    project.edit("golden.toml", '"gfx942", "gfx1151"]\nflavors = ["plain"', '"gfx942"]\nflavors = ["llvm22"')
    project.edit("compiler.py", "mul i32 %sum, 3", "{PRODUCTS.get((name, n), 'mul i32 %sum, 3')}")
    project.edit("compiler.py", "def lower", "PRODUCTS = {}\ndef lower")
    project.bless()
    opaque = 'call i32 asm "", "=v,0"(i32 %sum)\n  %triple = mul i32 %product, 3'
    products = {("beta", 1): opaque, ("beta", 2): "mul i32 %sum, 5"}
    project.edit("compiler.py", "PRODUCTS = {}", f"PRODUCTS = {products!r}")
    project.edit(
        "compiler.py",
        "store i32 %product",
        "store i32 %{'triple' if (name, n) == ('beta', 1) else 'product'}",
    )
    project.edit("compiler.py", "add nsw", "add")
    return project


def drifting(project):
    return {case.split("/")[0] + case[-1] for case, status in project.statuses().items() if status == "drift"}


def test_each_proof_takes_its_own_cases_and_no_others(three_ways):
    def rebless(proof, code):
        return three_ways.run("rebless", "--if", proof, "--reason", "Harmless", code=code).out

    assert "1 case: same results" in rebless("identical", 0)
    assert drifting(three_ways) == {"beta1", "beta2"}
    assert "1 case: results differ" in rebless("same-results", 0)
    assert drifting(three_ways) == {"beta2"}
    assert "Nothing was blessed" in rebless("same-results", 1)

    out = three_ways.check(code=1).out
    assert "RESULTS DIFFER" in out and "rebless" not in out
    assert "Results on emulated lanes: 1 differs" in three_ways.bless().out
    records = [json.loads(text) for text in three_ways.goldens("blessings/*").values()]
    assert {"beta": {"differs": 1}} in [record.get("behaviour") for record in records]
    assert "Results:  1 differs" in three_ways.run("golden", "log", "beta/*/*/n=2", code=0).out


def test_a_changed_rule_is_never_proven(three_ways):
    three_ways.edit("families/alpha.py", "@family(", '@family(scrub=[Scrub("absent", "x")], ')
    three_ways.edit("families/alpha.py", "import Refused,", "import Refused, Scrub,")
    before = three_ways.goldens()
    three_ways.run("rebless", "alpha", "--if", "same-results", "--reason", "Harmless", code=1)
    assert three_ways.goldens() == before


def test_a_sample_is_no_proof(empty):
    options = "--if", "identical", "--evidence", "sample", "--reason", "Harmless"
    assert "every case" in empty.run("rebless", *options, code=2).err
