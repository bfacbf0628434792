import pytest

from ship.workspace import versions
from ship.workspace.preparation import Preparation
from tests.support.worktrees import Run


@pytest.mark.parametrize(
    ("constraint", "allowed", "refused"),
    [
        (">= 18", "26.1.0", "16.0.0"),
        ("^18.2 || >=22", "18.9.0", "20.0.0"),
        ("^0.2.1", "0.2.9", "0.3.0"),
        ("~3.9", "3.9.7", "3.10.0"),
        ("~=3.9", "3.12.0", "4.0.0"),
        ("24.x", "24.3.0", "25.0.0"),
        ("v3.1", "3.1.4", "3.10.0"),
        ("18 - 20", "20.5.0", "21.0.0"),
        (">=2.7, !=3.0.*, <3.13", "3.12.1", "3.0.1"),
    ],
)
def test_ranges_as_each_tool_writes_them(constraint, allowed, refused):
    assert versions.allows(constraint, versions.parse(allowed))
    assert not versions.allows(constraint, versions.parse(refused))


@pytest.mark.parametrize(
    ("files", "tested", "used", "said"),
    [
        ({".nvmrc": "v102\n"}, ("104",), "102.3.0", ""),
        ({".tool-versions": "nodejs 102.1.0\n"}, (), "102.1.0", ""),
        ({"mise.toml": '[tools]\nnode = "104"'}, (), "104.0.0", ""),
        ({}, ("100", "102.x", "106"), "102.3.0", ""),
        ({"package.json": '{"engines": {"node": "^102"}}'}, (), "102.3.0", ""),
        ({".node-version": "101"}, (), "102.3.0", ".node-version names Node 101, which this"),
        ({}, ("105",), "104.0.0", "CI tests on Node 105"),
    ],
)
def test_the_version_that_the_project_names_or_the_nearest(repo, home, files, tested, used, said):
    for version in ("102.1.0", "102.3.0", "104.0.0"):
        node = home / f".nvm/versions/node/v{version}/bin/node"
        node.parent.mkdir(parents=True)
        node.write_text(f"#!/bin/sh\necho {version}\n")
        node.chmod(0o755)
    repo.commit({"package.json": "{}"} | files)
    run = Run(repo)
    run.worktrees.use(Preparation(toolchains={"node": tested}))
    assert run.says("node --version") == used
    assert said in run.notes if said else not run.notes


def test_a_python_version_that_is_not_installed_breaks_nothing(repo, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    repo.commit({".python-version": "3.99\n", "a.py": ""})
    run = Run(repo)
    assert run.says("python -c 'print(1)' && uv run -q --no-project python -c 'print(2)'") == "1\n2"
    assert ".python-version names Python 3.99" in run.notes
