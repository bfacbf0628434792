"""The expressions of GitHub and Gitea workflows, as far as they can be known before a run."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from ship.proof.survey.shell import UNKNOWN

_EMBEDDED = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w*-][\w.*-]*|&&|\|\||[=!<>]=|\S")
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_STATUS = {"success": True, "always": True, "failure": False, "cancelled": False}
_COMPLETE = ("matrix", "inputs", "env")
"""In these contexts, a name that is missing is null. In the others it is unknown."""

Context = Mapping[str, Any]


def value(text: Any, context: Context) -> Any:
    """A field that is one expression keeps that expression's type."""
    found = _EMBEDDED.match(text.strip()) if isinstance(text, str) else None
    if found and found[0] == text.strip():
        return _evaluated(found[1], context)
    return rendered(text, context) if isinstance(text, str) else text


def rendered(text: Any, context: Context) -> str:
    if not isinstance(text, str):
        return ""
    return _EMBEDDED.sub(lambda found: _text(_evaluated(found[1], context)), text)


def holds(condition: Any, context: Context) -> bool | None:
    """None if only a run can tell."""
    if not isinstance(condition, str):
        return None
    result = _evaluated(_EMBEDDED.sub(r"(\1)", condition), context)
    return None if result == UNKNOWN else _is_true(result)


def _evaluated(expression: str, context: Context) -> Any:
    try:
        return _Parser(_TOKEN.findall(expression), context).either()
    except IndexError, ValueError, RecursionError:
        return UNKNOWN


class _Parser:
    """Recursive descent, a method for each level of precedence."""

    def __init__(self, tokens: list[str], context: Context) -> None:
        self._tokens, self._context = ["", *reversed(tokens)], context

    def either(self) -> Any:
        left = self._both()
        while self._take("||"):
            right = self._both()
            left = left if _is_true(left) else right
        return left

    def _both(self) -> Any:
        left = self._comparison()
        while self._take("&&"):
            right = self._comparison()
            if _is_true(left) and not (left == UNKNOWN and _is_true(right)):
                left = right
        return left

    def _comparison(self) -> Any:
        left = self._operand()
        while sign := self._take(*_COMPARISONS):
            right = self._operand()
            left = UNKNOWN if UNKNOWN in (left, right) else _compared(sign, left, right)
        return left

    def _operand(self) -> Any:
        token = self._tokens.pop()
        if token == "!":
            return inner if (inner := self._operand()) == UNKNOWN else not _is_true(inner)
        if token == "(":
            return self._arguments()[0]
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if self._take("("):
            return _called(token.lower(), self._arguments())
        if re.fullmatch(r"true|false|null|-?\d[\d.]*", token):
            return json.loads(token)
        path = token.split(".")
        while self._take("["):
            path.append(_text(self.either()))
            self._take("]")
        return self._looked_up(path)

    def _arguments(self) -> list[Any]:
        found = []
        while not self._take(")"):
            found.append(self.either())
            self._take(",")
        return found

    def _looked_up(self, path: list[str]) -> Any:
        found: Any = self._context
        for key in path:
            if isinstance(found, list) or found == UNKNOWN:
                break
            if not isinstance(found, Mapping) or key not in found:
                return None if path[0] in _COMPLETE else UNKNOWN
            found = found[key]
        return found

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in wanted else ""


def _called(function: str, arguments: list[Any]) -> Any:
    words = [_text(argument).lower() for argument in arguments]
    match function, arguments:
        case _ if UNKNOWN in arguments:
            return UNKNOWN
        case "contains", [list(items), _]:
            return words[1] in (_text(item).lower() for item in items)
        case "contains", [_, _]:
            return words[1] in words[0]
        case "startswith", [_, _]:
            return words[0].startswith(words[1])
        case "endswith", [_, _]:
            return words[0].endswith(words[1])
        case "format", [str(template), *values]:
            return re.sub(r"\{(\d+)\}", lambda found: _text(values[int(found[1])]), template)
        case "fromjson", [str(text)]:
            return json.loads(text)
        case _:
            return _STATUS.get(function, UNKNOWN)


def _compared(sign: str, left: Any, right: Any) -> Any:
    """YAML's numbers and booleans were read as text, so both sides are compared as that."""
    sides = [_text(side).lower() for side in (left, right)]
    if sign not in ("==", "!="):
        return _COMPARISONS[sign](*map(float, sides))
    if isinstance(left, bool) or isinstance(right, bool):
        sides = [side or "false" for side in sides]
    return _COMPARISONS[sign](*sides)


def _is_true(result: Any) -> bool:
    return bool(result) and result != "false"


def _text(result: Any) -> str:
    if isinstance(result, dict | list):
        return UNKNOWN
    return result if isinstance(result, str) else "" if result is None else json.dumps(result)
