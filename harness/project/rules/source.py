"""A function's code and the outer names that it uses, read from its source.

Bytecode differs between releases of Python, and so does `ast.dump`. What is spelled here does not.
"""

import ast
import dis
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_NO_EFFECT = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
# Any other field is left out while it is empty or zero, so one that a later Python adds changes nothing.
_SPELLED_IF_ZERO = ("level", "is_async", "simple", "value")
_READING = frozenset(
    """open read read_text read_bytes load loadtxt fromfile exists is_file isfile
    run_path run Popen call check_call check_output system popen getoutput getstatusoutput""".split()
)
_WRITING_MODE = re.compile("[wax][bt+]*")

DottedName = tuple[str, ...]


@dataclass(frozen=True)
class FunctionSource:
    code: object  # Plain data, without comments, docstrings, annotations or layout.
    uses: list[DottedName]  # As ("re", "sub") for `re.sub`. Local names are among them.
    imports: list[ast.Import | ast.ImportFrom]
    strings: frozenset[str] = frozenset()  # As globs, with `*` for each field of an f-string.
    reads_files: bool = False  # Itself, or by starting a program.
    names: frozenset[str] = frozenset()  # Those in annotations too, which `uses` leaves out.


class SourceFile:
    def __init__(self, source: bytes) -> None:
        self._by_line: dict[int, list[_Definition]] = defaultdict(list)
        self.literals: set[str] = set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, _Definition):
                first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                self._by_line[first].append(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.literals.add(node.value)

    def function(self, code: CodeType) -> FunctionSource | None:
        found = [
            n for n in self._by_line[code.co_firstlineno] if getattr(n, "name", "<lambda>") == code.co_name
        ]
        # Of the lambdas on one line, it is the innermost whose body holds one of its instructions.
        found = [node for node in found if _holds(node, code)][-1:] or found
        if not found:
            return None
        # What a decorator did shows in the object that it returned.
        parts = [part for node in found for part in (node.args, *_body(node))]
        inside = [node for part in parts for node in ast.walk(part)]
        imports = [node for node in inside if isinstance(node, ast.Import | ast.ImportFrom)]
        uses = {use for part in parts for use in _uses(part)}
        calls = [node for node in inside if isinstance(node, ast.Call)]
        for module in filter(None, map(_imported_by, calls)):
            imports.append(ast.Import([ast.alias(module, f"<{module}>")]))
            uses.add((f"<{module}>",))
        strings = frozenset(filter(None, map(_as_glob, inside)))
        names = frozenset(node.id for node in inside if isinstance(node, ast.Name))
        return FunctionSource(_plain(parts), sorted(uses), imports, strings, any(map(_reads, calls)), names)


def compiled_function(code: CodeType) -> FunctionSource:
    """For a function that `exec` made. Only this spelling differs between releases of Python."""
    codes = list(_nested(code))
    constants = [
        ascii(c) for each in codes for c in each.co_consts if not isinstance(c, CodeType | frozenset)
    ]
    sets = [sorted(map(ascii, c)) for each in codes for c in each.co_consts if isinstance(c, frozenset)]
    spelled = [[each.co_code.hex(), each.co_names] for each in codes]
    return FunctionSource([spelled, constants, sets], [(name,) for name in sorted(global_names(code))], [])


def global_names(code: CodeType) -> set[str]:
    instructions = (instruction for each in _nested(code) for instruction in dis.get_instructions(each))
    return {each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _imported_by(call: ast.Call) -> str | None:
    match call.args:
        case [ast.Constant(str(module)), *_] if _called(call) in ("import_module", "__import__"):
            return module
    return None


def _reads(call: ast.Call) -> bool:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    writes = any(
        isinstance(each, ast.Constant) and _WRITING_MODE.fullmatch(str(each.value)) for each in given
    )
    return _called(call) in _READING and not writes


def _as_glob(node: ast.AST) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(values):
            return "".join(_as_glob(each) if isinstance(each, ast.Constant) else "*" for each in values)
    return ""


def _body(node: _Definition) -> list[ast.AST]:
    return [node.body] if isinstance(node, ast.Lambda) else list(node.body)


def _holds(node: _Definition, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return True
    body = node.body
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return any(
        first <= (line, column) and (end_line, end_column) <= last
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    )


def _uses(node: ast.AST) -> Iterator[DottedName]:
    attributes: DottedName = ()
    while isinstance(node, ast.Attribute):
        attributes = (node.attr, *attributes)
        node = node.value
    if isinstance(node, ast.Name):
        yield (node.id, *attributes)
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in _NO_EFFECT:
                yield from _uses(child)


def _plain(node: object) -> object:
    match node:
        case list():
            return [_plain(each) for each in node if not _is_comment(each)]
        case ast.Constant(value):
            return ascii(value)
        case ast.JoinedStr(values):
            # Releases of Python cut the text of an f-string into different pieces.
            pieces = ([*str(v.value)] if isinstance(v, ast.Constant) else [_plain(v)] for v in values)
            return ["f-string", *(piece for each in pieces for piece in each)]
        case ast.AST():
            fields = {name: _plain(value) for name, value in ast.iter_fields(node) if name not in _NO_EFFECT}
            fields = {name: v for name, v in fields.items() if v or (v == 0 and name in _SPELLED_IF_ZERO)}
            return [type(node).__name__, fields]
    return node


def _is_comment(node: object) -> bool:
    """A docstring, or any other constant that stands alone."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
