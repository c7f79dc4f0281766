"""A function's fingerprint follows all that it depends on, and nothing else."""

import ast
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import harness
from harness import invariants
from harness.project.rules.fingerprint import Fingerprints

# Each word in capitals and digits, such as W01, is one thing that the rule depends on.
FILES = {
    "rule_main.py": '''
import collections, configparser, contextlib, dataclasses, enum, functools, logging
import operator, re, string, threading, typing
from fractions import Fraction
from os import environ
from pathlib import Path

import rule_parts.words
import rule_whole
from harness import Scrub
from harness.invariants import lds_fits
from rule_parts.words import helper

NOISE = re.compile("W01", re.I)
TABLE = {"W02": ["W03", {"W04", "b", "c", frozenset("xyz")}], "bytes": b"W05", "big": 1 << 20000}
TABLE["itself"] = TABLE
HERE, LOG, LOCK = Path(__file__).parent / "W06", logging.getLogger("rule"), threading.Lock()
UNUSED = shadowed = "unused"
FIRST, SECOND = (lambda text: text + "W07"), (lambda text: text + "unused")


class Mode(enum.IntEnum):
    LOOSE = len("W08")

    def describe(self):
        return "W09"


class Pair(typing.NamedTuple):
    left: str
    right: str = "b"


class Base:
    __slots__ = ("slot",)
    LIMIT = "W10"

    @staticmethod
    def static():
        return "W11"

    @property
    def late(self):
        return "W12"


@dataclasses.dataclass
class Tidy(Base):
    """Docstring."""

    word: str
    more: list = dataclasses.field(default_factory=lambda: ["W13"])

    def __call__(self, text):
        return super().static() + "W14"

    @functools.cached_property
    def cached(self):
        return "W15"


TIDY = Tidy("W16", [])
TIDY.slot = "W17"
OBJECTS = [
    Mode.LOOSE, Pair("W18"), Scrub("W19"), string.Template("W20"), operator.methodcaller("strip", "W21"),
    functools.partial(re.sub, "W22", count=1), re.compile("W23").sub, "W24".join, Fraction(1, 3),
    collections.defaultdict(lambda: "W25"), collections.OrderedDict(a="W26"), bytearray(b"W27"),
    {Mode.LOOSE, Base}, configparser.ConfigParser({"pattern": "W39"}),
    dataclasses.make_dataclass("Slots", [("w", str, "W40")], slots=True, namespace={"__module__": __name__}),
]


@functools.cache
def cached():
    return "W28"


@contextlib.contextmanager
def managed():
    yield "W29"


def decorated(function):
    word = "W30"
    return functools.wraps(function)(lambda text: function(text) + word)


def odd(n, default=TABLE["bytes"] + b"W31", *, keyword="W32"):
    return n and even(n - 1)


def even(n):
    return n and odd(n - 1) and even.attribute


even.attribute = "W33"


@decorated
def rule(text: str) -> str:
    """Docstring."""
    import json
    from rule_parts import lazy
    shadowed = [NOISE.sub("", each) for each in (text, "W34")]  # Comment.
    LOG.debug(f"a{text!r:>{len(text)}}{{b}}" f"{text=}" "c", LOCK, HERE, environ, lds_fits, shadowed)
    __import__("rule_named").ANY, (HERE.parent / "rule_data" / "patterns.txt").read_text()
    open(f"rule_data/{text}.json")
    return (TABLE, FIRST, TIDY, OBJECTS, cached, managed, odd, helper, json,
            rule_parts.words.OTHER, lazy.late, getattr(rule_whole, text), lambda: "constant")
''',
    "rule_parts/words.py": 'DEEP, OTHER, UNUSED = "W35", "W36", "unused"\ndef helper(): return DEEP\n',
    "rule_parts/lazy.py": 'def late(): return "W37"\ndef other(): return "unused"\n',
    "rule_named.py": 'ANY = "W41"\n',
    "rule_data/patterns.txt": "W42",
    "rule_data/gfx942.json": "W43",
    "rule_data/other.txt": "unused",
    "rule_whole.py": 'ANY = "W38"\n',
}
# Users' pin files hold fingerprints, so a release that changes this one must still accept the old.
PINNED = "rule 1b1100563dd2c8f1"
# Every statement and expression of Python 3.11, with every optional part.
GRAMMAR = """
def rule(a, /, b=1, *c, d, e=2, **f):
    global G
    import os.path as p, re
    from os import sep as s
    from . import sibling
    @a
    class C(b, metaclass=d):
        x: Annotation = 1
        (y): int
        def method(self, z: Annotation) -> Annotation: return super().__private
    async def inner(g: Annotation):
        nonlocal a
        async for g in await a: continue
        async with a as g, b: yield [g async for g in a]
    for i in a: break
    else: pass
    while a: a += -1
    if a and not b or c: del a[1:2:3], b.c
    elif (h := a @ b) < c <= d: assert a, b
    with a as (b, *c): raise a from b
    try: yield from {a, *b}
    except a as error: raise
    else: G = {a: b, **c}
    finally: a = b = ..., None, True, b"", 1.5, 2j, u""
    try: a(b, *c, d=e, **f)
    except* b: pass
    match a:
        case 0 | None | False | [_, *_] | [*_] if c: pass
        case {"k": b, **c} | C(b, d=c) as e: pass
    return [a for a in b if c], {a for a in b}, {a: b for a in c}, (a for a in b), lambda: a if b else f"{a!r:{b}}"
class Annotation: pass
"""  # noqa: E501
NEWER = """
lazy import rule_parts.lazy
lazy import rule_whole, wave
lazy from rule_parts import words
lazy from rule_parts.words import DEEP, helper
lazy from fractions import Fraction
from typing import Literal

class Table(frozendict): pass
type Allowed = Literal["W50"]
VALUES = [frozendict(a="W51"), Table(a="W52"), sentinel("W53"), t"W54{(lambda: 'W55')!r:W56}", Allowed]

def rule[T](text: Undefined) -> T:
    type Inner[U: int, *V, **W = ...] = U
    def inner(other: Table): return t"W57{text!r:W58}", [*a for a in text], {**a for a in text}
    return VALUES, DEEP, helper, words.OTHER, rule_parts.lazy.late, vars(rule_whole), Fraction, wave.open
"""
FILES |= {"rule_grammar.py": GRAMMAR, "rule_newer.py": NEWER}
PINNED_GRAMMAR = "rule 82de1f4ea9420eff"
SCRIPT = """
import contextlib, pathlib, rule_grammar, rule_main
from harness.project.rules.fingerprint import Fingerprints
for module in (rule_main, rule_grammar):
    print(Fingerprints(pathlib.Path.cwd(), contextlib.nullcontext).of(module.rule))
"""


