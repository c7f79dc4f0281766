"""An edit to the compiler runs the families that could see it, and no others."""

import sys
import textwrap

import pytest

from harness.emit.cache import store
from harness.emit.cache.store import CacheEntry, Stored
from harness.emit.cache.versions import Versions
from harness.emit.worker.trace import uses
from harness.outcomes import sha256

FAST = ("--evidence", "none", "-j1")
MOVE = ("# top", "# top\n")
BODY = ("return 11", "return 22")
UNCALLED = "def uncalled():\n    return 11\n"
CLASS = "class Op:\n    add = 1\n"

# By family: a module, whose `get` it calls, and an edit that changes the answer.
HIDDEN = {
    "constants": (UNCALLED + "def get(): return uncalled.__code__.co_consts", BODY),
    "first_line": (UNCALLED + "def get(): return uncalled.__code__.co_firstlineno", MOVE),
    "inner_code": (
        "def outer():\n    return lambda: 11\ndef get(): return outer.__code__.co_consts[-1].co_consts",
        ("11", "22"),
    ),
    "source": (UNCALLED + "def get(): return inspect.getsource(uncalled)", ("11", "11  # note")),
    "cached_line": (UNCALLED + "def get(): return linecache.getline(__file__, 4)", BODY),
    "pickled": (UNCALLED + "def get(): return __import__('marshal').dumps(uncalled.__code__)[:70]", BODY),
    "frame": ("def get(): return sys._getframe().f_lineno", MOVE),
    "caller": ("import where\ndef get(): return where.caller()", MOVE),
    "stack": ("def get(): return traceback.extract_stack(limit=1)[0].lineno", MOVE),
    "raised": (
        "def get():\n    try: 1 / 0\n    except Exception: return traceback.format_exc().split(',')[1]",
        MOVE,
    ),
    "warned": (
        "def get():\n    with warnings.catch_warnings(record=True) as seen: warnings.warn('w')\n"
        "    return seen[0].lineno",
        MOVE,
    ),
    "threaded": (
        UNCALLED
        + "def get():\n    out = []\n    t = threading.Thread(target=lambda: out.append(uncalled()))\n"
        "    return t.start(), t.join(), out",
        BODY,
    ),
    "unstarted": ("def steps():\n    yield 1\ndef get(): return type(steps()).__name__", ("yield", "return")),
    "resumed": (
        "def steps():\n    yield 1\n    yield 11\nit = steps()\nseen = [next(it)]\n"
        "def get(): return seen.extend(it) or seen",
        ("11", "22"),
    ),
    "docstring": ("def f():\n    'one'\ndef get(): return f.__doc__", ("one", "two")),
    "parameter": ("def f(one): pass\ndef get(): return str(inspect.signature(f))", ("one", "two")),
    "class_vars": (CLASS + "def get(): return [n for n in vars(Op).values() if type(n) is int]", MOVE),
    "class_dict": (CLASS + "def get(): return [n for _, n in Op.__dict__.items() if type(n) is int]", MOVE),
    "members": (CLASS + "def get(): return inspect.getmembers(Op(), lambda n: type(n) is int)", MOVE),
    "class_line": (CLASS + "def get(): return Op.__firstlineno__", MOVE),
    "class_format": (CLASS + "def get(): return '{0.__firstlineno__}'.format(Op)", MOVE),
    "class_built": (CLASS + "def get(): return getattr(Op, 'firstlineno'.center(15, '_'))", MOVE),
    "class_copy": (CLASS + "def get(): return [n for n in {**Op.__dict__}.values() if type(n) is int]", MOVE),
    "metaclass": (
        "class Meta(type):\n    def __init__(cls, name, bases, body): cls.seen = str(body)\n"
        "class Op(metaclass=Meta): pass\ndef get(): return Op.seen",
        MOVE,
    ),
    "set_order": (
        "def f(x): return x in {0, 8, 16}\ndef get(): return [*{0, 8, 16}]",
        ("in {0, 8", "in {8, 0"),
    ),
}
# These make every file count, so each has a project of its own.
UNBOUNDED = {
    "traceback": (
        "def get():\n    try: 1 / 0\n    except Exception as e: return e.__traceback__.tb_lineno",
        MOVE,
    ),
    "collector": (
        UNCALLED + "def get(): return [c.co_consts for c in gc.get_referents(uncalled) if inspect.iscode(c)]",
        BODY,
    ),
    "fork": (
        UNCALLED + "def get():\n    if not os.fork(): os._exit(uncalled())\n    return os.wait()[1]",
        BODY,
    ),
    "at_import": ("LINE = sys._getframe().f_lineno\ndef get(): return LINE", MOVE),
}


def write_families(project, modules, is_late):
    project.write("golden.toml", "")
    project.write("where.py", "import sys\ndef caller(): return sys._getframe(1).f_lineno")
    for name, (source, _) in modules.items():
        head = "# top\nimport gc, inspect, linecache, os, sys, threading, traceback, warnings\n"
        project.write(f"m_{name}.py", f"{head}{source}\n")
        project.write(
            f"families/f_{name}.py",
            f"from harness import family\n{'' if is_late else f'import m_{name}'}\n@family(kind='text')\n"
            f"def {name}(case):\n    import m_{name}\n    return repr(m_{name}.get())\n",
        )
    project.bless(*FAST)
    project.check(*FAST, code=0)


def failing(report):
    return {case["id"].partition("/")[0] for case in report["cases"] if case["status"] != "match"}


def test_what_shows_of_code_without_a_call(quick):
    write_families(quick, HIDDEN, is_late=True)  # So that no edit runs another's family.
    assert quick.report(*FAST, code=0)["cache"]["reused"] == len(HIDDEN)
    for name, (_, edit) in HIDDEN.items():
        quick.edit(f"m_{name}.py", *edit)
    assert failing(quick.report(*FAST, code=1)) == set(HIDDEN)


@pytest.mark.parametrize("name", UNBOUNDED)
def test_what_cannot_be_followed_counts_by_file(quick, name, request):
    if name == "fork":
        request.getfixturevalue("strace")
    write_families(quick, {name: UNBOUNDED[name]}, is_late=False)
    assert quick.report(*FAST, code=0)["cache"]["reused"] == 1
    quick.edit(f"m_{name}.py", *UNBOUNDED[name][1])
    assert failing(quick.report(*FAST, code=1)) == {name}


LIB = """
    import dataclasses, enum, inspect, typing
    Color = enum.Enum("Color", "red")
    @dataclasses.dataclass
    class Op:
        n: int = 1
    @typing.overload
    def one(): ...
    def one():
        return 11
    def two():
        return str(inspect.signature(one)), Op().n + 32
    def tidy(text):
        return text.replace("old", "new")
"""


@pytest.mark.parametrize("toml", ["", 'start_method = "spawn"'])
def test_only_the_families_that_ran_a_function(pair, toml):
    files = {"lib.py": LIB}
    project = pair("lib.one()", "import lib", toml=toml, files=files, other="__import__('lib').two()")
    project.check(code=0)
    for file in ("lib.py", "families/a.py"):
        project.write(file, "# A comment.\n" + (project.root / file).read_text())
    project.edit("lib.py", '"new"', '"newer"')
    assert project.report(*FAST, code=0)["cache"]["reused"] == 4
    project.edit("lib.py", "return 11", "return 22")
    assert project.report(*FAST, code=1)["cache"]["ran"] == {"a": "lib.py changed in one"}
    project.edit("lib.py", "return 22", "return 11")
    assert project.report(*FAST, code=0)["cache"]["reused"] == 4
    project.edit("lib.py", "return text", "break; return text")  # It parses, but does not compile.
    assert "cannot be imported" in project.check(code=2).text


def test_a_rule_is_read_again_when_its_file_changes(quick, pair):
    other = "__import__('linecache').getline(sys.modules['lib'].__file__, 13)"  # Reading the rule cached it.
    project = pair("1", "import lib", "scrub=[lib.tidy]", files={"lib.py": LIB}, other=other)
    project.check(code=0)
    project.edit("lib.py", '"new")', '"new")  # Why.')
    assert failing(report := project.report(*FAST, code=1)) == set(report["cache"]["ran"]) == {"b"}
    project.edit("lib.py", '"new"', '"newer"')
    assert "scrub" in project.check("a", code=1).out


def test_going_back_to_a_state_that_was_checked(blessed):
    def check():
        return blessed.report(*FAST, code=0)["cache"]["reused"]

    assert check() == 0
    blessed.git("checkout", "-qb", "other")
    blessed.edit("compiler.py", "def lower", "LEVEL = 3\ndef lower")
    blessed.edit("compiler.py", "%sum, 3", "%sum, 4")
    blessed.bless(*FAST)  # Its results differ, but it contradicts no entry for the first sources.
    blessed.commit()
    assert check() == 0
    for branch in ("main", "other", "main"):
        blessed.git("checkout", "-q", branch)
        assert check() == 8


def test_an_earlier_entry_is_evicted_too(quick, pair):
    project = pair("__import__('resource').getrlimit(7)[0] == 512 or open('x').read()", files={"x": "1"})
    project.check(code=0)
    project.write("x", "2")
    project.check(*FAST, code=1)
    project.write("x", "1")
    project.run("sh", "-c", "ulimit -Sn 512; check-golden --no-cache --evidence none", code=1)
    assert set(project.report(*FAST, code=0)["cache"]["ran"]) == {"a"}


def test_earlier_states_are_bounded(tmp_path):
    def state(size):
        return Stored(families={"a": CacheEntry("x" * size)})

    store.write(file := tmp_path / "digests", state(1), [state(1 << 20)] * 9)
    assert len(store.read_earlier(file)) == 3
    store.write(file, state(2), None)
    assert store.read(file) == state(2) and len(store.read_earlier(file)) == 3
    store.write(file, state(1), [state(1)] * 99)
    assert len(store.read_earlier(file)) == 64


def test_a_copy_that_is_damaged_or_from_another_python_counts_whole(tmp_path):
    old, new = (textwrap.dedent(LIB).encode() + comment for comment in (b"", b"# A comment."))
    (file := tmp_path / "lib.py").write_bytes(new)

    def change(folder, copy, kind):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / sha256(old)).write_bytes(copy)
        return Versions(tmp_path / folder).change(str(file), sha256(old), sha256(new), uses.of(kind))

    kind = uses.question("", uses.ran(0)).strip()
    assert change("good", old, kind) == ""
    assert change("damaged", new, kind) == "changed"
    assert change("other", old, kind.replace(f"{sys.hexversion:x}", "30a00f0")) == "changed"
