"""Machine-code evidence, from two folders of real IR to risks and the table of kernels."""

import re

import pytest

from harness import kinds
from harness.causes.compare import compare
from harness.causes.evidence import sampling
from harness.causes.evidence.gather import with_evidence
from harness.causes.evidence.machine_code import machine_code
from harness.causes.evidence.model import Evidence
from harness.causes.extent import Extent
from harness.causes.pairs import Pair
from harness.causes.risk import Risk, risk_of
from harness.gate.result import Result
from harness.lanes.verdicts import Behaviour
from harness.llvm.toolchains.compilers import Compilers
from harness.llvm.toolchains.settings import ToolchainSettings
from harness.llvm.unseen import unseen_change
from harness.outcomes import Artifact
from harness.report import json, markdown
from harness.report.evidence import evidence_lines
from harness.report.html import document
from harness.session import Session

HEADER = 'target triple = "amdgcn-amd-amdhsa"\n'
FLIP = f"""{HEADER}
@tile = internal addrspace(3) global [256 x float] poison, align 16
define amdgpu_kernel void @flip(ptr addrspace(1) %p, i32 %n) #0 {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %i = add nsw i32 %t, %n
  %at = getelementptr float, ptr addrspace(1) %p, i32 %t
  %x = load float, ptr addrspace(1) %at
  %mine = getelementptr float, ptr addrspace(3) @tile, i32 %t
  store float %x, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %r = xor i32 %t, 255
  %theirs = getelementptr float, ptr addrspace(3) @tile, i32 %r
  %y = load float, ptr addrspace(3) %theirs
  store float %y, ptr addrspace(1) %at
  ret void
}}
attributes #0 = {{ "amdgpu-flat-work-group-size"="256,256" }}
"""
BARRIER = "  call void @llvm.amdgcn.s.barrier()\n"
HARMLESS = FLIP.replace("add nsw", "add")
ATOMIC = f"""{HEADER}
define amdgpu_kernel void @acc(ptr addrspace(1) %p, float %x) {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr float, ptr addrspace(1) %p, i32 %t
  %old = atomicrmw fadd ptr addrspace(1) %q, float %x syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !{{}}
  ret void
}}
"""  # noqa: E501
HELPER = f"""{HEADER}
define internal float @helper(float %x) noinline {{
  %y = fmul float %x, 3.0
  ret float %y
}}
define float @caller(float %x) {{
  %y = call float @helper(float %x)
  %z = fadd float %y, 1.0
  ret float %z
}}
"""
SAME = Behaviour("same", "the same in every trial")


@pytest.fixture(scope="module")
def session():
    with Session.open(1) as opened:
        yield opened


@pytest.fixture(scope="module")
def compilers(session):
    with Compilers(ToolchainSettings(session.folder())) as opened:
        yield opened


@pytest.fixture
def compared(session):
    def compared(files, arch="gfx942"):
        root = session.folder()
        for name, texts in files.items():
            for side, text in zip(("old", "new"), texts, strict=True):
                (root / side).mkdir(exist_ok=True)
                (root / side / name).write_text(text)

        def kind_of(path):
            return next(kind for kind in kinds.BUILT_IN.values() if path.suffix in kind.suffixes)

        return compare(root / "old", root / "new", kind_of, session, lambda _: (arch, "llvm22"))

    return compared


@pytest.fixture
def probed(compared, compilers, session):
    def probed(files, arch="gfx942", extent=Extent.ALL):
        explanation = compared(files, arch)
        pairs = [explanation.pairs[case] for case in explanation.causes_of]
        return machine_code(explanation, pairs, compilers, session, extent)

    return probed


@pytest.fixture
def code_of(probed):
    return lambda old, new, arch="gfx942": probed({"k.ll": (old, new)}, arch)["k.ll"]


def assembly(compilers, text):
    return compilers.compile(text, "gfx942", "llvm22").text


@pytest.mark.parametrize("arch", ["gfx942", "gfx1151", "gfx1201"])
def test_lost_synchronization_is_said_and_running_cannot_clear_it(code_of, arch):
    unfenced = code_of(FLIP, FLIP.replace('"workgroup"', '"wavefront"'), arch)
    assert "1 wait lost: an LDS write may not have finished at a barrier" in unfenced.dangers
    assert risk_of(Evidence(unfenced, SAME)) is Risk.SYNCHRONIZATION
    assert "1 barrier lost (1 → 0)" in code_of(FLIP, FLIP.replace(BARRIER, ""), arch).dangers
    again = FLIP.replace("  ret void", f"{BARRIER}  ret void")
    assert code_of(FLIP, again, arch).dangers == ("1 barrier added or duplicated (1 → 2)",)


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_a_narrower_scope_shows_in_the_cache_operations(code_of, arch):
    system, agent = FLIP.replace(' syncscope("workgroup")', ""), FLIP.replace('"workgroup"', '"agent"')
    assert "cache invalidations weakened: no longer at system scope" in code_of(system, agent, arch).dangers
    assert any("cache" in words for words in code_of(agent, FLIP, arch).change.lost)
    assert not code_of(agent, system, arch).change.lost


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_waits_that_only_follow_other_loads_are_no_danger(code_of, arch):
    gather = """  %j = bitcast float %y to i32
  %q = getelementptr float, ptr addrspace(1) %p, i32 %j
  %z = load float, ptr addrspace(1) %q
  store float %z,"""
    longer = FLIP.replace("  store float %y,", gather)
    code = code_of(longer, FLIP, arch)
    assert code.change.figures["waits"][1] < code.change.figures["waits"][0]
    assert not code.dangers


