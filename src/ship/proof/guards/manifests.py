"""Manifests hold tool settings, which steer a gate, beside dependencies, which do not."""

import configparser
import io
import json
import posixpath
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

import tomli_w
from wcmatch import fnmatch

from ship.proof.layout import Manifest

Keys = tuple[str, ...]


def with_old_settings(path: str, old: str, new: str, manifest: Manifest) -> str:
    """The new manifest with the old one's tool settings. Unchanged, if they are the same."""
    load, dump = _FORMATS.get(posixpath.splitext(path)[1], (_load_ini, _dump_ini))
    try:
        before, after = (dict(_leaves(load(text))) if text else {} for text in (old, new))
    except ValueError, configparser.Error, AttributeError:
        return old
    leaves = {keys: value for keys, value in after.items() if not _steers(keys, manifest)}
    leaves |= {keys: value for keys, value in before.items() if _steers(keys, manifest)}
    return new if leaves == after else old if leaves == before else dump(_nested(leaves))


def _steers(keys: Keys, manifest: Manifest) -> bool:
    tables = [".".join(keys[:depth]) for depth in range(1, len(keys) + 1)]
    settings, besides = (
        fnmatch.filter(tables, patterns, flags=fnmatch.BRACE)
        for patterns in (manifest.settings, manifest.besides)
    )
    return bool(settings) and not besides


def _leaves(table: dict[str, Any], keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*keys, key))
        else:
            yield (*keys, key), value


def _nested(leaves: dict[Keys, Any]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for (*tables, last), value in leaves.items():
        table = root
        for key in tables:
            table = table.setdefault(key, {})
        table.setdefault(last, {} if value == {} else value)
    return root


def _load_ini(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(sections: dict[str, Any]) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    return text.getvalue()


_FORMATS: dict[str, tuple[Callable[[str], Any], Callable[[dict[str, Any]], str]]] = {
    ".toml": (tomllib.loads, tomli_w.dumps),
    ".json": (json.loads, json.dumps),
}
