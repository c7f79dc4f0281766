"""A large run: links keep the reader's place, and filters and searches find what was meant."""

import pytest

from harness.causes.diff.findings import diff_texts
from harness.kinds import BUILT_IN
from harness.report.html import diffs
from harness.service.pages import comparing, grid
from harness.service.pages.search import words_of

from .test_large_drift import MANY

ROOT, CASE = "/p/compiler", "Gemm/gfx942/llvm22/block=64,op=all"


def test_the_way_back_leads_to_the_page_of_the_cause(one_team, project, visit):
    project.write("families/many.py", MANY.format(value=1))
    project.bless("many")
    project.commit("Start")
    project.write("families/many.py", MANY.format(value=2))
    viewer = visit(one_team, "viewer")
    second = viewer.open(one_team.check(project, "many", code=1)["review"]["url"], page=2, arch="gfx942")
    cause = viewer.open(second.link("/causes/"))
    name = second.link("/causes/").split("/")[-1].partition("?")[0]
    assert cause.link("#cause-").endswith(f"?arch=gfx942&page=2#cause-{name}")


def test_filters_tabs_searches_and_downloads(team, branch, visit):
    branch.edit("compiler.py", "%sum, 3", "%sum, {5 if n == 1 else 3}")
    review = team.check(branch, "--evidence", "none", code=1)["review"]
    wide, narrow = (each["id"] for each in sorted(review["causes"], key=lambda each: -len(each["cases"])))
    viewer = visit(team, "viewer")

    filtered = viewer.open(review["url"], q="BETA */gfx9* n=2")
    assert "1 change in 1 cause" in filtered.words and "in beta/gfx942/plain/n=2" in filtered.words
    assert "in alpha/" not in filtered.words and "<mark>nsw</mark>" in filtered.source
    assert "4 changes in" in viewer.open(review["url"], q=narrow.upper()).words

    cause = viewer.open(f"{review['url']}/causes/{wide}", family="beta", arch="gfx942")
    assert "case=beta/gfx942/plain/n%3D1" in cause.link("tab=asm")
    saved = viewer.client.get(cause.link("/texts/")).headers["content-disposition"]
    assert saved == 'attachment; filename="beta-gfx942-plain-n=1.old.ll"'

    def found(text):
        return [
            link
            for link in viewer.open(f"{ROOT}/cases", q=text).links
            if "case=" in link or "/causes/" in link
        ]

    assert [len(found(text)) for text in ("GFX942", "Alpha/*/n=[1]", "a/*", "%", "")] == [4, 2, 0, 0, 8]
    assert [len(found(text)) for text in ("gfx9?2", "b*n=[!1]", "*[ab]*=[2]", "gfx9_2")] == [4, 2, 4, 0]
    for odd in ("[]a]lpha", "[^a]lpha", r"[\\a]lph[!z-a]", "[!%]lpha/", "al***[a-]", "[[:a]lpha"):
        assert len(found(odd)) == 4, odd
    assert found("[z-a]") == found("(*[") == []
    assert found(narrow) == [f"{ROOT}/runs/{review['id']}/causes/{narrow}"]


@pytest.mark.parametrize(
    ("text", "finds"),
    [
        *((text, True) for text in ("gemm", "GFX9*", "gemm/*/llvm22", "op=a??", "942 64", "3F9A1C")),
        *((text, False) for text in ("emm/*", "gfx950", "942 32", "9a1c00", "[")),
    ],
)
def test_what_a_search_finds(text, finds):
    assert all(word.finds(CASE, "0b0b0b 3f9a1c00aaaa") for word in words_of(text)) == finds


def test_a_causes_own_lines_come_first_and_the_others_are_counted():
    def module(flag, last):
        body = "".join(f"  %v{n + 1} = add {flag}i32 %v{n}, {n}\n" for n in range(200))
        return f"define i32 @f(i32 %v0) {{\n{body}  %r = mul i32 %v200, {last}\n  ret i32 %r\n}}\n"

    diff = diff_texts(module("nsw ", 3), module("", 5), BUILT_IN["llvm"])
    own = max(diff.edits, key=lambda edit: max(edit.entries)).signature
    shown = diffs.shown(diff, lambda signature: "own" if signature == own else "other", "own")
    lines = [line for hunk in shown.hunks for line in hunk.lines]
    assert next(at for at, line in enumerate(lines) if "own" in line.causes) <= 2 * diffs.CONTEXT
    listed = {line.number for line in lines if line.foreign}
    assert len(listed) + sum(hunk.hidden_foreign for hunk in shown.hunks) == shown.foreign == 200


def test_coverage_names_exactly_the_pairs_that_refuse(one_team, project, visit):
    pairs = [("gfx1151", "new"), ("gfx942", "old"), ("gfx90a", "old"), ("gfx1151", "old")]
    assert grid.blocks(pairs) == [(["gfx90a", "gfx942"], ["old"]), (["gfx1151"], ["new", "old"])]

    names = [f"attention_forward_causal_paged_kv_{end}" for end in ("fp8", "bf16")]
    for name in names:
        project.write(f"families/{name}.py", REFUSING.format(name=name))
    project.bless(*names)
    project.commit("Start")
    one_team.check(project, *names, code=0)
    words = visit(one_team, "viewer").open(f"{ROOT}/coverage").words
    assert all(words.count(name) == 2 for name in names) and "gfx1151 × plain" in words


REFUSING = """
from harness import Refused, family

@family(kind="text")
def {name}(case):
    if case.arch == "gfx1151":
        raise Refused("no wave64")
    return "text"
"""


def test_a_download_cannot_be_named_like_a_program():
    assert comparing.download_name('../"a\r\n.exe') == "__a__.exe.txt"
