"""Scrub rules, and why nobody can loosen the gate without a blessing."""

import shutil

import pytest


def test_numbered_matches_stay_distinct(one):
    body = 'a, b = ("0x" + os.urandom(6).hex() for _ in "ab")\nreturn f"{a} {b} {a}"'
    project = one(body, toml='scrub = [{ pattern = "0x[0-9a-f]+", replace = "at.{n}" }]')
    project.bless()
    assert project.run("golden", "show", "f/-/-/n=1", "--blessed", code=0).out == "at.0 at.1 at.0"
    assert set(project.statuses(code=0).values()) == {"match"}
    project.edit("families/f.py", "{b} {a}", "{b} {b}")
    assert set(project.statuses(code=1).values()) == {"drift"}


TOP = """
import functools, re
WORD = "five"
def tidy(text): return text.replace("one", "").replace(WORD, "")
def without(word): return lambda text: text.replace(word, "")
def holds(subject): assert subject.text != "six"
"""
OPTIONS = """compare="exact", invariants=[holds], engines={"e": lambda case: "x"},
    scrub=[Scrub("two"), tidy, functools.partial(re.sub, "three", ""), without("four")]"""
LOOSENED = [
    ('"exact"', '"canonical"'),
    ("[holds]", "[]"),
    ('{"e": lambda case: "x"}', "{}"),
    ('kind="text"', 'kind="text", canonicalizer=tidy'),
    *((word, "any") for word in ("one", "two", "three", "four", "five", "six")),
]


def test_each_change_of_rules_fails_though_the_output_is_the_same(one):
    project = one('return "x"', OPTIONS, top=TOP)
    project.bless()
    family = project.root / "families/f.py"
    source = family.read_text()
    for old, new in LOOSENED:
        family.write_text(source.replace(old, new))
        assert list(project.report(code=1)["changed_rules"]) == ["f"], old
    assert "blessed whole" in project.bless("f/*/n=1", code=1).out
    project.bless()
    project.check(code=0)


@pytest.mark.parametrize("option", ['scrub=[lambda text: ""]', 'canonicalizer=lambda text: ""'])
def test_a_rule_that_leaves_nothing_to_compare_is_an_error(one, option):
    assert set(one('return "x"', option).statuses(code=1).values()) == {"error"}


def test_a_rule_that_scrubs_the_projects_path_survives_a_move(one):
    project = one("return __file__", 'scrub=[Scrub(re.escape(os.getcwd()), "root")]', top="import re")
    project.bless()
    moved = project.at(project.root.rename(project.root.with_name("é moved-here")))
    assert set(moved.statuses(code=0).values()) == {"match"}


@pytest.mark.parametrize("value", ['os.environ["TMPDIR"]', "os.path.dirname(os.getcwd())"])
def test_a_rule_that_differs_by_run_or_checkout_is_not_blessed(one, value):
    project = one('return "x"', f"scrub=[Scrub(re.escape({value}))]", top="import re")
    project.at(project.root.parent).commit()
    assert "differs by run or by checkout" in project.bless(code=1).out
    assert not project.goldens()


def test_editing_an_emitter_leaves_a_lambda_above_it_the_same_rule(one):
    project = one('return "x"', "scrub=[lambda text: text.strip()]")
    project.bless()
    project.edit("families/f.py", 'return "x"', 'return "x "')
    project.check(code=0)


def test_a_function_may_use_values_that_differ_by_run_and_by_flavor(one):
    top = """
    TMP, WORD = os.environ["TMPDIR"], os.environ["WORD"]
    def tidy(text): return text.replace(TMP, WORD)
    """
    toml = 'flavors = ["a", "b"]\nflavor.a.env = { WORD = "one" }\nflavor.b.env = { WORD = "two" }'
    project = one('return os.environ["TMPDIR"]', "scrub=[tidy]", top=top, toml=toml)
    project.bless()
    project.check(code=0)
    project.edit("golden.toml", "two", "three")
    assert list(project.report("f/-/a", code=1)["changed_rules"]) == ["f"]


def test_the_cache_sees_an_edit_to_a_module_that_only_a_rule_imports(one):
    top = "def holds(subject):\n    if not subject.text:\n        import limits\n        limits.check()"
    project = one('return "x"', "invariants=[holds]", top=top)
    project.write("limits.py", "def check(): assert False")
    project.bless()
    project.check(code=0)
    project.write("limits.py", "def check(): pass")
    assert list(project.report(code=1)["changed_rules"]) == ["f"]


