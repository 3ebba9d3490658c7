"""The program that a notebook's kernel holds, worked out from the cells that it has run.

A kernel cannot see its notebook's file, which in Colab is on another machine, but it remembers every cell that it ran.
"""

import ast
import symtable
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from blocklab.notebook import DEFINITIONS, parsed, plain_cells


class _Cell(NamedTuple):
    defines: set[str]  # functions and classes
    binds: set[str]  # those, and imports and variables
    changes: set[str]  # as `Block.forward = ...`, `TABLE[0] = ...` and `TABLE.append(...)` do
    reads: set[str]  # as it runs
    mentions: set[str]  # within its functions, which look a name up when they are called
    always: bool


def program(history: list[str]) -> str:
    """The latest version of each function and class, with the cells that they rest on, in the order they were run.

    Earlier drafts and experiments are left out: a training loop that was tried once must not run again in grading.
    """
    # A cell that was run again unchanged counts where it was last run.
    texts = list(reversed(dict.fromkeys(reversed(plain_cells(history)))))
    cells = {number: cell for number, text in enumerate(texts) if (cell := _examine(text))}
    kept: set[int] = set()
    end = len(texts)
    needed = [(name, end) for cell in cells.values() for name in cell.defines]
    asked = set(needed)
    found = [number for number, cell in cells.items() if cell.always] if needed else []
    while needed or found:
        if not found:
            found += _sources(cells, *needed.pop())
        elif (number := found.pop()) not in kept:
            kept.add(number)
            cell = cells[number]
            names = {(name, number) for name in cell.reads} | {(name, end) for name in cell.mentions}
            needed += names - asked
            asked |= names
    return "".join(texts[number].strip("\n") + "\n\n\n" for number in sorted(kept))[:-2]


def _sources(cells: dict[int, _Cell], name: str, before: int) -> Iterator[int]:
    """The cells that gave `name` the value that it had before that cell."""
    for number, cell in reversed(cells.items()):
        if number < before and name in cell.binds | cell.changes:
            yield number
            if name in cell.binds:
                return


def _examine(text: str) -> _Cell | None:
    """None for a cell that is not valid Python: the kernel ran none of it."""
    if not (statements := parsed(text)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(text, "cell", "exec")
    except (SyntaxError, RecursionError):
        return None
    defines = {node.name for node in statements if isinstance(node, DEFINITIONS)}
    binds = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
    changes, always = set(), False
    for node in statements:
        match node:
            case ast.AugAssign(target=target) | ast.Assign(targets=[ast.Attribute() | ast.Subscript() as target]):
                changes.add(_root(target))
            case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend" | "update" | "add"))):
                changes.add(_root(target))
            case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias("*")]):
                always = True
    # What a cell defines or imports and then uses is its own.
    own = defines | {symbol.get_name() for symbol in table.get_symbols() if symbol.is_imported()}
    return _Cell(defines, binds, changes, (reads | changes) - own, set(_globals(table)), always)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    for child in table.get_children():
        yield from (symbol.get_name() for symbol in child.get_symbols() if symbol.is_global())
        yield from _globals(child)
