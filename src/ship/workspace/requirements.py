"""What a Python package's manifests declare, read without running any of them."""

import ast
import configparser
import posixpath
import re
import shlex
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Specification
from packaging.utils import canonicalize_name

from ship.nested import dig
from ship.workspace import versions
from ship.workspace.recipes import Read, for_gates, table, toml

_NATIVE = re.compile(
    r"\bExtension\b|ext[-_]modules|cffi_modules|[Cc]ython|mypyc|maturin|mesonpy|scikit[-_]build"
    r"|setuptools[-_]rust|pybind11"
)
_RUNTIME_FILE = re.compile(r"requirements\.(txt|lock)|requirements/(base|common)\.txt")
_USUAL_EXTRAS = ("test", "tests", "testing", "dev", "lint", "typing")
_FILE_OPTION = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)")


@dataclass(frozen=True)
class Requirement:
    arguments: tuple[str, ...]
    """For `uv pip install`, in the package's folder."""
    content: str = ""
    """What the arguments refer to, so that an edit there makes this another requirement."""
    runtime: bool = field(default=False, compare=False)
    """The code itself needs it, and not only its tests or checks."""

    def __str__(self) -> str:
        return " ".join(self.arguments)

    @property
    def specification(self) -> Specification | None:
        return _specification(self.arguments[0])

    @property
    def name(self) -> str:
        """Empty unless it asks for one distribution by name."""
        return canonicalize_name(found.name) if (found := self.specification) else ""


PROJECT = Requirement(("-e", "."))


