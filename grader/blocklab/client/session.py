"""The program that a notebook's kernel holds, worked out from the cells that it has run.

A kernel cannot see its notebook's file, which in Colab is on another machine, but it remembers every cell that it ran.
"""

import ast
import symtable
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from blocklab.notebook import DEFINITIONS, parsed, plain_cells

_SURE_TO_BIND = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
_CHANGING_METHODS = {"append", "extend", "insert", "update", "add", "setdefault", "sort"}


class _Statement(NamedTuple):
    text: str  # with the comments above it
    defines: set[str]  # functions and classes
    binds: set[str]  # those, and imports and variables
    changes: set[str]  # as `Block.forward = ...` and `TABLE.append(...)` do, and as an `if` or a loop may
    reads: set[str]  # as it runs
    mentions: set[str]  # within its functions, which look a name up when they are called
    always: bool


def program(history: list[str]) -> str:
    """The latest version of each function and class, with the statements that they rest on, in the order they ran.

    Earlier drafts and experiments are left out: a training loop that was tried once must not run again in grading.
    """
    statements = [statement for cell in plain_cells(history) for statement in _statements(cell)]
    end, kept = len(statements), set()
    asked = {(name, end) for statement in statements for name in statement.defines}
    found = [number for name, _ in asked for number in _sources(statements, name, end)]
    found += [number for number, statement in enumerate(statements) if statement.always and asked]
    while found:
        if (number := found.pop()) not in kept:
            kept.add(number)
            statement = statements[number]
            needs = {(name, number) for name in statement.reads} | {(name, end) for name in statement.mentions}
            found += [source for need in needs - asked for source in _sources(statements, *need)]
            asked |= needs
    return "".join(statements[number].text for number in sorted(kept)).lstrip("\n")


def _sources(statements: list[_Statement], name: str, before: int) -> Iterator[int]:
    """The statements that gave `name` the value that it had before that one."""
    for number in reversed(range(before)):
        if name in statements[number].binds:
            yield number
            return
        if name in statements[number].changes:
            yield number


def _statements(cell: str) -> list[_Statement]:
    """Empty for a cell that is not valid Python: the kernel ran none of it."""
    lines, groups, end = f"{cell}\n".split("\n"), list[tuple[int, list[ast.stmt]]](), 0
    for node in parsed(cell) or []:
        if node.lineno > end:  # those that share a line stay together
            groups.append((end, []))
        groups[-1][1].append(node)
        end = node.end_lineno or node.lineno
    try:
        return [
            _examine(("" if start else "\n\n") + "\n".join(lines[start : nodes[-1].end_lineno]) + "\n", nodes)
            for start, nodes in groups
        ]
    except (SyntaxError, RecursionError):
        return []


def _examine(text: str, nodes: list[ast.stmt]) -> _Statement:
    with warnings.catch_warnings(action="ignore"):
        table = symtable.symtable(text, "cell", "exec")
    bound = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
    parts = (part for node in nodes if not isinstance(node, DEFINITIONS) for part in ast.walk(node))
    changed = set(filter(None, map(_changed, parts)))
    sure = all(isinstance(node, _SURE_TO_BIND) for node in nodes)
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    # `import torch.nn` binds torch, but does not take the place of `import torch.optim`.
    sure &= not any("." in (a.asname or a.name) for node in nodes if isinstance(node, ast.Import) for a in node.names)
    return _Statement(
        text,
        defines={node.name for node in nodes if isinstance(node, DEFINITIONS)},
        binds=bound if sure else set(),
        changes=bound | changed,
        reads=reads | changed,
        mentions=set(_globals(table)),
        always=any(node.module == "__future__" or node.names[0].name == "*" for node in imports),
    )


def _changed(node: ast.AST) -> str:
    """The variable that this changes in place, if it does."""
    match node:
        case ast.AugAssign(target) | ast.Attribute(target, ctx=ast.Store()) | ast.Subscript(target, ctx=ast.Store()):
            pass
        case ast.Expr(ast.Call(ast.Attribute(target, method))) if method in _CHANGING_METHODS or method.endswith("_"):
            pass
        case _:
            return ""
    root: ast.expr = target
    while isinstance(root, ast.Attribute | ast.Subscript):
        root = root.value
    return root.id if isinstance(root, ast.Name) else ""


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    for child in table.get_children():
        yield from (symbol.get_name() for symbol in child.get_symbols() if symbol.is_global())
        yield from _globals(child)
