"""Version ranges as npm, Poetry and PEP 440 write them."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

Version = tuple[int, ...]

_TERM = re.compile(r"(\^|~=|~|[<>!=]=|[<>=])?\s*v?(\d+(?:\.\d+)*)(\.[xX*]|[\w.+-]*)")


def parse(text: str) -> Version:
    """The first version in some text. Empty if there is none."""
    found = re.search(r"\d+(\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def shown(version: Version) -> str:
    return ".".join(map(str, version))


def allows(constraint: str, version: Version) -> bool:
    """A bare version stands for all that begin with it. What cannot be read allows anything."""
    spans = re.sub(r"(\S+) - (\d+)(?![.\d])", lambda m: f">={m[1]} <{int(m[2]) + 1}", constraint)
    choices = re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", spans).split("||")
    try:
        return any(shown(version) in SpecifierSet(pep440(c, bare="=={}.*")) for c in choices)
    except InvalidSpecifier:
        return True


def pep440(constraint: str, bare: str = "=={}") -> str:
    """`^1.2` as `>=1.2,<2`."""
    terms = []
    for operator, number, rest in _TERM.findall(constraint):
        parts, wild = parse(number), rest in (".x", ".X", ".*")
        written = number if wild else number + rest
        if operator in ("^", "~"):
            first = next((place for place, part in enumerate(parts) if part), len(parts) - 1)
            raised = first if operator == "^" else min(1, len(parts) - 1)
            terms.append(f">={written},<{shown((*parts[:raised], parts[raised] + 1))}")
        elif wild and operator in ("", "=", "==", "!="):
            terms.append(f"{'!=' if operator == '!=' else '=='}{number}.*")
        else:
            terms.append(bare.format(written) if operator in ("", "=") else operator + written)
    return ",".join(terms)
