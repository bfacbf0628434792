"""Reading and rewriting Python test files, where a syntax tree can be exact."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_HOOK = re.compile(r"(?i)pytest_?|set_?up|tear_?down|load_tests|collect_ignore|__")
_SET_UP = re.compile(r"(?i)(async)?(set_?up|tear_?down)")
_PATCHES = re.compile(r"(?<![\w.])(setattr|delattr|exec|globals|vars)\(|\.start\(\)|\b_pytest\b")


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError, ValueError, RecursionError:
        return None


def functions(scope: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from functions(node, f"{prefix}{node.name}::")
        elif isinstance(node, Function):
            yield prefix + node.name, node


def reachable(function: Function) -> str:
    """Its body in one spelling, without a docstring or what follows a plain `return`."""
    body = []
    for node in function.body:
        if not _is_docstring(node):
            body.append(ast.unparse(node))
        if isinstance(node, ast.Return):
            break
    return "\n".join(body)


def only_adds(old: str, new: str) -> bool:
    """Whether the old file's tests, and those of other files, must behave as they did."""
    before, after = parse(old), parse(new)
    if before is None or after is None:
        return False
    taken = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    taken |= {name for node in _statements(before) for name in _bound(node)}
    imported = {name for node in _statements(after) if _is_import(node) for name in _bound(node)}
    extras = _extras(before, after)
    return extras is not None and all(
        _is_inert(node, imported) and (not before.body or _is_apart(node, taken)) for node in extras
    )


def loosened(text: str, *, set_up: bool = False) -> str:
    """The file with each statement allowed to fail, so that a missing name fails only its users.

    So are the imports in its functions and, with `set_up`, all that runs unasked around each test.
    """
    if (module := parse(text)) is None:
        return text
    for _, function in functions(module):
        whole = set_up and _runs_unasked(function)
        # A test that only imports checks just that.
        if whole or not all(_is_import(n) or _is_docstring(n) for n in function.body):
            function.body = [_forgiven(n) if whole or _is_import(n) else n for n in function.body]
    return "".join(f"{ast.unparse(_forgiven(node))}\n" for node in _statements(module))


def sabotaged(text: str, names: Collection[str]) -> tuple[str, set[str]]:
    """The file with these tests made to fail at their end, and those that could be."""
    if (module := parse(text)) is None:
        return text, set()
    lines, done = re.split(r"\r\n|\r|\n", text), set()
    for name, function in sorted(dict(functions(module)).items(), key=lambda f: -f[1].lineno):
        plain = all(re.search(r"\b(mark|patch)\b", ast.unparse(d)) for d in function.decorator_list)
        leaves = any(isinstance(node, ast.Return | ast.Yield) for node in ast.walk(function))
        first = function.body[0]
        indent = lines[first.lineno - 1][: first.col_offset]
        if name in names and plain and not leaves and indent.isspace():
            lines.insert(function.end_lineno or 0, f"{indent}assert 1 == 2")
            done.add(name)
    return "\n".join(lines), done


def _forgiven(node: ast.stmt) -> ast.stmt:
    if isinstance(node, ast.ImportFrom) and node.module == "__future__":
        return node
    return ast.Try([node], [ast.ExceptHandler(ast.Name("Exception"), None, [ast.Pass()])], [], [])


def _runs_unasked(function: Function) -> bool:
    marks = " ".join(map(ast.unparse, function.decorator_list))
    return "autouse" in marks or bool(_SET_UP.match(function.name))


def _statements(scope: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    """With one import for each name."""
    for node in scope.body:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        elif not _is_docstring(node):
            yield node


def _extras(
    before: ast.Module | ast.ClassDef, after: ast.Module | ast.ClassDef
) -> list[ast.stmt] | None:
    """The statements that were added, or None if any other was changed, dropped or reordered."""
    pending = [(node, _outline(node)) for node in _statements(before)][::-1]
    extras: list[ast.stmt] = []
    for node in _statements(after):
        if not pending or _outline(node) != pending[-1][1]:
            extras.append(node)
            continue
        old, _ = pending.pop()
        if isinstance(old, ast.ClassDef) and isinstance(node, ast.ClassDef):
            members = _extras(old, node)
            known = {name for member in old.body for name in _bound(member)}
            if members is None or not all(_is_new_test(member, known) for member in members):
                return None
            extras += members
    return None if pending else extras


def _outline(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        return node.name + "".join(map(ast.dump, node.bases + node.keywords + node.decorator_list))
    return ast.dump(node)


def _is_new_test(node: ast.stmt, known: set[str]) -> bool:
    return isinstance(node, Function) and node.name.startswith("test") and node.name not in known


def _is_apart(node: ast.stmt, taken: set[str]) -> bool:
    """A fixture can override one that an old test gets from elsewhere."""
    marks = node.decorator_list if isinstance(node, Function) else []
    fixture = any("fixture" in ast.unparse(mark) for mark in marks)
    return not fixture and not any(
        name in taken or name == "*" or (_HOOK.match(name) and not _is_import(node))
        for name in _bound(node)
    )


def _is_inert(node: ast.stmt, imported: set[str]) -> bool:
    declares = isinstance(node, Function | ast.ClassDef | ast.Assign | ast.AnnAssign)
    source = ast.unparse(node)
    if not (declares or _is_import(node) or source.startswith("if __name__ == '__main__':")):
        return False
    if _PATCHES.search(source) or source.startswith("pytest_plugins"):
        return False
    local = {n.asname or n.name for n in ast.walk(node) if isinstance(n, ast.alias)}
    return not any(
        isinstance(part, ast.Attribute | ast.Subscript)
        and not isinstance(part.ctx, ast.Load)
        and re.split(r"\W", ast.unparse(part))[0] in imported | local
        for part in ast.walk(node)
    )


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, Function | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
