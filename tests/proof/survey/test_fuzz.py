"""Whatever a repository's files hold, inference gives gates or an error that names the file."""

import json
import os
import shutil

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ship.errors import ShipError
from tests.support.repo import CALC

EXAMPLES = int(os.getenv("SHIP_FUZZ_EXAMPLES", "25"))
fuzzed = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))

WORDS = """
    pytest make test npm run tox -e nox -s hatch pdm uv uvx pip install -r cd export sh -c x ./x
    . .. / && || | ; & ( ) $( ` ' " \\ $ ${{ }} { } [ ] matrix.a if then fi << > = A=1 : , ! - @ # %
    * -m python pre-commit coverage report
    git diff --exit-code build lint {posargs} {[a]b} é
"""
KEYS = """
    on pull_request jobs steps run uses with if env strategy matrix include exclude needs a runs-on
    working-directory defaults shell paths types script extends rules variables parallel only image
    local default scripts test workspaces name dependencies devDependencies tool tox env_run_base
    commands deps hatch envs pdm cmd composite project members uv workspace repos hooks id entry
    args files language repo rev package lint stages sequence ref
"""
text = st.lists(st.sampled_from([*WORDS.split(), " ", " ", "\n", "\t", "\0", ""])).flatmap(
    lambda words: st.sampled_from([" ".join(words), "".join(words)])
)
keys = st.sampled_from(KEYS.split())
data = st.recursive(
    text | keys | st.booleans() | st.integers(0, 3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)
table = st.dictionaries(keys, data, max_size=5)
tables = st.dictionaries(keys, table, max_size=3)


def workflow(*steps, job=None):
    jobs = {"a": {"steps": list(steps), **(job or {})}}
    return {".github/workflows/a.yml": json.dumps({"on": "push", "jobs": jobs})}


def run_by(command, files):
    return workflow({"run": command}) | files


def toml(**document):
    return {"pyproject.toml": tomli_w.dumps(document)}


def hooks(repo, hook):
    config = {"repos": [{"repo": "local", **repo, "hooks": [{"id": "mypy", **hook}]}]}
    return run_by("pre-commit run", {".pre-commit-config.yaml": json.dumps(config)})


FILES = {
    "script": text.map(lambda script: workflow({"run": script}, {"run": "pytest"})),
    "step": st.builds(lambda step, job: workflow(step, job=job), table, table),
    "matrix": st.builds(
        lambda m, t: workflow({"run": t}, job={"strategy": {"matrix": m}}), data, text
    ),
    "expression": text.map(lambda t: workflow({"run": f"a ${{{{ {t} }}}}", "if": t})),
    "workflow": data.map(lambda document: {".github/workflows/a.yml": json.dumps(document)}),
    "gitlab": st.builds(
        lambda top, job, script: {
            ".gitlab-ci.yml": json.dumps(top | {"j": job | {"script": script}})
        },
        table,
        table,
        data,
    ),
    "make": st.builds(lambda a, b: run_by("make", {"Makefile": f"{a}\ntest:\n\t{b}"}), text, text),
    "just": text.map(lambda t: run_by("just", {"justfile": f"test:\n  {t}"})),
    "tox.ini": text.map(
        lambda t: run_by("tox", {"tox.ini": "[testenv]\ncommands = " + t.replace("\n", "\n ")})
    ),
    "tox table": table.map(lambda t: run_by("tox", toml(tool={"tox": {"env_run_base": t, **t}}))),
    "nox": st.builds(
        lambda a, b: run_by("nox", {"noxfile.py": f"@session\ndef a(s): s.run({a!r}, *{b!r})"}),
        data,
        data,
    ),
    "hatch": tables.map(lambda t: run_by("hatch run a:a", toml(tool={"hatch": {"envs": t}}))),
    "pdm": data.map(lambda t: run_by("pdm run a", toml(tool={"pdm": {"scripts": t}}))),
    "poe": data.map(lambda t: run_by("poe a", toml(tool={"poe": {"tasks": t}}))),
    "pyproject": tables.map(lambda t: toml(**t)),
    "package.json": data.map(lambda t: run_by("npm test", {"package.json": json.dumps(t)})),
    "scripts": table.map(lambda t: run_by("npm t", {"package.json": json.dumps({"scripts": t})})),
    "pre-commit": st.builds(hooks, table, table),
}


@pytest.mark.parametrize("reader", FILES)
@fuzzed
@given(st.data())
def test_no_file_crashes_inference(repo, inferred, reader, source):
    for path in repo.root.iterdir():
        if path.name != ".git":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    files = source.draw(FILES[reader])
    try:
        found = inferred(CALC | {name: text.encode() for name, text in files.items()})
    except ShipError as error:
        assert any(name in error.cause for name in files), error.cause
    else:
        names = [gate.name for gate in found.gates]
        assert len(names) == len(set(names)) and all(gate.run.strip() for gate in found.gates)
