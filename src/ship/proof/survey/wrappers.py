"""What a command really runs, behind task runners, package scripts and launchers."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ship.proof.survey import recipes, tox
from ship.proof.survey.checks import Checks
from ship.proof.survey.nox import nox
from ship.proof.survey.recipes import Book, Recipe
from ship.proof.survey.shell import Call, calls, unquoted, within
from ship.proof.survey.tree import Tree, joined

Choice = tuple[list[str], list[str]]
"""The recipes that a call names, and the words that it passes on to the last command."""

_DEEPEST = 30
_EVERY_PACKAGE = {"-r", "--recursive", "--workspaces", "-ws", "--workspace", "-w", "--filter", "-F"}
_LAUNCHERS: dict[str, tuple[str, ...]] = {
    "xargs": ("-n", "-P", "-I"),
    "timeout": ("-k", "-s"),
    "xvfb-run": ("-n", "-s", "--server-args"),
}
_OWN_COMMANDS = {"bun": ("test", "build", "install"), "composer": ("install", "update")}


@dataclass(frozen=True)
class Wrapper:
    files: tuple[str, ...]
    read: Callable[[Tree, str], Book]
    choose: Callable[[str, list[str], Book], Choice]
    folder_flags: tuple[str, ...] = ()
    isolated: bool = False
    """It makes environments of its own, and so brings its own programs."""


def _plain(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-") and "=" not in word]


def _after(flags: str, words: list[str]) -> list[str]:
    """The values of a flag, as in `-e a,b` or `-s a b`."""
    own = " ".join(words).partition(" -- ")[0]
    found = re.findall(rf"(?:^| )(?:{flags})[ =]?((?:[^\s-]\S* ?)+)", own)
    return [name for names in found for name in re.split(r"[\s,]+", names) if name]


def _targets(program: str, words: list[str], book: Book) -> Choice:
    default = [name for name in book if not name.startswith(".")][:1]
    return [word for word in _plain(words) if not word.isdigit()] or default, []


def _environments(program: str, words: list[str], book: Book) -> Choice:
    return [tox.environment(name, book) for name in _after("-e", words)] or [tox.DEFAULT], []


def _sessions(program: str, words: list[str], book: Book) -> Choice:
    asked = _after("--sessions?|-s|-e", words)
    return [re.sub(r"(-(pypy)?[\d.]+t?)?(\(.*)?$", "", name) for name in asked] or [tox.DEFAULT], []


def _patterns(program: str, words: list[str], book: Book) -> Choice:
    return [name for pattern in _plain(words) for name in book if fnmatchcase(name, pattern)], []


def _script(program: str, words: list[str], book: Book) -> Choice:
    plain = _plain(words)
    asked = plain[:1] in (["run"], ["run-script"])
    name = next(iter(plain[asked:]), "")
    rest = words[words.index(name) + 1 :] if name else []
    if program == "hatch" and ":" not in name:
        name = f"default:{name}"
    if program == "npm" and name == "t":
        name = "test"
    if not asked and program in ("npm", "pdm", "hatch") and (program, name) != ("npm", "test"):
        return [], []
    if not asked and name in _OWN_COMMANDS.get(program, ()):
        return [], []
    if found := re.fullmatch(r"/\^?([\w:-]*)\.\*\$?/", name):
        return [script for script in book if script.startswith(found[1])], []
    passed = program != "npm" or "--" in rest
    return [name], [word for word in rest if passed and word != "--"]


_FOLDER_FLAGS = ("--prefix", "--dir", "-C", "--cwd")
_SCRIPTS = Wrapper(("package.json",), recipes.scripts, _script, _FOLDER_FLAGS)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TOX_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg")
WRAPPERS = {
    "make": Wrapper(_MAKEFILES, recipes.makefile, _targets, ("-C", "--directory")),
    "just": Wrapper(("justfile", "Justfile", ".justfile"), recipes.justfile, _targets),
    "tox": Wrapper(_TOX_FILES, tox.tox, _environments, isolated=True),
    "nox": Wrapper(("noxfile.py",), nox, _sessions, isolated=True),
    "hatch": Wrapper(("hatch.toml", "pyproject.toml"), recipes.hatch, _script, isolated=True),
    "pdm": Wrapper(("pyproject.toml",), recipes.pdm, _script, isolated=True),
    "poe": Wrapper(("pyproject.toml",), recipes.poe, _script),
    "composer": Wrapper(("composer.json",), recipes.composer, _script),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _SCRIPTS),
    **dict.fromkeys(("run-s", "run-p", "npm-run-all"), replace(_SCRIPTS, choose=_patterns)),
}


@dataclass(frozen=True)
class Step:
    call: Call
    leaf: bool
    """False for a wrapper or launcher, whose own steps follow."""
    depth: int = 0


class Wrappers:
    def __init__(self, tree: Tree, stacks: Iterable[Checks]) -> None:
        self._tree = tree
        self._books: dict[tuple[Wrapper, str], tuple[str, Book]] = {}
        self._launchers = _LAUNCHERS | {k: v for s in stacks for k, v in s.launchers.items()}

    def book(self, program: str, folder: str) -> tuple[str, Book]:
        """The file that a wrapper would read in this folder, and its recipes."""
        wrapper = WRAPPERS[program]
        if (wrapper, folder) not in self._books:
            paths = self._tree.matching(folder, wrapper.files)
            books = ((path, wrapper.read(self._tree, path)) for path in paths)
            self._books[wrapper, folder] = next((b for b in books if b[1]), ("", {}))
        return self._books[wrapper, folder]

    def steps(self, script: str, cwd: str) -> list[Step]:
        return self.expanded(calls(script, cwd))

    def expanded(self, found: Iterable[Call]) -> list[Step]:
        """Each call, followed by those that it makes."""
        return list(self._steps(found, set(), 0))

    def leaves(self, script: str, cwd: str) -> list[Call]:
        return [step.call for step in self.steps(script, cwd) if step.leaf]

    def _steps(self, found: Iterable[Call], seen: set[object], depth: int) -> Iterator[Step]:
        for call in found:
            inner = self._recipes(call, seen)
            # yarn, launchers and shell scripts may bring programs of their own too.
            wrapper = WRAPPERS.get(call.program) if inner is not None else None
            sure = wrapper is not None and not wrapper.isolated and call.program != "yarn"
            if inner is None:
                inner = self._script(call, seen) or self._launched(call)
            yield Step(call, inner is None, depth)
            if inner and depth < _DEEPEST:
                yield from self._steps((within(call, c, sure=sure) for c in inner), seen, depth + 1)

    def _recipes(self, call: Call, seen: set[object]) -> list[Call] | None:
        program, *words = [call.line.partition(" ")[0], *map(unquoted, call.words[1:])]
        if not (wrapper := WRAPPERS.get(program)) or (wrapper is _SCRIPTS and _fans_out(words)):
            return None
        if program == "tox" and not _after("-e", words):
            chosen = (re.fullmatch(r"TOX_?ENV=(.+)", assignment) for assignment in call.env)
            words[:0] = [f"-e{unquoted(found[1])}" for found in chosen if found]
        folder, words = _in_folder(call.cwd, words, wrapper.folder_flags)
        path, book = self.book(program, folder)
        names, passed = wrapper.choose(program, words, book)
        if not book.keys() & names:
            return None
        found = [
            within(call, inner, sure=book[name].sure)
            for name in _with_needs(names, book, path, seen)
            for line in book[name].lines
            for inner in calls(line, folder, call.env)
        ]
        asked = (book[name] for name in book.keys() & names)
        if not found and any(_is_unread(recipe, book, wrapper) for recipe in asked):
            return None
        if found and passed:
            found[-1] = replace(found[-1], words=(*found[-1].words, *passed))
        return found

    def _script(self, call: Call, seen: set[object]) -> list[Call] | None:
        """A shell script of the project's, or one given with `-c`."""
        words = [unquoted(word) for word in call.words]
        shell = words[0] in ("sh", "bash") and len(words) > 1
        if shell and re.fullmatch(r"-\w*c", words[1]):
            return calls(" ".join(words[2:3]), call.cwd, call.env)
        path = joined(call.cwd, words[shell])
        if path in seen or path not in self._tree.files or not (shell or "/" in words[0]):
            return None
        text = self._tree.text(path)
        is_script = shell or re.match(r"#!.*\b(ba|z|da)?sh\b", text)
        # A build tool's own starter, such as `gradlew`, is that tool.
        if not is_script or re.search(r"(^|/)(gradlew|mvnw|configure)$", path):
            return None
        seen.add(path)
        # Such scripts often put an optional folder before each tool: "${PREFIX}pytest".
        text = re.sub(r"(?m)^(\s*)\$\{\w+\}(?=\w)", r"\1", text)
        return calls(text, call.cwd, call.env)

    def _launched(self, call: Call) -> list[Call] | None:
        """`uv run --group dev pytest` launches `pytest`."""
        for launcher, valued in self._launchers.items():
            words = list(call.after(launcher) or ())
            while words and re.fullmatch(r"-(?!m$).*|\d+[smh]?", words[0]):
                del words[: 2 if words[0] in valued else 1]
            if words[:1] == ["-m"] or "".join(words[:1]).endswith(".py"):
                words.insert(0, "python")
            if words:
                words[0] = re.sub(r"(?<=\w)(@|==)[\w.^~]+$", "", words[0])
                return calls(" ".join(words), call.cwd, call.env)
        module = re.match(r"python[\d.]* (-\w+ )*-I?m (tox|nox|hatch|pdm|uv|poetry)\b", call.line)
        return calls(call.line[module.start(2) :], call.cwd, call.env) if module else None