def test_one_kernels_gain_does_not_hide_anothers_loss(code_of):
    other = FLIP.partition("align 16\n")[2].partition("attributes")[0].replace("@flip", "@other")
    code = code_of(FLIP + other.replace(BARRIER, ""), FLIP.replace(BARRIER, "") + other)
    assert "1 barrier lost (1 → 0) in @flip" in code.dangers
    assert code.change.kernels["other"]["barriers"] == (0, 1)
    assert code.change.kernels["other"]["VGPR spills"] == (0, 0)


def test_a_compare_and_swap_loop_is_slower(code_of):
    looping = ATOMIC.replace(", !amdgpu.no.fine.grained.memory !{}", "")
    code = code_of(ATOMIC, looping, "gfx1100")
    assert code.summary.startswith("a compare-and-swap loop")
    assert risk_of(Evidence(code, SAME)) is Risk.SLOWER
    assert not code_of(looping, ATOMIC, "gfx1100").slower


def test_a_rename_is_proven_only_if_no_caller_can_tell(code_of):
    exported = code_of(FLIP, FLIP.replace("@flip", "@flop"))
    assert exported.summary == "identical apart from its name: @flip → @flop"
    assert risk_of(Evidence(exported)) is Risk.UNKNOWN
    assert code_of(HELPER, HELPER.replace("@helper", "@assistant")).identical
    assert not code_of(FLIP, FLIP.replace("@flip", "@flop").replace("%t, 255", "%t, 127")).change.renamed


DEAD = "define linkonce_odr float @unused(float %x) {\n  %y = fmul float %x, 2.0\n  ret float %y\n}\n"
DYNAMIC = FLIP.replace(
    "internal addrspace(3) global [256 x float] poison", "external addrspace(3) global [0 x i8]"
)
NOTE = "!launch = !{!0}\n!0 = !{ptr @flip, i32 64}\n"
FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"grid", i32 64}\n'


@pytest.mark.parametrize(
    ("old", "edit", "words"),
    [
        (FLIP + DEAD, ("2.0", "8.0"), "@unused changed"),
        (FLIP + DEAD.replace("linkonce_odr", "internal"), ("2.0", "8.0"), "@unused changed"),
        (FLIP + "@table = linkonce_odr constant i32 7\n", ("i32 7", "i32 8"), "@table changed"),
        (FLIP.replace('{ "amd', '{ "shared-bytes"="64" "amd'), ('"64"', '"32"'), '"shared-bytes"'),
        (DYNAMIC, ("align 16", "align 4"), "@tile changed"),
        (FLIP + NOTE, ("i32 64", "i32 32"), "!launch"),
        (FLIP + FLAG, ("i32 64", "i32 32"), '"grid"'),
    ],
    ids=["deleted", "internal", "variable", "attribute", "dynamic LDS", "metadata", "flag"],
)
def test_a_change_that_machine_code_cannot_show_is_never_proven(code_of, old, edit, words):
    code = code_of(old, old.replace(*edit))
    assert words in code.unseen and not code.identical
    assert risk_of(Evidence(code, SAME)) is Risk.UNKNOWN
    assert not unseen_change(old, old.replace("add nsw", "add").replace("#0 = {", "#0 = { nounwind"))


def test_a_scrubbed_baseline_proves_nothing_about_what_was_scrubbed(compared, compilers, session):
    explanation = compared({"k.ll": (FLIP, HARMLESS)})

    def code(emitted):
        new = Artifact.write(session.folder() / "new", HARMLESS.encode(), emitted.encode())
        explanation.pairs["k.ll"] = pair = Pair(
            "k.ll", "llvm", explanation.pairs["k.ll"].old, new, target=axes
        )
        return machine_code(explanation, [pair], compilers, session, Extent.ALL)["k.ll"]

    axes = explanation.pairs["k.ll"].axes
    assert "scrub" in code(HARMLESS.replace("%t, 255", "%t, 127")).unseen
    assert code(f"; at 12:00\n{HARMLESS}").identical


def test_figures_are_unreliable_beside_an_undefined_function(code_of):
    calling = HELPER.replace("call float @helper", "call float @exp") + "declare float @exp(float)\n"
    (caveat,) = code_of(calling, calling.replace("1.0", "2.0")).caveats
    assert "unreliable" in caveat and "@exp" in caveat


def test_assembly_beside_ir_is_its_evidence_and_nothing_is_compiled(probed, compilers):
    racy, unreadable = FLIP.replace(BARRIER, ""), "gfx9999"
    old, new = assembly(compilers, FLIP), assembly(compilers, racy)
    mlir = "module attributes {{ttg.shared = {} : i32}} {{\n  %0 = arith.constant {} : i32\n}}\n".format
    files = {"racy.ll": (FLIP, racy), "racy.s": (old, new), "racy.mlir": (mlir(64, 1), mlir(64, 2))}
    files |= {"same.ll": (FLIP, HARMLESS), "same.s": (old, old), "same.mlir": (mlir(64, 1), mlir(32, 1))}
    found = probed(files | {"alone.ll": (FLIP, HARMLESS)}, unreadable)
    assert {found[f"racy.{suffix}"].dangers[0] for suffix in ("ll", "s", "mlir")} == {
        "1 barrier lost (1 → 0)"
    }
    assert "attributes changed" in found["same.mlir"].unseen
    assert all("does not know" in found[name].summary for name in ("same.ll", "alone.ll"))


def test_assembly_that_did_not_follow_its_ir_proves_nothing(probed, compilers):
    racy, old = FLIP.replace(BARRIER, ""), assembly(compilers, FLIP)
    files = {
        "stale.ll": (FLIP, racy),
        "stale.s": (old, old),
        "same.ll": (FLIP, HARMLESS),
        "same.s": (old, old),
    }
    named = old.replace(".name:           p\n", ".name:           q\n")
    assert named != old
    found = probed(files | {"named.ll": (FLIP, racy), "named.s": (old, named)})
    assert {found[name].dangers[0] for name in ("stale.ll", "named.ll", "named.s")} == {
        "1 barrier lost (1 → 0)"
    }
    assert found["same.ll"].identical


def test_a_sample_takes_the_most_pressed_kernel_and_is_never_called_identical(compared, session, monkeypatch):
    wide = FLIP.replace("[256 x", "[999 x")
    files = {f"{n}.ll": (FLIP, HARMLESS) for n in range(5)} | {"9.ll": (wide, wide.replace("add nsw", "add"))}
    monkeypatch.setattr(sampling, "BUDGET", 16 << 10)
    monkeypatch.delenv("CI", raising=False)
    settings = ToolchainSettings(session.folder(), cache=session.folder())
    sampled = with_evidence(compared(files), settings, session, Extent.AUTO)
    assert {case for case, each in sampled.evidence.items() if each.machine_code} == {"9.ll", "0.ll"}
    (tally,) = sampled.tallies.values()
    lines = [line for line in evidence_lines(tally) if line.text.startswith("machine code")]
    assert lines and not any("identical" in line.text or line.tone == "good" for line in lines)
    assert Extent.AUTO.resolved(for_review=True) is Extent.ALL
    monkeypatch.setenv("CI", "true")
    assert (Extent.AUTO.resolved(), Extent.SAMPLE.resolved()) == (Extent.ALL, Extent.SAMPLE)


def test_every_report_has_the_table_with_the_worst_kernel_first(compared, session):
    more = FLIP.replace("  ret void", f"{BARRIER}  ret void")
    files = {"a.ll": (FLIP, HARMLESS), "b|<i>.ll": (FLIP, more), "c.ll": (more, FLIP)}
    explanation = with_evidence(compared(files), ToolchainSettings(session.folder()), session, Extent.ALL)
    result = Result(explanation)
    table = json.report(result)["kernels"]
    assert [row["case"] for row in table["rows"]] == ["c.ll", "b|<i>.ll", "a.ll"]
    assert {"column": "barriers", "old": 3, "new": 3, "helped": 1, "hurt": 1} in table["totals"]
    assert table["toolchains"][0].endswith("at O3")
    assert explanation.causes[0].cases == ("c.ll",)
    assert "| ` b\\|<i>.ll ` |" in markdown.render(result)
    page = document.render(result)
    assert "2 → 1" in page and "<i>" not in page
    instructions = re.findall(r'figure (\w+)">(\d\d) → (\d\d)<', page)
    assert {(colour, new < old) for colour, old, new in instructions} == {("pass", True), ("fail", False)}


def test_respellings_do_not_answer_for_a_barrier_that_another_cause_lost(compared):
    respelt = FLIP.replace("%p, i32 %n", "nofree %p, i32 %n").replace("#0 = {", "#0 = { mustprogress")
    respelt = respelt.replace(HEADER, f'target datalayout = "e-m:e"\n{HEADER}').replace(BARRIER, "")
    explanation = compared({"k.ll": (f'target datalayout = "e"\n{FLIP}', respelt)})
    assert {cause.is_upgrade: explanation.risk(cause) for cause in explanation.causes} == {
        False: Risk.SYNCHRONIZATION,
        True: Risk.UNKNOWN,
    }
