import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ship.workspace import programs
from ship.workspace.preparation import Preparation
from ship.workspace.setup import SetupFailed
from tests.support import packages
from tests.support.packages import wheel
from tests.support.worktrees import Run


def manifest(*runtime, test=()):
    return {
        "pyproject.toml": f"""
            [project]
            name = "app"
            version = "1"
            dependencies = {list(runtime)}
            optional-dependencies.test = {list(test)}
            [tool.uv]
            package = false
            """
    }


def version(name):
    return f"python -c 'import {name}; print({name}.VERSION)'"


@pytest.fixture
def index(tmp_path, home, monkeypatch):
    """The only one that the user's pip knows. No environment is active."""
    folder = tmp_path / "wheels"
    for name in ("dep", "tool"):
        wheel(folder, name)
    (home / ".pip").mkdir()
    (home / ".pip/pip.conf").write_text(f"[global]\nno-index = true\nfind-links = {folder}\n")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:/usr/bin:/bin")
    return folder


@pytest.fixture
def venv(repo, index):
    """The user's, with version 1 of `dep`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    built = wheel(index, "dep", files={"dep-1.data/scripts/dep": "#!/bin/sh\necho 1\n"})
    install = [programs.uv(), "pip", "install", "-q", "-p", ".venv", built]
    subprocess.run(install, cwd=repo.root, check=True)
    return repo.root / ".venv"


def test_a_fresh_clone_gets_its_test_extra_and_nothing_is_written(repo, index):
    repo.commit(manifest("dep", test=["tool"]))
    run = Run(repo)
    said = run.says(f"{version('dep')}; {version('tool')}; git status --porcelain")
    assert said.split() == ["1", "1"]
    assert repo.git("status", "--porcelain", "--ignored") == ""
    assert Run(repo).says("uv --version && uvx --version").count("uv") >= 2


def test_a_change_gets_the_bases_versions_but_for_those_it_alters(repo, index):
    repo.commit(manifest("dep", "tool"))
    Run(repo).says("true")
    for name in ("dep", "tool", "new"):
        wheel(index, name, "2", ["tool>=2"] if name == "new" else [])
    both = f"{version('dep')}; {version('tool')}"
    for needs, expected in ((("dep>=2", "tool"), "2 1"), (("dep", "tool", "new"), "1 2")):
        desk = (run := Run(repo)).reserve()
        desk.write(manifest(*needs))
        assert run.says(both, desk.save()).split() == expected.split()
    assert Run(repo).says(both).split() == ["1", "1"]
    before = Run(repo).worktrees.environment()
    shutil.rmtree(repo.project.state / "resolved")
    assert Run(repo).says(both).split() == ["2", "2"]
    assert Run(repo).worktrees.environment() != before


def test_only_what_the_users_environment_lacks_is_added_and_never_to_it(repo, index, venv):
    wheel(index, "dep", "2", files={"dep-2.data/scripts/dep": "#!/bin/sh\necho 2\n"})
    repo.commit(manifest("dep", test=["tool"]))
    files = sorted((path, path.lstat().st_mtime_ns) for path in venv.rglob("*.py"))
    run = Run(repo)
    assert run.says(f"{version('dep')}; {version('tool')}; sh .venv/bin/dep").split() == ["1"] * 3
    newer = repo.commit(manifest("dep>=2"))
    assert run.says(f"{version('dep')}; sh .venv/bin/dep", newer).split() == ["2", "2"]
    assert sorted((path, path.lstat().st_mtime_ns) for path in venv.rglob("*.py")) == files
    assert "echo 1" in (venv / "bin/dep").read_text()


def test_what_a_change_stops_declaring_is_gone_unless_another_package_needs_it(repo, index, venv):
    built = [wheel(index, "top", requires=["under", "tool"]), wheel(index, "under")]
    built += [wheel(index, "tool"), wheel(index, "undeclared", requires=["tool"])]
    subprocess.run([programs.uv(), "pip", "install", "-q", "-p", venv, *built], check=True)
    base = repo.commit(manifest("dep", "top", "under"))
    run = Run(repo)
    run.worktrees.compare_with(base)
    found = "for m in dep top under tool; do python -c \"import $m; print('$m')\" 2>&-; done; true"
    described = {
        n: t.replace("[project]", '[project]\ndescription = "top"')
        for n, t in manifest("dep").items()
    }
    assert run.says(found, repo.commit(described)).split() == ["dep", "tool"]
    assert run.says(found, repo.commit(manifest("top"))).split() == ["top", "under", "tool"]
    assert run.says(found, base).split() == ["dep", "top", "under", "tool"]


BACKEND = """
    import tomllib
    from pathlib import Path
    from packages import wheel

    def build_editable(folder, *_, **__):
        scripts = tomllib.loads(Path("pyproject.toml").read_text())["project"].get("scripts", {})
        lines = "".join(f"{name} = {call}\\n" for name, call in scripts.items())
        points = {"app-1.dist-info/entry_points.txt": f"[console_scripts]\\n{lines}"}
        return wheel(Path(folder), "app", files=points).name
    """


def test_a_changes_entry_point_is_there_although_the_user_installed_the_project(repo, venv):
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    text = system + '[project]\nname = "app"\nversion = "1"\n'
    helper = Path(packages.__file__).read_text()
    base = repo.commit({"pyproject.toml": text, "backend.py": BACKEND, "packages.py": helper})
    install = [programs.uv(), "pip", "install", "-q", "-p", venv, "-e", repo.root]
    subprocess.run(install, check=True)
    run = Run(repo)
    run.worktrees.compare_with(base)
    change = repo.commit({"pyproject.toml": text + 'scripts.hello = "builtins:print"\n'})
    assert run.gate("hello", change).exit_code == 0
    assert not (venv / "bin/hello").exists()


def test_a_project_that_names_no_build_system_may_stop_being_installable(repo, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:/usr/bin:/bin")
    text = '[project]\nname = "app"\nversion = "{}"\ndependencies = ["x @ file://{}"]\n'
    built = wheel(repo.root.parent, "x")
    base = repo.commit({"pyproject.toml": text.format(1, built), "app/__init__.py": ""})
    run = Run(repo)
    run.worktrees.compare_with(base)
    run.says("python -c 'import app'")
    if "cannot be installed" in run.notes:
        pytest.skip("needs an index that has setuptools")
    change = repo.commit({"pyproject.toml": text.format(2, built), "other/__init__.py": ""})
    assert run.says("python -c 'import app, other; print(1)'", change) == "1"


def test_a_working_environment_needs_no_index(repo, index, venv):
    shutil.rmtree(index)
    index.mkdir()
    repo.commit(manifest("dep", test=["tool"]))
    run = Run(repo)
    assert run.says(version("dep")) == "1"
    assert "`tool` cannot be installed" in run.notes
    wheel(index, "tool")
    assert Run(repo).says(version("tool")) == "1"


@pytest.mark.parametrize("changed", [manifest("dep==99"), manifest("dep", test=["tool==99"])])
def test_a_version_that_does_not_exist_is_the_changes_fault(repo, venv, changed):
    base = repo.commit(manifest("dep"))
    run = Run(repo)
    run.worktrees.compare_with(base)
    with pytest.raises(SetupFailed, match="==99"):
        run.gate("true", repo.commit(changed))


def test_a_runtime_dependency_that_cannot_be_had_stops_a_fresh_clone(repo, index):
    repo.commit(manifest("absent"))
    with pytest.raises(SetupFailed, match="absent"):
        Run(repo).gate("true")


def test_what_only_ci_names_is_added_and_one_that_is_missing_sinks_no_other(repo, index):
    repo.commit({"a.py": "", "ci/tools.txt": "tool\n"})
    run = Run(repo)
    before = run.worktrees.environment()
    run.worktrees.use(Preparation(requirements={".": ("absent", "dep>=1", "-r ci/tools.txt")}))
    assert run.says(f"{version('dep')}; {version('tool')}").split() == ["1", "1"]
    assert "`absent` cannot be installed" in run.notes
    assert run.worktrees.environment() != before


def test_a_lock_files_versions_stay_when_ci_names_more(repo, index):
    settings = f'no-index = true\nfind-links = ["{index}"]\n'
    repo.write({"pyproject.toml": manifest("dep")["pyproject.toml"] + settings})
    subprocess.run([programs.uv(), "lock", "-q"], cwd=repo.root, check=True)
    repo.git("add", ".")
    repo.commit({"a.py": ""})
    wheel(index, "dep", "2")
    run = Run(repo)
    run.worktrees.use(Preparation(requirements={".": ("dep>=2", "tool")}))
    assert run.says(f"{version('dep')}; {version('tool')}").split() == ["1", "1"]


def test_two_applications_get_their_own_versions(repo, index):
    wheel(index, "dep", "2")
    repo.commit({"a/requirements.txt": "dep==1\n", "b/requirements.txt": "dep==2\n"})
    run = Run(repo)
    assert [run.says(version("dep"), cwd=folder) for folder in "ab"] == ["1", "2"]


def test_the_versions_that_a_change_resolved_hold_for_others_only_once_it_has_landed(repo, index):
    base = repo.commit(manifest("dep"))

    def proved(files, start):
        repo.git("switch", "-q", "--detach", start)
        run = Run(repo)
        run.worktrees.compare_with(start)
        return run.says(version("tool"), repo.commit(files))

    assert proved(manifest("dep", "tool") | {"one": ""}, base) == "1"
    one = repo.head
    wheel(index, "tool", "2")
    assert proved(manifest("dep", "tool") | {"other": ""}, base) == "2"
    assert proved({"next": ""}, one) == "1"


@pytest.mark.parametrize("setup", [None, "true"])
def test_a_change_cannot_start_to_use_a_package_that_only_the_user_has(repo, index, venv, setup):
    built = [wheel(index, name) for name in ("stray", "under", "old", "unused")]
    built.append(wheel(index, "top", requires=["under"]))
    subprocess.run([programs.uv(), "pip", "install", "-q", "-p", venv, *built], check=True)
    repo.configure(**{"setup": setup} if setup else {})
    base = repo.commit(manifest("top", "dep") | {"a.py": "import old"})
    run = Run(repo)
    run.worktrees.compare_with(base)
    names = "stray under old unused dep"
    found = f"for m in {names}; do python -c \"import $m; print('$m')\" 2>&-; done; true"
    importing = repo.commit({"b.py": "import os, stray as s\nfrom under import x\nimport old\n"})
    assert run.says(found, importing).split() == ["under", "old", "unused", "dep"]
    declaring = repo.commit(manifest("top", "stray"))
    assert run.says(found, declaring).split() == ["stray", "under", "old", "unused"]


def test_nor_a_pytest_plugin_that_only_the_user_has(repo, index, venv):
    built = [wheel(index, name) for name in ("pytest_clock", "pytest_old")]
    subprocess.run([programs.uv(), "pip", "install", "-q", "-p", venv, *built], check=True)
    base = repo.commit(manifest("dep") | {"pytest.ini": "addopts = --old"})
    run = Run(repo)
    run.worktrees.compare_with(base)
    change = repo.commit({"pytest.ini": "addopts = --old --clock=5"})
    assert (
        "'pytest_clock'" in run.gate("python -c 'import pytest_old, pytest_clock'", change).output
    )