class Manifests:
    """Those of one folder. `siblings` gives the folders of the repository's distributions."""

    def __init__(self, folder: str, read: Read, siblings: Mapping[str, str]) -> None:
        self._folder, self._siblings = folder, siblings
        self._read: Read = lambda name: read(posixpath.normpath(posixpath.join(folder, name)))
        self._text = self._read("pyproject.toml")
        self._pyproject, self._pipfile = toml(self._text), toml(self._read("Pipfile"))
        self._project, self._poetry = self._table("project"), self._table("tool", "poetry")

    @property
    def has_build(self) -> bool:
        """Whether it says how it is built, as an application often does not."""
        told = "build-system" in self._pyproject or "setup(" in self._read("setup.py")
        return told and not self._opted_out

    @property
    def is_installable(self) -> bool:
        return self.has_build or ("name" in self._project and not self._opted_out)

    @property
    def is_native(self) -> bool:
        """Whether installing it compiles something."""
        tools = self._table("tool")
        told = [self._table("build-system"), tools.get("setuptools"), dig(tools, "hatch", "build")]
        script = "build" in self._poetry
        return self.has_build and bool(script or _NATIVE.search(f"{told}{self._read('setup.py')}"))

    @property
    def entry_points(self) -> object:
        """Only to compare."""
        keys = ("scripts", "gui-scripts", "entry-points", "plugins")
        tables = [each.get(key) for each in (self._project, self._poetry) for key in keys]
        return tables, self._setuptools.get("entry_points")

    @property
    def indexes(self) -> list[str]:
        """Arguments for the indexes that Poetry or Pipenv would also look in."""
        sources = (*_list(self._poetry.get("source")), *_list(self._pipfile.get("source")))
        sources += (*_list(dig(self._pyproject, "tool", "pdm", "source")),)
        urls = (str(url) for source in sources if (url := dig(source, "url")))
        return [f"--index={url}" for url in urls if "://pypi." not in url and "$" not in url]

    def declared(self, files: Iterable[str]) -> list[Requirement]:
        """With the extras and groups that are for gates. `files` are the manifests to follow."""
        runtime, rest = list(self._runtime()), list[Requirement]()
        for name in files:
            if name.endswith((".txt", ".lock")):
                (runtime if _RUNTIME_FILE.fullmatch(name) else rest).extend(self._file(name))
        rest += (each for name in for_gates(self._extras) for each in self._extra(name))
        rest += (each for name in for_gates(self._groups) for each in self._group(name))
        rest += self._of_other_tools()
        needed = (Requirement(r.arguments, r.content, runtime=r != PROJECT) for r in runtime)
        return list(dict.fromkeys([*needed, *rest]))

    def named(self, line: str, seen: Collection[str] = ()) -> Iterator[Requirement]:
        """`NAME>=1`, `-r FILE`, `--group NAME`, `.[EXTRA]` or `-e PATH`."""
        line = line.strip()
        specification = _specification(line)
        sibling = self._siblings.get(canonicalize_name(specification.name)) if specification else ""
        if own := re.fullmatch(r"(?:-e *|--editable[ =]+)?\./?(?:\[(.*)\])?", line):
            yield PROJECT
            for extra in re.findall(r"[\w.-]+", own[1] or ""):
                yield from self._extra(extra, seen)
        elif specification and sibling == self._folder:
            for extra in sorted(specification.extras):
                yield from self._extra(extra, seen)
        elif specification and sibling and not specification.url:
            extras = f"[{','.join(sorted(specification.extras))}]" if specification.extras else ""
            yield Requirement(("-e", f"./{posixpath.relpath(sibling, self._folder)}{extras}"))
        elif (option := _FILE_OPTION.fullmatch(line)) and "r" in option[1][:3]:
            yield from self._file(option[2], seen)
        elif group := re.fullmatch(r"--group[ =]+(\S+)", line):
            yield from self._group(group[1], seen)
        elif option := re.fullmatch(r"(-e|--editable|-c|--constraint)[ =]*(\S.*)", line):
            yield Requirement((option[1], option[2].replace("file:///${PROJECT_ROOT}", ".")))
        elif line and not line.startswith("-"):
            yield Requirement((line,))

    def _runtime(self) -> Iterator[Requirement]:
        listed = self._setuptools.get("install_requires", [])
        if self._is_dynamic("dependencies") or listed is None or self._has_sources:
            manifest = "pyproject.toml" if self._project else "setup.py"
            yield Requirement(("-r", manifest), self._declarations)
            return
        yield from self._each(self._project.get("dependencies") or listed)
        if "dependencies" not in self._project:
            yield from self._each(_tabled(self._poetry.get("dependencies")))
        yield from self._each(_tabled(self._pipfile.get("packages")))

    def _extra(self, name: str, seen: Collection[str] = ()) -> Iterator[Requirement]:
        listed = _lookup(self._extras, name)
        if f"[{name}]" in seen:
            return
        if isinstance(listed, list) and not self._has_sources:
            yield from self._each(listed, [*seen, f"[{name}]"])
        else:
            yield Requirement(("-e", f".[{name}]"), self._declarations)

    def _group(self, name: str, seen: Collection[str] = ()) -> Iterator[Requirement]:
        if self._has_sources and _lookup(self._table("dependency-groups"), name):
            yield Requirement(("--group", name), self._declarations)
        elif f"({name})" not in seen:
            for entry in _list(_lookup(self._groups, name)):
                included = dig(entry, "include-group")
                line = f"--group {included}" if included else entry
                yield from self._each([line], [*seen, f"({name})"])

    def _of_other_tools(self) -> Iterator[Requirement]:
        yield from self._each(self._setuptools.get("tests_require"))
        yield from self._each(dig(self._pyproject, "tool", "uv", "dev-dependencies"))
        yield from self._each(_tabled(self._poetry.get("dev-dependencies")))
        yield from self._each(_tabled(self._pipfile.get("dev-packages")))
        hatch = table(toml(self._read("hatch.toml")).get("envs"))
        hatch = self._table("tool", "hatch", "envs") | hatch
        for name in dict.fromkeys(["default", *for_gates(hatch)]):
            environment = table(hatch.get(name))
            yield from self._each(environment.get("dependencies"))
            yield from self._each(environment.get("extra-dependencies"))
            for extra in _list(environment.get("features")):
                yield from self._extra(str(extra))
            for group in _list(environment.get("dependency-groups")):
                yield from self._group(str(group))
            if name == "hatch-test" and "dependencies" not in environment:
                yield Requirement(("pytest",))  # Hatch's own default for that environment.

    def _file(self, name: str, seen: Collection[str] = ()) -> Iterator[Requirement]:
        """Line by line, unless it has options or hashes, which hold for the file as a whole."""
        lines = self._lines(posixpath.normpath(name), seen)
        if any(re.search(r"^-(?!e|-editable)|\s--?\w|\$\{", line) for line in lines):
            yield Requirement(("-r", name), "\n".join(lines))
        else:
            yield from self._each(lines, seen)

    def _lines(self, name: str, seen: Collection[str]) -> list[str]:
        lines: list[str] = []
        text = "" if name in seen else re.sub(r"\\\r?\n", " ", self._read(name))
        for line in filter(None, (re.sub(r"(^|\s)#.*", "", t).strip() for t in text.splitlines())):
            option = _FILE_OPTION.fullmatch(line)
            if not option or "://" in line or "c" in option[1][:3]:
                lines.append(line)
            if option:
                included = posixpath.normpath(posixpath.join(posixpath.dirname(name), option[2]))
                lines += self._lines(included, [*seen, name])
        return lines

    def _each(self, lines: object, seen: Collection[str] = ()) -> Iterator[Requirement]:
        for line in lines.splitlines() if isinstance(lines, str) else _list(lines):
            if isinstance(line, str) and not line.lstrip().startswith("#") and "\0" not in line:
                yield from self.named(line, seen)

    @cached_property
    def _extras(self) -> dict[str, Any]:
        """None for one that only a build can list."""
        extras = self._setuptools.get("extras_require", {})
        if extras is None or self._is_dynamic("optional-dependencies"):
            text = self._read("setup.py") + str(self._table("tool", "setuptools", "dynamic"))
            return dict.fromkeys(n for n in _USUAL_EXTRAS if re.search(f"[\"']{n}[\"']", text))
        optional = table(self._poetry.get("dependencies"))
        of_poetry = {
            name: _tabled({n: optional.get(n, "*") for n in map(str, _list(names))}, optional=True)
            for name, names in table(self._poetry.get("extras")).items()
        }
        return table(extras) | of_poetry | table(self._project.get("optional-dependencies"))

    @cached_property
    def _groups(self) -> dict[str, Any]:
        poetry = table(self._poetry.get("group"))
        groups = {name: _tabled(dig(group, "dependencies")) for name, group in poetry.items()}
        pdm = self._table("tool", "pdm", "dev-dependencies")
        return groups | pdm | self._table("dependency-groups")

    @cached_property
    def _setuptools(self) -> dict[str, Any]:
        return _setup_cfg(self._read("setup.cfg")) | _setup_py(self._read("setup.py"))

    @property
    def _declarations(self) -> str:
        tables = (self._project, self._table("dependency-groups"), self._table("tool", "uv"))
        dynamic = re.findall(r"[\w./-]+\.(?:txt|in)\b", self._text + self._read("setup.py"))
        return str([*tables, *map(self._read, ("setup.py", "setup.cfg", *dynamic))])

    @property
    def _has_sources(self) -> bool:
        """Then a name alone does not say where a package comes from."""
        return bool(self._table("tool", "uv", "sources"))

    @property
    def _opted_out(self) -> bool:
        told = [dig(self._pyproject, "tool", "uv", "package"), self._poetry.get("package-mode")]
        return False in (*told, dig(self._pyproject, "tool", "pdm", "distribution"))

    def _is_dynamic(self, key: str) -> bool:
        return key in _list(self._project.get("dynamic")) and not self._poetry

    def _table(self, *keys: str) -> dict[str, Any]:
        return table(dig(self._pyproject, *keys))