def _is_unread(recipe: Recipe, book: Book, wrapper: Wrapper) -> bool:
    """Its work is in a rule such as `%.ok: %.py`, or in the Python of a nox session."""
    is_blank = not (recipe.needs or any(recipe.lines))
    return bool({*recipe.needs} - book.keys()) or (wrapper.isolated and is_blank)


def _fans_out(words: list[str]) -> bool:
    own = words[: words.index("--")] if "--" in words else words
    return any(word.partition("=")[0] in _EVERY_PACKAGE for word in own)


def _in_folder(cwd: str, words: list[str], flags: tuple[str, ...]) -> tuple[str, list[str]]:
    words = [p for w in words for p in (w.split("=", 1) if w.split("=")[0] in flags else [w])]
    for index, word in enumerate(words[:-1]):
        if word in flags:
            return joined(cwd, words[index + 1]), words[:index] + words[index + 2 :]
    return cwd, words


def _with_needs(names: list[str], book: Book, path: str, seen: set[object]) -> Iterator[str]:
    """Each recipe after those that it needs. Their chain may be too long for recursion."""
    pending = [(name, False) for name in reversed(names)]
    while pending:
        name, ready = pending.pop()
        if ready:
            yield name
        elif name in book and (path, name) not in seen:
            seen.add((path, name))
            pending += [(name, True), *((need, False) for need in reversed(book[name].needs))]
