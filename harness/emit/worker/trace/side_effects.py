"""The part of a family's module that could affect other families when it is imported.

Only a short list cannot: imports, plain functions, `@family`, and constants built from the module's
own constants. Any other statement might, as `compiler.LEVEL = 3` does. So might any expression that
names another module's object, since even reading it can run code or use up an iterator. The
definitions that such a statement names count with it.
"""

import ast
from collections import defaultdict

from harness.emit.worker.trace.facts import digest

_HARMLESS = frozenset("dict enumerate float frozenset int len list range set str tuple zip".split())
_DECLARING = frozenset({"family", "Command", "Scrub"})
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_REFLECTING = frozenset({"globals", "locals", "vars", "eval", "exec"})


def effects(module: ast.Module) -> str:
    """A digest that no harmless edit changes. Empty if the module has no effects."""
    binders: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in module.body:
        for name in _bound(statement):
            binders[name].append(statement)
    origins = {name: binders.get(name, []) + binders["*"] for name in _DECLARING}
    ours = {name for name, found in origins.items() if found and all(map(_is_from_harness, found))}
    harmless = (_HARMLESS - binders.keys()) | ours
    foreign = _foreign(module)

    parts = {statement: _effective(statement, harmless, foreign) for statement in module.body}
    waiting = [node for nodes in parts.values() for node in nodes]
    if not waiting:
        return ""
    reached = {"*"}
    # What a module sees when it is first imported depends on which effects came before.
    parts |= {each: [each] for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)}
    while waiting:
        for node in ast.walk(waiting.pop()):
            if isinstance(node, ast.Name) and node.id not in reached:
                reached.add(node.id)
                waiting += binders[node.id]
                parts |= {statement: [statement] for statement in binders[node.id]}
    kept = module.body if reached & _REFLECTING else [node for nodes in parts.values() for node in nodes]
    # A compiler that is handed a function may put its line numbers into debug information.
    return digest([ast.dump(node, include_attributes=isinstance(node, _DEFINITIONS)) for node in kept])


def _foreign(module: ast.Module) -> set[str]:
    """The names that may stand for another module's objects."""
    found: set[str] = set()
    for statement in module.body:
        if not (isinstance(statement, _DEFINITIONS) or _is_from_harness(statement)):
            names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            if (
                "*" in found
                or names & found
                or any(isinstance(node, ast.alias) for node in ast.walk(statement))
            ):
                found.update(_bound(statement))
    return found


def _is_from_harness(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.ImportFrom) or statement.level:
        return False
    return statement.module in ("harness", "harness.invariants")


def _bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    found = []
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            found.append((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.append(node.name)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.append(node.id)
    return found


def _effective(statement: ast.stmt, harmless: frozenset[str], foreign: set[str]) -> list[ast.AST]:
    evaluated: list[ast.AST | None]
    match statement:
        case ast.Import() | ast.ImportFrom():  # What it loads is watched in its own right.
            return []
        case ast.FunctionDef(decorator_list=[]):
            evaluated = [statement.args, statement.returns]
        case ast.FunctionDef(decorator_list=[ast.Name("family")]) if "family" in harmless:
            evaluated = [statement.args, statement.returns]
        case ast.FunctionDef(decorator_list=[ast.Call(ast.Name("family")) as call]) if "family" in harmless:
            evaluated = [statement.args, statement.returns, *call.args, *call.keywords]
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()) | ast.Expr(ast.Constant()):
            evaluated = [statement]
        case _:
            return [statement]
    return [
        node for node in evaluated if node and any(_acts(each, harmless, foreign) for each in ast.walk(node))
    ]


def _acts(node: ast.AST, harmless: frozenset[str], foreign: set[str]) -> bool:
    if isinstance(node, ast.Call) and not (isinstance(node.func, ast.Name) and node.func.id in harmless):
        return True
    if isinstance(node, ast.Name):
        return isinstance(node.ctx, ast.Load) and ("*" in foreign or node.id in foreign)
    return isinstance(node, ast.NamedExpr)
