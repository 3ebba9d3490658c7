"""The Python in a Jupyter notebook."""

import ast
import re
import warnings

import msgspec

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Cell magics whose body is still the learner's Python.
_PYTHON_BODY = {"time", "timeit", "capture", "prun", "writefile", "file"}
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_IPYTHON_LINE = re.compile(r"(?m)^([ \t]*)((?:\w+[ \t]*=[ \t]*)?(?:%%?[A-Za-z]|!(?!=)).*|\?+[\w.]+|[\w.]+\?+)$")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def notebook_code(text: str, limit: int) -> str:
    """The code cells as one program. Raises OverflowError if they hold more than `limit` bytes."""
    cells = msgspec.json.decode(text, type=_Notebook).cells
    code = ["".join(cell.source) for cell in cells if cell.cell_type == "code" and cell.source]
    if sum(len(cell.encode()) for cell in code) > limit:
        raise OverflowError
    return "\n\n".join(plain_cells(code)) + "\n"


def plain_cells(cells: list[str]) -> list[str]:
    """Each cell with comments in place of what only a notebook can run: magics, and the calls that check and submit."""
    ours: set[str] = set()
    return [_without_blocklab(_plain_python(cell.replace("\0", "\ufffd")), ours) for cell in cells]


def _plain_python(cell: str) -> str:
    if (magic := _CELL_MAGIC.match(cell)) and magic[1] not in _PYTHON_BODY:
        return re.sub(r"(?m)^", "# ", cell)
    if not _IPYTHON_LINE.search(cell) or parsed(cell):
        return cell
    # Only now is a line that starts with % or ! known not to continue an expression or a string.
    return _IPYTHON_LINE.sub(lambda line: f"{line[1]}{'pass  ' if line[1] else ''}# {line[2]}", cell)


def _without_blocklab(cell: str, ours: set[str]) -> str:
    """Told by the code, since a cell's tags get lost. `ours` gathers the names that stand for Blocklab and its desk."""
    left_out: set[int] = set()  # line numbers; any number of statements may share one
    for statement in (parsed(cell) or []) if ours or "blocklab" in cell else []:
        if isinstance(statement, DEFINITIONS):
            continue
        nodes = list(ast.walk(statement))
        imported = {name for node in nodes for name in _imported_from_blocklab(node)}
        if imported or any(isinstance(node, ast.Name) and node.id in ours for node in nodes):
            ours |= imported
            if isinstance(statement, ast.Assign):
                ours |= {target.id for target in statement.targets if isinstance(target, ast.Name)}
            left_out.update(range(statement.lineno, (statement.end_lineno or statement.lineno) + 1))
    lines = enumerate(re.split(r"\r\n?|\n", cell), 1)
    return "\n".join(f"# {line}" if number in left_out else line for number, line in lines)


def _imported_from_blocklab(node: ast.AST) -> list[str]:
    match node:
        case ast.ImportFrom(module="blocklab" | "blocklab.jupyter"):
            return [alias.asname or alias.name for alias in node.names]
        case ast.Import(names=[ast.alias("blocklab" | "blocklab.jupyter", name)]):
            return [name or "blocklab"]
    return []


def parsed(cell: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(cell).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