def write(folder, old="", new=""):
    assert not old or any(old in text for text in FILES.values())
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new) if old else text)
    return folder


@pytest.fixture
def fingerprint(tmp_path_factory, monkeypatch):
    """Of the rule after one edit, each time in another folder."""

    def fingerprint(old="", new="", module="rule_main"):
        folder = write(tmp_path_factory.mktemp("rule"), old, new)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(folder), *sys.path])
            try:
                return Fingerprints(folder, nullcontext).of(__import__(module).rule)
            finally:
                for name in [name for name in sys.modules if name.startswith("rule_")]:
                    del sys.modules[name]

    return fingerprint


def test_each_thing_that_a_rule_depends_on_changes_it(fingerprint):
    edits = [(f"W{number:02}", "loosened") for number in range(1, 44)]
    edits += [("re.I", "re.S"), ("count=1", "count=2"), ("Fraction(1, 3)", "Fraction(1, 4)"), ("!r", "!s")]
    assert fingerprint() == PINNED
    assert [old for old, new in edits if fingerprint(old, new) == PINNED] == []


def test_comments_layout_and_unused_code_do_not(fingerprint):
    edits = [
        ("unused", "other"),
        ("Docstring.", "More words."),
        ("  # Comment.", "\n\n    # Moved.\n"),
        ("(text: str) -> str", "(\n    text,\n)"),
        ('"W34"', "'W34'"),
        ("import collections", "\n\n\nimport collections"),
    ]
    assert [old for old, new in edits if fingerprint(old, new) != PINNED] == []


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.15"])
def test_it_is_the_same_in_every_python_and_under_any_hash_seed(tmp_path, python):
    folder = Path(os.environ.get("GOLDEN_TOOLCHAINS", Path(harness.__file__).parents[1] / ".toolchains"))
    installed = [
        *folder.glob(f"python{python}/bin/python"),
        *Path.home().glob(f".pyenv/versions/{python}.*/bin/python"),
    ]
    program = sys.executable if sys.version.startswith(python) else next(iter(installed), None)
    if not program:
        pytest.skip(f"Python {python} is in neither {folder} nor pyenv")
    environment = {"PYTHONPATH": str(Path(harness.__file__).parents[1]), "PYTHONHASHSEED": python[2:]}
    found = subprocess.check_output([program, "-c", SCRIPT], cwd=write(tmp_path), env=environment, text=True)
    assert found.splitlines() == [PINNED, PINNED_GRAMMAR]


def test_the_samples_have_every_statement_expression_and_pattern():
    kinds = {kind for base in (ast.stmt, ast.expr, ast.pattern) for kind in base.__subclasses__()}
    assert kinds - {type(node) for node in ast.walk(ast.parse(GRAMMAR + NEWER))} == set()


@pytest.mark.parametrize("default", [None, 0, False, "", []])
def test_a_field_that_a_later_python_adds_counts_only_where_it_is_used(fingerprint, monkeypatch, default):
    monkeypatch.setattr(ast.Return, "_fields", (*ast.Return._fields, "later"))
    monkeypatch.setattr(ast.Return, "later", default, raising=False)
    assert fingerprint(module="rule_grammar") == PINNED_GRAMMAR
    monkeypatch.setattr(ast.Return, "later", 1)
    assert fingerprint(module="rule_grammar") != PINNED_GRAMMAR


def test_what_only_a_newer_python_can_write_is_pinned(fingerprint):
    def newer(old="", new=""):
        return fingerprint(old, new, "rule_newer")

    pinned, words = newer(), [f"W{number}" for number in (*range(35, 39), *range(50, 59))]
    assert [word for word in words if newer(word, "loosened") == pinned] == []
    assert newer("other: Table", "other") == newer("unused", "other") == pinned
    assert "wave" not in sys.modules
    assert newer("class Table", "DEEP, words, rule_parts, wave\nclass Table") == pinned
    assert newer("\nlazy ", "\n") == pinned


def test_a_function_without_source_is_pinned_by_its_compiled_code(tmp_path):
    def of(source, word="a"):
        return Fingerprints(tmp_path, nullcontext).of(eval(source, {"WORD": word}))

    same = "lambda text: text.strip(WORD + 'x')"
    assert of(same) == of(same)
    assert (
        len({of(same), of(same, "b"), of(same.replace("'x'", "'y'")), of(same.replace("strip", "split"))})
        == 4
    )


def test_every_shipped_invariant_has_a_version():
    shipped = {getattr(invariants, name) for name in invariants.__all__ if name.islower()}
    assert shipped - {invariants.violations} == set(invariants.VERSIONS)
