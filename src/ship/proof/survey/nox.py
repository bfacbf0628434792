"""nox's sessions as recipes. The file is parsed, never run."""

import ast
import shlex
from collections.abc import Iterator

from ship.proof.survey.recipes import Book, Recipe, installing
from ship.proof.survey.shell import UNKNOWN
from ship.proof.survey.tox import DEFAULT
from ship.proof.survey.tree import Tree

Names = dict[str, ast.expr]

_DEEPEST = 8


def nox(tree: Tree, path: str) -> Book:
    try:
        module = ast.parse(tree.text(path))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return {}
    names: Names = {}
    list(_lines(module.body, names))
    book: Book = {}
    usual = []
    for function in (node for node in module.body if isinstance(node, ast.FunctionDef)):
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator)
            if _name(call.func).endswith("session"):
                options = {option.arg: _words(option.value, names) for option in call.keywords}
                name = "".join(options.get("name", function.name))
                book[name] = Recipe(["\n".join(_lines(function.body, dict(names)))])
                usual += [] if options.get("default") == ["False"] else [name]
    if chosen := names.get("sessions"):
        usual = _words(chosen, names)
    return book | {DEFAULT: Recipe(needs=usual)} if book else {}


def _lines(body: list[ast.stmt], names: Names) -> Iterator[str]:
    for node in body:
        match node:
            case ast.Assign(targets=[target], value=value):
                names[_name(target)] = value
            case ast.If(test=test, body=then, orelse=otherwise):
                # CI seldom passes arguments. Of other branches, the first is the usual one.
                skipped = _name(test) == "posargs"
                yield from _lines(otherwise if skipped else then, names)
            case ast.With(body=inner) | ast.Try(body=inner) | ast.For(body=inner):
                yield from _lines(inner, names)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method)) as call):
                words = [word for part in call.args for word in _words(part, names)]
                if method == "install":
                    yield from installing([word for word in words if word != UNKNOWN])
                elif method in ("run", "run_install", "run_always"):
                    yield " ".join([*_env(call, names), *map(_quoted, words)])
                elif method == "notify":
                    yield " ".join(["nox", "-s", *map(_quoted, words[:1])])
                elif method in ("chdir", "cd"):
                    yield " ".join(["cd", *map(_quoted, words)])
            case _:
                pass


def _words(node: ast.expr, names: Names, depth: int = 0) -> list[str]:
    match node:
        case _ if depth > _DEEPEST:
            pass
        case ast.Constant(value=value):
            return [str(value)]
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            return [word for part in parts[:100] for word in _words(part, names, depth + 2)]
        case ast.Starred(value=inner) | ast.BoolOp(op=ast.Or(), values=[*_, inner]):
            return _words(inner, names, depth)
        case ast.IfExp(test=test, orelse=inner) if _name(test) == "posargs":
            return _words(inner, names, depth)
        case ast.Name(id=name) if name in names:
            return _words(names[name], names, depth + 1)
        case ast.Call(func=function, args=[_, *groups]) if _name(function) == "dependency_groups":
            return [w for group in groups for w in ("--group", *_words(group, names, depth + 1))]
        case _ if _name(node) == "posargs":
            return []
    return [UNKNOWN]


def _env(call: ast.Call, names: Names) -> Iterator[str]:
    for option in call.keywords:
        table = names.get(_name(option.value), option.value)
        if option.arg == "env" and isinstance(table, ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(value, ast.Constant):
                    yield f"{key.value!s}={_quoted(str(value.value))}"


def _name(node: ast.expr) -> str:
    """`posargs`, of `session.posargs` too."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def _quoted(word: str) -> str:
    return word if word == UNKNOWN else shlex.quote(word)
