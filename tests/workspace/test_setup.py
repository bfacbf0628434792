import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from ship import config
from ship.workspace.setup import SetupFailed
from tests.support.worktrees import Run

INSTALL = "mkdir -p deps && cp requirements.txt deps/lib"
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


@pytest.fixture
def custom(repo):
    repo.commit({"requirements.txt": "one\n", "code.txt": ""})
    repo.configure(setup=INSTALL)
    return repo


@pytest.fixture
def wheel(repo):
    """A dependency that needs no registry."""
    with zipfile.ZipFile(repo.root / "dep-1-py3-none-any.whl", "w") as archive:
        archive.writestr("dep.py", "VALUE = 7\n")
        archive.writestr(
            "dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n"
        )
        archive.writestr(
            "dep-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        archive.writestr("dep-1.dist-info/RECORD", "dep.py,,\n")
    repo.git("add", ".")


def test_set_up_runs_again_only_when_a_manifest_changes(custom):
    run = Run(custom)
    run.says("true")
    assert run.says("cat deps/lib", custom.commit({"code.txt": "edited"})) == "one"
    assert len(run.installs) == 1
    assert run.says("cat deps/lib", custom.commit({"requirements.txt": "two\n"})) == "two"


def test_what_set_up_makes_or_edits_is_not_part_of_the_change(custom):
    custom.configure(setup=f"{INSTALL} && echo rewritten > requirements.txt && rm code.txt")
    desk = Run(custom).reserve()
    desk.write({"requirements.txt": "the agent's\n", "new.txt": ""})
    desk.set_up()
    assert desk.changed() == {"requirements.txt": "M", "new.txt": "A"}
    assert desk.read("requirements.txt") == "the agent's\n"


@pytest.mark.parametrize(
    ("meddling", "installs"),
    [
        ("cp -p deps/lib old; echo two > deps/lib; touch -r old deps/lib", 2),
        ("rm deps/lib", 2),
        ("mv deps elsewhere; ln -s elsewhere deps", 2),
        ("echo x > deps/added", 1),
    ],
)
def test_the_next_gate_never_gets_changed_dependencies(custom, meddling, installs):
    run = Run(custom)
    run.says(meddling)
    assert run.says("cat deps/*") == "one"
    assert len(run.installs) == installs


def test_a_failed_set_up_says_why_and_is_tried_again(custom):
    custom.configure(setup="echo no such package; exit 3")
    run = Run(custom)
    for _ in range(2):
        with pytest.raises(SetupFailed) as failure:
            run.gate("true")
        assert failure.value.output.strip() == "no such package"


def test_set_up_cannot_write_to_the_checkout(custom):
    custom.configure(setup=f"touch {custom.root}/installed")
    with pytest.raises(SetupFailed):
        Run(custom).gate("true")
    assert not (custom.root / "installed").exists()


def test_set_up_can_be_turned_off(repo):
    repo.commit({"uv.lock": "not a lock file"})
    repo.configure(setup=False)
    run = Run(repo)
    run.says("true")
    assert run.installs == []


@pytest.mark.skipif(bool(shutil.which("poetry")), reason="Poetry is installed")
def test_without_the_lock_files_tool_the_users_environment_stands_in(repo, monkeypatch):
    repo.commit({"poetry.lock": "", "a.py": ""})
    monkeypatch.setenv("UV_OFFLINE", "1")
    run = Run(repo)
    run.says("python -c 'import pytest'")
    assert "poetry is not installed" in run.notes
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    with pytest.raises(SetupFailed, match=r"poetry\.lock needs poetry"):
        Run(repo).gate("true")


def test_uv_installs_the_test_group_and_a_change_must_keep_the_lock_true(repo, wheel):
    manifest = """
        [project]
        name = "app"
        version = "1"
        [dependency-groups]
        test = ["dep"]
        [tool.uv]
        no-index = true
        sources.dep.path = "dep-1-py3-none-any.whl"
        """
    repo.write({"pyproject.toml": manifest})
    subprocess.run(["uv", "lock", "-q", "--offline"], cwd=repo.root, check=True)
    repo.commit({"pyproject.toml": manifest, "uv.lock": repo.read("uv.lock")})
    run = Run(repo)
    for python in ("python", ".venv/bin/python", "uv run python"):
        assert run.says(f"{python} -c 'import dep; print(dep.VALUE)'") == "7"
    assert len(run.installs) == 1
    stale = {"pyproject.toml": manifest.replace('"1"', '"2"')}
    desk = run.reserve()
    desk.write(stale)
    with pytest.raises(SetupFailed, match="lock"):
        desk.set_up()
    repo.commit(stale)
    assert run.says("git status --porcelain -uno") == ""


def test_pinned_requirements_are_not_installed_into_the_users_environment(repo, wheel):
    repo.commit({"requirements.txt": "--no-index\n-f .\ndep==1\n", "a.py": ""})
    assert Run(repo).says("python -c 'import dep, pytest; print(dep.VALUE)'") == "7"
    assert subprocess.run([sys.executable, "-c", "import dep"], capture_output=True).returncode


@needs_npm
def test_npm_installs_from_the_lock_file_of_a_monorepos_package(repo):
    manifest = json.dumps({"name": "web", "devDependencies": {"dep": "file:dep"}})
    dep = {"web/dep/package.json": '{"version": "1.0.0"}', "web/dep/index.js": "console.log(7)"}
    repo.write({"web/package.json": manifest, **dep})
    lock = ["npm", "install", "--package-lock-only", "--offline", "--no-audit", "--silent"]
    subprocess.run(lock, cwd=repo.root / "web", check=True)
    repo.git("add", ".")
    repo.commit(dep)
    assert Run(repo).says("node -e 'require(\"dep\")'", cwd="web") == "7"
    assert not (repo.root / "web/node_modules").exists()


def test_without_a_lock_file_node_modules_is_a_copy_that_leads_to_the_worktree(repo):
    repo.commit({"package.json": "{}", "packages/own/index.js": "committed"})
    repo.write({"node_modules/dep/index.js": "dep", "packages/own/index.js": "uncommitted"})
    (repo.root / "node_modules/own").symlink_to("../packages/own")
    run = Run(repo)
    assert run.says("cat node_modules/own/*; echo x > node_modules/dep/index.js") == "committed"
    assert repo.read("node_modules/dep/index.js") == run.says("cat node_modules/dep/*") == "dep"


def test_an_installed_copy_of_the_project_is_renewed_when_its_source_changes(repo):
    install = """
        site=$(echo "$VIRTUAL_ENV"/lib/*/site-packages); mkdir "$site/app-1.dist-info"
        cp src/app.py "$site"
        printf '{"url": "file://%s"}' "$PWD" > "$site/app-1.dist-info/direct_url.json"
        """
    repo.commit({"src/app.py": "print('old')"})
    repo.configure(setup=install)
    run = Run(repo)
    assert run.says("python -m app") == "old"
    assert run.says("python -m app", repo.commit({"src/app.py": "print('new')"})) == "new"


@pytest.mark.parametrize(("lock", "told"), [("web/pnpm-lock.yaml", True), ("yarn.lock", False)])
def test_pnpms_settings_do_not_make_npm_warn_in_other_projects(repo, lock, told):
    repo.commit({lock: ""})
    repo.configure(setup=False)
    assert ("npm_config_package_import_method" in Run(repo).says("env")) is told


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_a_prepare_script_builds_again_without_a_second_install(repo):
    scripts = {
        "prepare": "mkdir dist && cp *.txt dist",
        "postinstall": "mkdir -p node_modules/.log && echo ran >> node_modules/.log/runs",
    }
    manifest = json.dumps({"name": "app", "scripts": scripts})
    lock = json.dumps({"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}})
    repo.commit({"package.json": manifest, "package-lock.json": lock, "old.txt": ""})
    run = Run(repo)
    assert run.says("ls dist") == "old.txt"
    changed = repo.commit({"old.txt": None, "new.txt": ""})
    said = run.says("ls dist; cat node_modules/.log/runs", changed)
    assert said.split() == ["new.txt", "ran", "ran"]


def test_set_up_runs_again_for_another_value_of_a_granted_secret(repo, monkeypatch):
    repo.commit({"a.txt": ""})
    repo.configure(setup="echo ${#API_TOKEN} > made")
    grant = {"sandbox": {"setup": {"env": ["API_TOKEN"]}}}
    config.user_file().parent.mkdir(parents=True)
    config.user_file().write_text(json.dumps(grant))
    for length in (20, 30):
        monkeypatch.setenv("API_TOKEN", "x" * length)
        assert Run(repo).says("cat made") == str(length)


@pytest.mark.parametrize("setup", [None, "true"])
def test_a_change_cannot_start_to_use_a_node_package_that_only_the_user_has(repo, setup):
    def package(name, *needs):
        needed = dict.fromkeys(needs, "1.0.0")
        return json.dumps({"name": name, "version": "1.0.0", "dependencies": needed})

    repo.configure(**{"setup": setup} if setup else {})
    base = repo.commit({"package.json": package("app", "top"), "a.js": "require('old')"})
    repo.write({f"node_modules/{n}/package.json": package(n) for n in ("@a/stray", "old", "under")})
    repo.write({"node_modules/top/package.json": package("top", "under")})
    run = Run(repo)
    run.worktrees.compare_with(base)
    change = repo.commit({"b.js": "import x from '@a/stray/x'; require('under'); import('old')"})
    listing = "cd node_modules; dirname */package.json; ls @a"
    assert run.says(listing, change).split() == ["old", "top", "under"]
    assert "stray" in run.says(listing, base)