def test_a_file_that_a_rule_reads_is_pinned(one):
    top = """
    import glob, tempfile, warnings
    def tidy(text):
        import decimal, mimetypes
        print(text, file=open("LOG".lower(), "a"))
        warnings.warn(f"{mimetypes.guess_type('a.c')} {os.getenv('HOME')} {os.getenv('UNSET')}")
        with tempfile.NamedTemporaryFile("w+") as file:
            subprocess.run(["cat", file.name, *glob.glob("lists/*.txt")])
        return text.replace(open("noise").read(), "") + open("lists/a.txt").read()
    """
    project = one('return "x"', "scrub=[tidy]", top=top)
    project.write("noise", "\0")
    project.write("lists/a.txt", "a")
    project.bless()
    project.write("noise", "\0\0")
    assert list(project.report(code=1)["changed_rules"]) == ["f"]


READS = {
    "scrub=[lambda text: text + os.getenv('NOISE', '')]": "the variable NOISE",
    "scrub=[lambda text: text + os.environ['computed'.upper()]]": "the variable COMPUTED",
    "canonicalizer=lambda text: text + open('ignored').read()": "ignored",
    "invariants=[lambda subject: open('TRACKED'.lower()).read() or None]": "tracked",
    "invariants=[lambda subject: [] if os.path.exists('ignored') else 'broken']": "ignored",
    "invariants=[lambda subject: ['broken'] * len(os.listdir('empty'))]": "empty",
    "invariants=[lambda subject: __import__('LIMITS'.lower()).BROKEN]": "limits.py",
    "scrub=[lambda text: text * (1 + subprocess.call(['sh', 'ignored']))]": "ignored",
    "scrub=[lambda text: text * (1 + os.system('echo $NOISE'))]": "the variable NOISE",
    "scrub=[lambda text: text * (1 + os.system('sh tidy.sh'))]": "ignored",
    "launch=lambda case: list(open('ignored'))": "ignored",
}


def test_a_file_that_a_rules_script_names_is_pinned(one):
    top = 'def tidy(text): return subprocess.check_output(["sh", "tidy.sh"], input=text, text=True)'
    project = one('return "x"', "scrub=[tidy]", top=top)
    project.write("tidy.sh", "sed -f noise.txt")
    project.write("noise.txt", "s/a//")
    project.bless()
    project.write("noise.txt", "s/b//")
    assert list(project.report(code=1)["changed_rules"]) == ["f"]


def test_a_rule_that_reads_what_is_not_pinned_cannot_be_blessed(empty):
    families = [f"family(name='f{n:02}', {rule})(lambda case: IR)" for n, rule in enumerate(READS)]
    top = "import os, subprocess\nfrom harness import family\nIR = 'define void @f() {\\nret void\\n}'"
    empty.write("families/f.py", "\n".join([top, *families]))
    empty.write("golden.toml", 'pass_env = ["NOISE"]\nenv = { COMPUTED = "" }')
    for name, text in {
        "ignored": "",
        "tracked": "",
        "limits.py": "BROKEN = []",
        ".gitignore": "ign*",
    }.items():
        empty.write(name, text)
    empty.write("tidy.sh", "cat tracked ignored")
    (empty.root / "empty").mkdir()
    empty.commit()
    for case, read in zip(empty.report("--evidence", "none")["cases"], READS.values(), strict=True):
        [violation] = case["violations"]
        assert f"a rule reads {read}, which is not pinned" in violation["message"]
    empty.bless(code=1)
    assert not empty.goldens()


