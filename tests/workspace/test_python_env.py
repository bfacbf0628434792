import json
import subprocess
import sys

import pytest

from tests.support.repo import Repo
from tests.support.worktrees import Run

FINDER = """
import sys
from importlib.machinery import PathFinder
class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{folder!r}]) if name in ("app", "extra") else None
sys.meta_path.insert(0, Finder)
"""


@pytest.fixture
def app(tmp_path, monkeypatch):
    """A repository with a .venv that is not active."""
    monkeypatch.delenv("VIRTUAL_ENV")
    repo = Repo(tmp_path / "mon dépôt")
    repo.commit({"pyproject.toml": '[project]\nname = "My.App"', ".gitignore": "_version.py\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    return repo


def install(repo, files):
    """As an installer leaves it, with a console script and another distribution's module."""
    site = next(repo.root.glob(".venv/lib/*/site-packages")).relative_to(repo.root)
    info = {"METADATA": "Name: My.App", "RECORD": "".join(f"{name},,\n" for name in files)}
    if not any(name.startswith("app/") for name in files):
        info["direct_url.json"] = json.dumps({"url": repo.root.as_uri()})
    files = {**files, **{f"my_app-1.dist-info/{k}": v for k, v in info.items()}, "dep.py": ""}
    repo.write({f"{site}/{name}": text for name, text in files.items()})
    launcher = f"#!/bin/sh\n'''exec' '{repo.root}/.venv/bin/python' \"$0\" \"$@\"\n' '''\n"
    repo.write({".venv/bin/app": launcher + "import dep, app.main\n"})
    (repo.root / ".venv/bin/app").chmod(0o755)


@pytest.mark.parametrize(
    ("source", "style"),
    [("src", "pth"), (".", "pth"), (".", "finder"), ("src", "regular"), ("code", "finder")],
)
def test_the_worktrees_code_is_what_gets_imported(app, source, style):
    code = {"app/main.py": "print('checkout')", "app/gone.py": "", "extra.py": ""}
    app.commit({f"{source}/{name}": text for name, text in code.items()})
    folder = str(app.root / source)
    finder = {
        "app.pth": "import __editable___app",
        "__editable___app.py": FINDER.format(folder=folder),
    }
    install(app, {"pth": {"app.pth": folder}, "finder": finder, "regular": code}[style])
    run = Run(app)
    desk = run.reserve()
    desk.write({f"{source}/{name}": None for name in code})
    desk.write({f"{source}/app/main.py": "print('worktree')"})
    script = """
        app; .venv/bin/app; cd /; env -i "$(command -v python)" -c 'import app.main'
        for gone in app.gone extra; do python -c "import $gone" 2>&1 | grep -o ModuleNotFound; done
        """
    assert run.says(script, desk.save()).split() == ["worktree"] * 3 + ["ModuleNotFound"] * 2
    assert run.installs == []


def test_a_generated_version_file_is_copied_and_other_build_products_are_named(app):
    app.commit({"app/__init__.py": "from . import _version", ".gitignore": "_version.py\n*.so\n"})
    app.write({"app/_version.py": "print('1.2')", "app/fast.so": ""})
    run = Run(app)
    assert run.says("python -c 'import app'") == "1.2"
    assert "app/fast.so" in run.notes
    assert ".worktreeinclude" in run.notes


def test_the_active_environment_wins_and_uv_run_uses_it(calc):
    calc.write({".venv/bin/python": ""})
    assert "1 passed" in Run(calc).says("uv run pytest -q && ! git status --porcelain | grep .")


def test_a_package_that_the_user_installs_later_is_seen(app):
    before = Run(app).worktrees.environment()
    assert Run(app).gate("python -c 'import dep'").exit_code == 1
    install(app, {})
    assert Run(app).gate("python -c 'import dep'").exit_code == 0
    assert Run(app).worktrees.environment() != before


def test_an_environment_that_came_with_the_clone_is_not_run(repo, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    repo.commit({".venv/bin/python": "#!/bin/sh\ntouch ran\n", "a.py": ""})
    (repo.root / ".venv/bin/python").chmod(0o755)
    Run(repo).worktrees.environment()
    assert not (repo.root / "ran").exists()


def test_the_users_python_named_by_its_full_path_imports_the_worktree(app):
    app.commit({"src/app/main.py": "print('committed')"})
    app.write({"src/app/main.py": "print('checkout')"})
    install(app, {"app.pth": str(app.root / "src")})
    assert Run(app).says(f"'{app.root}/.venv/bin/python' -m app.main") == "committed"


@pytest.mark.parametrize("style", ["editable", "regular"])
def test_nor_does_it_find_a_module_that_the_change_deleted(app, style):
    app.commit({"src/app/main.py": "", "src/extra.py": ""})
    copies = {"app/main.py": "", "extra.py": ""}
    install(app, {"app.pth": str(app.root / "src")} if style == "editable" else copies)
    run = Run(app)
    desk = run.reserve()
    desk.write({"src/extra.py": None})
    ran = run.gate(f"'{app.root}/.venv/bin/python' -c 'import dep, app, extra'", desk.save())
    assert "No module named 'extra'" in ran.output


def test_a_develop_install_keeps_its_metadata(app):
    app.commit({"app.py": ""})
    app.write({"old.egg-info/PKG-INFO": "Name: old\nVersion: 3\n"})
    install(app, {"old.egg-link": f"{app.root}\n.", "easy-install.pth": str(app.root)})
    script = "from importlib.metadata import version; print(version('old'))"
    assert Run(app).says(f'python -c "{script}"') == "3"