def command_line(requirements: Iterable[Requirement]) -> str:
    return shlex.join(argument for each in requirements for argument in each.arguments)


def _specification(line: str) -> Specification | None:
    try:
        return Specification(line)
    except InvalidRequirement:
        return None


def _tabled(listed: object, *, optional: bool = False) -> list[str]:
    """Dependencies as Poetry and Pipenv list them, in pip's words."""
    lines = []
    for name, value in table(listed).items():
        for entry in value if isinstance(value, list) else [value]:
            facts = entry if isinstance(entry, dict) else {"version": entry}
            if name == "python" or (facts.get("optional") and not optional):
                continue
            extras = ",".join(map(str, _list(facts.get("extras"))))
            line = f"{name}[{extras}]" if extras else name
            if "path" in facts:
                path = f"./{facts['path']}".replace("././", "./")
                line = path if path.endswith((".whl", ".gz", ".zip")) else f"-e {path}"
            elif "git" in facts:
                revision = next(
                    filter(None, map(facts.get, ("rev", "ref", "tag", "branch"))), "HEAD"
                )
                line += f" @ git+{facts['git']}@{revision}"
            elif url := facts.get("url") or facts.get("file"):
                line += f" @ {url}"
            elif "||" not in (version := str(facts.get("version", ""))):
                line += versions.pep440(version)
            python = re.findall(r"([<>=!~]+)([^,]+)", versions.pep440(str(facts.get("python", ""))))
            markers = [f"python_version {operator} '{number}'" for operator, number in python]
            markers += [f"({facts['markers']})"] if "markers" in facts else []
            markers += [f"sys_platform == '{facts['platform']}'"] if "platform" in facts else []
            lines.append(f"{line} ; {' and '.join(markers)}" if markers else line)
    return lines


def _setup_py(text: str) -> dict[str, Any]:
    """The lists that it passes to `setup`. None for one that is computed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except SyntaxError, ValueError:
        return {"install_requires": None}
    found: dict[str, Any] = {}
    for key in ("install_requires", "extras_require", "tests_require", "entry_points"):
        if key in text:
            found[key] = None
        given = [n.value for n in ast.walk(module) if isinstance(n, ast.keyword) and n.arg == key]
        with suppress(ValueError, TypeError):
            found |= {key: ast.literal_eval(given[0])} if len(given) == 1 else {}
    return found


def _setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=["#"])
    with suppress(configparser.Error):
        parser.read_string(text)
    sections = {name: dict(parser[name]) for name in parser.sections()}
    options: dict[str, Any] = sections.get("options", {})
    options["entry_points"] = sections.get("options.entry_points")
    extras = sections.get("options.extras_require", {})
    options["extras_require"] = {name: lines.splitlines() for name, lines in extras.items()}
    return {key: None if "file:" in str(value) else value for key, value in options.items()}


def _lookup(entries: Mapping[str, Any], name: str) -> object:
    return {canonicalize_name(str(key)): value for key, value in entries.items()}.get(
        canonicalize_name(name)
    )


def _list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []
