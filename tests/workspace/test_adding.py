"""The generator adds a dependency with the project's own tool, and the change proves."""

import asyncio
import json
import shutil
import subprocess

import pytest

from ship.workspace import process
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import SetupFailed
from tests.support.packages import tarball, wheel
from tests.support.worktrees import Run

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = []\n'
PYTHON = {
    "uv": ("uv lock", "uv add {}", "uv.lock", {"pyproject.toml": PROJECT}),
    "poetry": (
        "poetry lock",
        "poetry add {}",
        "poetry.lock",
        {"pyproject.toml": PROJECT + "[tool.poetry]\npackage-mode = false\n"},
    ),
    "pdm": (
        "pdm lock",
        "pdm add {}",
        "pdm.lock",
        {"pyproject.toml": PROJECT + "[tool.pdm]\ndistribution = false\n"},
    ),
    "pipenv": ("pipenv lock", "pipenv install {}", "Pipfile.lock", {"Pipfile": "[packages]\n"}),
}
NODE = {
    "npm": "package-lock.json",
    "pnpm": "pnpm-lock.yaml",
    "yarn": "yarn.lock",
    "bun": "bun.lock",
}
either = pytest.mark.parametrize("locked", [True, False])


def needing(tool):
    return pytest.param(tool, marks=pytest.mark.skipif(not shutil.which(tool), reason="missing"))


def generator_runs(repo, command, brief=""):
    desk = Run(repo).reserve()
    desk.reset()
    desk.worktree.expect(brief)
    desk.set_up()
    ran = asyncio.run(process.run(command, desk.worktree.sandbox(Purpose.AGENT)))
    assert ran.exit_code == 0, ran.output
    return desk


def lock(repo, command, name):
    desk = generator_runs(repo, command, f"Add {name}")
    assert desk.changed()[name] == "A"
    repo.git("reset", "--hard", desk.save())


@either
@pytest.mark.parametrize("tool", [*map(needing, NODE)])
def test_for_node(repo, tool, locked):
    version = subprocess.run([tool, "--version"], capture_output=True, text=True).stdout.strip()
    manifest = {"name": "app", "version": "1.0.0", "packageManager": f"{tool}@{version}"}
    manifest["devDependencies"] = {"old": f"file:./{tarball(repo.root, 'old').name}"}
    added = f"dep@file:./{tarball(repo.root, 'dep').name}"
    repo.git("add", ".")
    repo.commit({"package.json": json.dumps(manifest)})
    if locked:
        lock(repo, f"{tool} install", NODE[tool])
    use = 'node -p \'require("old") + require("dep")\''
    desk = generator_runs(repo, f"{tool} add {added} && {use}")
    assert set(desk.changed()) == {"package.json", *[NODE[tool]] * locked}
    assert Run(repo).says(f"{use}; git status --porcelain -uno", desk.save()) == "1.0.01.0.0"


@either
@pytest.mark.parametrize(
    "tool", ["uv", *(pytest.param(tool, marks=pytest.mark.slow) for tool in [*PYTHON][1:])]
)
def test_for_python(repo, tmp_path, monkeypatch, tool, locked):
    """All but uv are fetched from the registry."""
    make, add, name, files = PYTHON[tool]
    repo.commit({**files, "app.py": ""})
    if locked:
        lock(repo, make, name)
    wanted = wheel(tmp_path / "wheels", "cowsay") if tool == "uv" else "cowsay"
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    use = "python -c 'import cowsay'"
    desk = generator_runs(repo, f"{add.format(wanted)} && {use}")
    assert set(desk.changed()) == {*files, *[name] * locked}
    Run(repo).says(use, desk.save())


def test_with_pip_only_what_is_declared_proves(repo, tmp_path, monkeypatch):
    repo.commit({"requirements.txt": "", "app.py": ""})
    built, use = wheel(tmp_path / "wheels", "dep"), "python -c 'import dep'"
    monkeypatch.setenv("PIP_FIND_LINKS", str(built.parent))
    desk = generator_runs(repo, f"pip install --no-index {built} && {use}")
    assert Run(repo).gate(use, desk.save()).exit_code == 1
    desk.write({"requirements.txt": f"{built}\n"})
    Run(repo).says(use, desk.save())


@either
@pytest.mark.parametrize("tool", [needing("cargo")])
def test_for_rust(repo, tool, locked):
    def crate(name):
        return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'

    repo.commit({"Cargo.toml": crate("app"), "vendor/dep/Cargo.toml": crate("dep")})
    repo.commit({"src/lib.rs": "", "vendor/dep/src/lib.rs": ""})
    if locked:
        lock(repo, "cargo fetch", "Cargo.lock")
    desk = generator_runs(repo, "cargo add --path vendor/dep && cargo fetch")
    assert set(desk.changed()) == {"Cargo.toml", *["Cargo.lock"] * locked}
    assert "dep v0.1.0" in Run(repo).says("cargo tree --locked", desk.save())


def test_a_lock_file_stays_in_a_new_package_and_where_it_replaces_another(repo):
    repo.commit({"pyproject.toml": "", "poetry.lock": "", "web/package.json": "{}"})
    repo.configure(setup=False)
    desk = Run(repo).reserve()
    desk.write(dict.fromkeys(["uv.lock", "web/yarn.lock", "new/yarn.lock", "new/package.json"], ""))
    assert set(desk.changed()) == {"new/yarn.lock", "new/package.json"}
    desk.write({"poetry.lock": None})
    assert desk.changed()["uv.lock"] == "A"


@pytest.mark.parametrize("tool", [needing("npm")])
def test_the_users_node_modules_is_added_to_and_hides_no_missing_version(
    repo, tmp_path, monkeypatch, tool
):
    def needs(**versions):
        return {"package.json": json.dumps({"dependencies": versions})}

    monkeypatch.setenv("npm_config_offline", "true")
    base = repo.commit(needs(old="^1"))
    repo.write({"node_modules/old/package.json": '{"name": "old", "version": "1.2.0"}'})
    run = Run(repo)
    run.worktrees.compare_with(base)
    assert (run.says("ls node_modules"), run.notes) == ("old", "")
    added = repo.commit(needs(old="^1", dep=f"file:{tarball(tmp_path, 'dep')}"))
    run = Run(repo)
    run.worktrees.compare_with(base)
    assert run.says("ls node_modules; ls *lock* 2>&-; true", added).split() == ["dep", "old"]
    assert not (repo.root / "node_modules/dep").exists()
    with pytest.raises(SetupFailed):
        run.gate("true", repo.commit(needs(old="99.0.0")))


@pytest.mark.parametrize("tool", [needing("npm")])
@pytest.mark.parametrize(
    "prepare",
    ["git config core.hooksPath .githooks", 'touch "$(git rev-parse --git-path hooks)/pre-commit"'],
)
def test_an_installer_of_git_hooks_neither_fails_nor_reaches_the_repository(repo, tool, prepare):
    repo.commit({"package.json": json.dumps({"scripts": {"prepare": prepare}})})
    assert Run(repo).says("git rev-parse HEAD") == repo.head
    assert "hooksPath" not in (repo.root / ".git/config").read_text()
    assert not (repo.root / ".git/hooks/pre-commit").exists()
