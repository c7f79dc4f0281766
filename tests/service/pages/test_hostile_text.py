"""Whatever emitters, authors and reviewers write stays text, on every page that links lead to."""

import json
from urllib.parse import parse_qs, urlsplit

MARKUP = "\"'><img src=x onerror=alert(1)>{{7*7}}"
HIDDEN = "\u202e\u200b\x1b"

FAMILY = """
from harness import Refused, family

TEXT = {text!r}

@family(kind="text", params={{"p": [TEXT[:40], "refused", "broken", {extra!r}]}})
def odd(case):
    if case.params["p"] == "refused" and case.arch == "gfx942":
        raise Refused({reason!r})
    if case.params["p"] == "broken" and {broken}:
        raise ValueError(TEXT)
    return b"\\xff\\x01 " + TEXT.encode() + b"\\n"
"""


def write_family(project, version, broken=False):
    text = MARKUP + HIDDEN + version
    source = FAMILY.format(text=text, reason=text, extra=version, broken=broken)
    project.write("families/odd.py", source)


def assert_inert(page):
    assert not any(character in page.source for character in f"{HIDDEN}\0")
    for tag, attributes in page.elements:
        assert not any(name.startswith("on") or name == "style" for name in attributes), (tag, attributes)
        assert attributes.get("src", "/static/").startswith("/static/")
    assert all(link.startswith(("/", "#", "https://", "http://127.0.0.1:")) for link in page.links), (
        page.links
    )


def test_every_page_and_the_report(team, project, visit, document, tmp_path):
    write_family(project, "one")
    project.bless(reason=MARKUP + HIDDEN)
    [record] = (project.root / "goldens/blessings").iterdir()
    claims = {"link": "javascript:alert(1)", "author": MARKUP, "host": MARKUP, "commit": MARKUP}
    claims["tools"] = {MARKUP: {MARKUP: [HIDDEN]}}
    record.write_text(json.dumps(json.loads(record.read_text()) | claims))
    project.commit(MARKUP + HIDDEN)
    team.check(project, "--trunk", base="HEAD", code=0)
    project.git("checkout", "-q", "-b", "<b>topic</b>")
    write_family(project, "two", broken=True)
    project.edit("families/alpha.py", "params=", 'compare="exact", params=')
    project.edit("compiler.py", "nounwind", 'nounwind "<script>alert(1)</script>"')
    project.commit(MARKUP + HIDDEN)
    report = team.check(project, "--html", str(file := tmp_path / "report.html"), code=1)
    team.decide(report, "reject", comment=f"{MARKUP}{HIDDEN}\0")
    team.api("admin", "POST", "/tokens", {"label": MARKUP + HIDDEN})

    admin, seen, words = visit(team, "admin"), set(), {}
    waiting = ["/", f"{report['review']['url']}?q=%00%22%3E%3Cimg+src=x%3E%E2%80%AE"]
    while waiting:
        parts = urlsplit(link := waiting.pop())
        query = parse_qs(parts.query)
        # One visit for each page, case and way of showing it, whatever the filters.
        kind = parts.path, *(str(query.get(name)) for name in ("case", "tab", "view", "prefix")), "q" in query
        if kind not in seen and "/texts/" not in link and not ("tab" in query and "view" in query):
            seen.add(kind)
            assert_inert(page := admin.open(link))
            words[parts.path] = words.get(parts.path, "") + page.words
            waiting += [each for each in page.links if each.startswith("/") and "q" not in query]

    run = urlsplit(report["review"]["url"]).path
    shown = [f"/p/compiler{name}" for name in ("", "/coverage", "/audit", "/access", "/history")]
    for path in (*shown, run, f"{run}/case"):
        assert f"{MARKUP}\\u202e\\u200b\\x1b" in words[path], path
    assert "\\udcff\\x01" in words[f"{run}/case"] and "the rules of alpha" in words[f"{run}/case"]
    assert "javascript:alert(1)" in words["/p/compiler/history"]
    assert "Faults" in words[run] and MARKUP[:20] in words["/p/compiler/drift"]

    standalone = document(file.read_text())
    assert_inert(standalone)
    assert f"ValueError: {MARKUP}" in standalone.words
    assert not {"script", "link", "img"} & {tag for tag, _ in standalone.elements}
