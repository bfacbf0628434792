"""Shell text as statements and simple commands. Nothing is run, and words keep their quotes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

lazy import tree_sitter_bash
lazy from tree_sitter import Language, Node, Parser

from ship.proof.survey.tree import joined

UNKNOWN = "$unknown"
"""Stands in a script for a value that cannot be worked out without running something."""

_DEEPEST = 100
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_CONSTANT = re.compile(r"""(\w+)=("[^"$`]*"|'[^']*'|[\w./-]*)""")
_PASSED_ARGUMENTS = re.compile(r'"?\$\{?[@*]\}?"?')
_MOVES_PATH = re.compile(r"\bPATH=|(^|[;&])\s*(source|\.)\s", re.MULTILINE)
_RUNS_A_CHECK = re.compile(r'eval (?!"?(\$\(|`))|(source|\.) \S*(check|test|lint)[\w-]*\.sh\b')
"""Otherwise these two only prepare the shell."""
_SEQUENCES = {"program", "list", "subshell", "compound_statement", "redirected_statement"}
_BRANCHES = {"||", "if_statement", "case_statement", "function_definition", "heredoc_redirect"}
_CAPTURES = {"command_substitution", "process_substitution"}
_FAILS = re.compile(r"\bexit [1-9]")
_LEADING = {"exec", "time", "env", "command"}
CONDITIONS = ("test", "[", "[[")
"""Built into the shell too, but a recipe may check something with them."""
_BUILT_IN = {
    *(".", ":", "alias", "break", "command", "continue", "echo", "eval", "exit", "false", "hash"),
    *("popd", "printf", "read", "return", "set", "shift", "shopt", "source", "trap", "true"),
    *("type", "ulimit", "umask", "wait"),
}


@dataclass(frozen=True)
class Call:
    words: tuple[str, ...]
    cwd: str = "."
    env: tuple[str, ...] = ()
    """Assignments, as written."""
    forgiven: bool = False
    """Its failure is ignored, as in `ruff check || true`."""
    sure: bool = True
    """It is certain to run, and to be looked for on the gate's own PATH."""
    nested: bool = False
    """It stands in a condition, loop, pipeline or substitution, and may mean nothing alone."""
    asserts: bool = False
    """The script fails on its answer, as in `! grep` or `if grep; then exit 1; fi`."""
    captured: bool = False
    """Its output is read, as in `test -z "$(gofmt -l .)"`, and may be its only answer."""

    @property
    def program(self) -> str:
        return unquoted(self.words[0])

    @cached_property
    def line(self) -> str:
        """With the program's folder left out, for comparing."""
        return " ".join([self.program.rpartition("/")[2], *self.words[1:]])

    def after(self, prefix: str) -> tuple[str, ...] | None:
        """The remaining words, if the call starts with these."""
        if not f"{self.line} ".startswith(f"{prefix} "):
            return None
        return self.words[len(prefix.split()) :]


@dataclass(frozen=True)
class Statement:
    """A line of a script, or one side of an `&&`."""

    text: str
    calls: tuple[Call, ...]
    simple: bool
    """One command, with no pipe, redirection or substitution."""


def statements(script: str, cwd: str = ".", env: tuple[str, ...] = ()) -> list[Statement]:
    source = re.sub(r"\\\r?\n", " ", script).encode(errors="replace")
    root = Parser(_bash()).parse(source).root_node
    branches = any(node.type in _BRANCHES for node in _descendants(root))
    reader = _Reader(cwd, env, sure=not (branches or root.has_error or _MOVES_PATH.search(script)))
    found = []
    for node in _sequence(root):
        made = tuple(reader.calls(node, 0, nested=False))
        simple = node.type == "command" and not any(call.nested for call in made)
        detached = node.next_sibling is not None and node.next_sibling.type == "&"
        found.append(Statement(_text(node) + " &" * detached, made, simple and not detached))
    return found


def calls(script: str, cwd: str = ".", env: tuple[str, ...] = ()) -> list[Call]:
    return [call for statement in statements(script, cwd, env) for call in statement.calls]


def within(outer: Call, inner: Call, *, sure: bool = True) -> Call:
    """A call that another one makes."""
    forgiven, sure = outer.forgiven or inner.forgiven, sure and outer.sure and inner.sure
    return replace(inner, forgiven=forgiven, sure=sure, captured=outer.captured or inner.captured)


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word


class _Reader:
    """Follows `cd`, `export` and the script's constants from one command to the next."""

    def __init__(self, cwd: str, env: tuple[str, ...], *, sure: bool) -> None:
        self._cwd, self._env, self._sure = cwd, env, sure
        self._constants = {m[1]: unquoted(m[2]) for m in map(_CONSTANT.fullmatch, env) if m}

    def calls(self, node: Node, depth: int, *, nested: bool) -> Iterator[Call]:
        if depth > _DEEPEST:
            yield Call((UNKNOWN,), self._cwd, sure=False, nested=True)
            return
        cwd, env = self._cwd, self._env
        inside = nested or node.type not in _SEQUENCES
        inside = inside or (node.type == "list" and not _is_chain(node))
        parts = _sequence(node) if _is_chain(node) else node.named_children
        found = [call for part in parts for call in self.calls(part, depth + 1, nested=inside)]
        match node.type:
            case "command":
                found += self._command(node, nested)
            case "test_command" if (up := node.parent) and (up.type in _SEQUENCES or _asserts(up)):
                found.append(Call(tuple(_text(node).split()), cwd, env, sure=False, nested=nested))
            case "variable_assignment" if not nested or _exported(node):
                self._assign(node)
            case "list" if _ignores_failure(node):
                found = [replace(call, forgiven=not call.asserts) for call in found]
            case "subshell" | "command_substitution":
                self._cwd, self._env = cwd, env
            case _:
                pass
        if _asserts(node):
            found = [replace(call, asserts=True) for call in found]
        if node.type in _CAPTURES or (node.parent and _is_piped(node, node.parent)):
            found = [replace(call, captured=True) for call in found]
        yield from found

    def _assign(self, node: Node) -> None:
        if constant := _CONSTANT.fullmatch(_text(node)):
            self._constants.setdefault(constant[1], unquoted(constant[2]))
        if _exported(node):
            self._env += (_text(node),)

    def _command(self, node: Node, nested: bool) -> Iterator[Call]:
        texts = (_text(part) for part in node.named_children if "redirect" not in part.type)
        words = [w for t in texts if not _PASSED_ARGUMENTS.fullmatch(t) for w in self._expanded(t)]
        assigned = []
        while words and (words[0] in _LEADING or _ASSIGNMENT.match(words[0])):
            if words[0] in ("env", "command") and "".join(words[1:2]).startswith("-"):
                break
            if (word := words.pop(0)) not in _LEADING:
                assigned.append(word)
        if _RUNS_A_CHECK.match(" ".join(words)):
            yield Call(tuple(words), self._cwd, (*self._env, *assigned), sure=False, nested=nested)
        if not words or not unquoted(words[0]).strip("/ ") or words[0] in _BUILT_IN:
            return
        if words[0] in ("cd", "pushd"):
            self._cwd = joined(self._cwd, unquoted(words[-1]))
        else:
            sure = self._sure and words[0] not in CONDITIONS
            yield Call(tuple(words), self._cwd, (*self._env, *assigned), sure=sure, nested=nested)

    def _expanded(self, word: str) -> list[str]:
        """With the script's constants filled in, as in `${PREFIX}mypy $SOURCES`."""
        if word.startswith("'"):
            return [word]
        filled = re.sub(r"\$\{?(\w+)\}?", lambda m: self._constants.get(m[1], m[0]), word)
        return filled.split() if filled != word and word[0] == "$" else [filled] * bool(filled)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _operator(node: Node) -> str:
    between = (part.type for part in node.children if not part.is_named)
    return next(between, "") if node.type == "list" else ""


def _is_chain(node: Node) -> bool:
    """`a && b`, of which each must pass. In `a && exit 1`, the first must fail."""
    return _operator(node) == "&&" and not _FAILS.search(_text(node.children[-1]))


def _asserts(node: Node) -> bool:
    if node.type in ("negated_command", "pipeline"):
        return _text(node)[:1] == "!" and node.parent is not None and node.parent.type in _SEQUENCES
    is_choice = node.type == "if_statement" or (node.type == "list" and not _is_chain(node))
    return is_choice and bool(_FAILS.search(_text(node)))


def _is_piped(node: Node, parent: Node) -> bool:
    return parent.type == "pipeline" and node != parent.named_children[-1]


def _sequence(node: Node) -> Iterator[Node]:
    """What runs one after another. A long chain of `&&` is too deep for recursion."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type == "program" or _is_chain(node):
            pending += reversed(node.named_children)
        elif node.type != "comment":
            yield node


def _descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += node.children


def _exported(assignment: Node) -> bool:
    parent = assignment.parent
    return parent is not None and parent.children[0].type == "export"


def _ignores_failure(node: Node) -> bool:
    rescue = _text(node.children[-1])
    return _operator(node) == "||" and bool(re.fullmatch(r"true|:|exit 0|echo .*", rescue))