SHARED = """
import collections, functools, logging, os, re, types
import extras, limits
from harness import family
NOISE, WAIVED, TABLE, MEMO, LOG = re.compile("a"), [], {"deep": [set()]}, {}, []
OPTIONS, COUNTS = types.SimpleNamespace(loose=False), collections.Counter()
class Settings:
    level = 1
    @functools.cached_property
    def computed(self): return 1
SETTINGS, LOGGER = Settings(), logging.getLogger("f")
@functools.cache
def shared(n): return n
def tidy(text):
    LOG.append(LOGGER.info(os.environ["WORD"]))
    return MEMO.setdefault(text, NOISE.sub("", text))
def holds(subject):
    assert shared(1) and [WAIVED, TABLE, OPTIONS, COUNTS, SETTINGS, limits.MOST]
    getattr(extras, "LOOSE", len)
def declare(name, change):
    def emit(case):
        exec(change, globals())
        return f"x{case.params}"
    family(name=name, kind="text", params={"n": [1, 2]}, scrub=[tidy], invariants=[holds])(emit)
"""
CHANGES = {
    "NOISE = re.compile('a|b')": "NOISE",
    "WAIVED.append(1)": "WAIVED",
    "TABLE['deep'][0].add(1)": "TABLE",
    "OPTIONS.loose = True": "OPTIONS",
    "COUNTS['a'] += 1": "COUNTS",
    "SETTINGS.level = 2": "SETTINGS",
    "Settings.level = 2": "SETTINGS",
    "limits.MOST = 2": "MOST",
    "extras.LOOSE = True": "the module extras",
    "len = max": "len",
    "os.environ['WORD'] = 'b'": "WORD",
    "NOISE = re.compile('a'); SETTINGS.computed; shared(2); LOGGER.warning('x')": None,
}


def test_an_emitter_cannot_change_what_a_rule_uses(empty):
    declared = [f"declare('f{n:02}', {change!r})" for n, change in enumerate(CHANGES)]
    empty.write("families/f.py", "\n".join([SHARED, *declared]))
    empty.write("limits.py", "MOST = 1")
    empty.write("extras.py", "")
    empty.write("golden.toml", 'env = { WORD = "a" }')
    cases = empty.report("--evidence", "none", "-j1")["cases"]
    for case, name in zip(cases[1::2], CHANGES.values(), strict=True):
        said = [each["message"].partition(",")[0] for each in case.get("violations", ())]
        assert said == ([f"an emitter changes {name}"] if name else [])


@pytest.mark.parametrize("cache", ["--cache", "--no-cache"])
def test_a_file_that_only_a_rules_program_finds_must_be_pinned(one, cache):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    top = 'def tidy(text): return subprocess.check_output(["make", "-s"], input=text, text=True)'
    project = one('return subprocess.check_output(["cat", "SOURCE".lower()])', "scrub=[tidy]", top=top)
    project.write("Makefile", "all:; @cat")
    project.write("source", "x")
    for case in project.report(cache, "-j1", "--evidence", "none")["cases"]:
        [violation] = case["violations"]
        assert "a rule reads Makefile, which is not pinned" in violation["message"]
    project.edit("families/f.py", '"-s"', '"-sf", "Makefile"')
    project.bless()


def test_an_emitter_cannot_rewrite_a_file_that_a_rule_reads(one):
    project = one(
        'print(n, file=open("noise", "w"))\nreturn "x"', 'scrub=[lambda text: text + open("noise").read()]'
    )
    project.write("noise", "")
    assert "noise as changed during the run" in project.check("--evidence", "none", code=1).out


def test_a_rules_script_may_import_the_projects_modules(one):
    top = 'def tidy(text): return subprocess.check_output([sys.executable, "tidy.py"], input=text, text=True)'
    project = one('return "x"', "scrub=[tidy]", top=f"import sys\n{top}")
    project.write("tidy.py", "import sys, plain\nfrom kit import part\nprint(input())")
    for module in ("plain.py", "kit/__init__.py", "kit/part.py"):
        project.write(module, "")
    assert not any(case.get("violations") for case in project.report("--evidence", "none")["cases"])


def test_a_variable_of_the_project_that_a_rule_reads_is_pinned(one):
    top = 'def tidy(text): return text.replace(os.environ["NOISE"], "")'
    project = one('return "x"', "scrub=[tidy]", 'env = { NOISE = "1", OTHER = "2" }', top)
    project.bless()
    project.edit("golden.toml", '"2"', '"3"')
    project.check(code=0)
    project.edit("golden.toml", '"1"', '"4"')
    assert list(project.report(code=1)["changed_rules"]) == ["f"]


def test_an_invariant_cannot_be_loosened_through_the_table_of_archs(one):
    top = "from harness.invariants import lds_fits\nfrom harness.llvm.archs import ARCHS\n"
    project = one('return "x"', "invariants=[lds_fits]", top=top)
    project.bless()
    project.edit("families/f.py", "ARCHS\n", 'ARCHS\nARCHS["gfx942"] = ARCHS["gfx950"]\n')
    assert "163840" in project.report(code=1)["changed_rules"]["f"]["now"]["facts"]
