"""What a project finds around its checkout, it finds around a worktree."""

import json
import os
import shutil
import subprocess

import pytest

from ship.workspace.preparation import BuildStep, Preparation
from tests.support.repo import Repo
from tests.support.worktrees import Run


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def crate(name, *paths):
    uses = "".join(f'{os.path.basename(path)} = {{ path = "{path}" }}\n' for path in paths)
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\n[dependencies]\n{uses}'


@pytest.fixture
def app(tmp_path):
    return Repo(tmp_path / "work/app")


@pytest.fixture
def lib(app):
    """A package beside `app`, which names it."""
    lib = Repo(app.root.with_name("lib"))
    lib.commit({"package.json": '{"name": "lib", "version": "1.0.0"}', "index.js": "exports.n = 1"})
    app.commit({"package.json": json.dumps({"dependencies": {"lib": "file:../lib"}})})
    return lib


@needs("npm")
def test_a_node_package_is_installed_and_follows_the_users_edits(app, lib):
    prints, before = """node -p 'require("lib").n'""", Run(app).worktrees.environment()
    assert Run(app).says(prints) == "1"
    lib.write({"index.js": "exports.n = 2"})
    assert Run(app).worktrees.environment() != before
    assert Run(app).says(prints) == "2"


@needs("cargo")
def test_a_crate_further_up_is_found_with_the_crates_that_it_names(app):
    app.write({"../../far/Cargo.toml": crate("far", "../near"), "../../far/src/lib.rs": ""})
    app.write({"../../near/Cargo.toml": crate("near"), "../../near/src/lib.rs": ""})
    Run(app).says("true", app.commit({"src/lib.rs": ""}))
    app.commit({"Cargo.toml": crate("app", "../../far")})
    assert "near v0.1.0" in Run(app).says("cargo tree --offline")
    assert app.git("worktree", "list").count("/tree/work/app ") == 1


def test_a_copy_keeps_what_set_up_made_and_nothing_that_a_gate_did(app, lib):
    app.configure(setup="touch ../lib/built")
    run = Run(app)
    run.says("touch ../lib/left")
    assert run.says("ls ../lib").split() == ["built", "index.js", "package.json"]
    assert len(run.installs) == 1
    run.says("echo edited > ../lib/index.js")
    assert run.says("cat ../lib/index.js ../lib/built") == "exports.n = 1"
    assert lib.git("status", "--porcelain") == ""


def test_what_one_trees_installation_left_in_a_copy_is_gone_for_another(app, lib):
    app.configure(setup="sh install.sh")
    first = app.commit({"install.sh": "touch ../lib/extra; echo edited > ../lib/index.js"})
    second = app.commit({"install.sh": "true"})
    run = Run(app)
    assert run.says("cat ../lib/extra ../lib/index.js", first) == "edited"
    assert run.says("cat ../lib/index.js; ! test -e ../lib/extra", second) == "exports.n = 1"


def test_a_build_that_writes_into_a_copy_does_so_afresh_for_every_tree(app, lib):
    app.configure(setup="touch ../lib/installed.txt")
    first = app.commit({"a.txt": "", "b.txt": ""})
    app.git("rm", "b.txt")
    second = app.commit({"a.txt": "a"})
    run = Run(app)
    run.worktrees.use(Preparation(build=(BuildStep("cp *.txt ../lib"),)))
    for commit, names in (
        (first, "a b installed"),
        (first, "a b installed"),
        (second, "a installed"),
    ):
        assert run.says("echo $(basename -s .txt ../lib/*.txt)", commit) == names
    assert run.installs.count("setting up: touch ../lib/installed.txt") == 1


def test_a_test_runners_settings_name_a_folder_and_a_glob_of_every_neighbour_does_not(app):
    app.write({"../shared/helper.py": "", "../other/package.json": "{}"})
    app.commit(
        {"pytest.ini": "[pytest]\npythonpath = ../shared", "Makefile": "a:; cd b; cp ../* ."}
    )
    assert Run(app).says("ls ..").split() == ["app", "shared"]


def test_only_the_checkout_chooses_what_is_there_and_no_secret_is_copied(app, lib):
    lib.write({".env": "KEY=1", ".gitignore": "*.key", "master.key": "private"})
    app.write({"../other/package.json": "{}", "../data/a.py": "data", "../data/b.txt": "private"})
    app.write({"../.keys/Makefile": "", "../.keys/key": "private"})
    (app.root / "data").symlink_to("../data")
    app.git("add", "data")
    start = app.commit({"Makefile": "include ../.keys/Makefile\n# See ../other"})
    change = app.commit({"package.json": '{"dependencies": {"other": "file:../other"}}'})
    app.git("reset", "--hard", start)
    app.configure(setup=False)
    lib.write({".aws/credentials": "private"})
    closed = "data/b.txt other/package.json lib/master.key lib/.env lib/.aws/credentials .keys/key"
    script = f"cat data/a.py; for f in {closed}; do cat ../$f; done"
    ran = Run(app).gate(f"exec 2>/dev/null; {script}", change)
    assert (ran.output, ran.exit_code) == ("data", 1)


def test_a_repository_cannot_open_the_users_home(home):
    app = Repo(home / "app")
    private = [
        "Documents/tax.txt",
        ".config/tool/package.json",
        "notes.txt",
        "lib/.env",
        "far/.env",
    ]
    app.write({f"../{name}": "private" for name in private})
    app.write({"../lib/package.json": "lib", "../far/package.json": "far"})
    paths = ["../", "../Documents", "../.config/tool", "../notes.txt", "../lib", home, home / "far"]
    paths += [home / "Documents", home / ".config/tool"]
    app.commit({"package.json": json.dumps({n: f"file:{path}" for n, path in enumerate(paths)})})
    app.configure(setup=False)
    files = [f"{top}/{name}" for name in private for top in (home, "..")]
    shown = Run(app).gate(f"cat ../lib/package.json {home}/far/package.json {' '.join(files)} 2>&-")
    assert shown.output == "libfar"


def test_a_version_file_above_the_checkout_is_above_the_worktree(app):
    app.commit({"a": ""})
    app.write({"../../.tool-versions": "far", "../.tool-versions": "near"})
    assert Run(app).says("cat ../.tool-versions") == "near"


@pytest.mark.parametrize(
    ("file", "text", "allow", "command"),
    [
        pytest.param(
            *("mise.toml", '[env]\nA = "set"', "mise trust", "mise exec -- printenv A"),
            marks=needs("mise"),
        ),
        pytest.param(
            *(".envrc", "export A=set", "direnv allow", "direnv exec . printenv A"),
            marks=needs("direnv"),
        ),
    ],
)
@pytest.mark.parametrize("allowed", [True, False])
def test_a_worktree_is_trusted_if_the_checkout_is(
    app, monkeypatch, file, text, allow, command, allowed
):
    monkeypatch.setenv("MISE_OFFLINE", "1")
    app.commit({file: text})
    if allowed:
        subprocess.run(allow.split(), cwd=app.root, check=True)
    assert Run(app).gate(command).output.endswith("set\n") == allowed
    assert Run(app, trusted=False).gate(command).exit_code != 0


@pytest.mark.skipif(os.geteuid() != 0, reason="gives files to another user")
def test_git_works_in_the_worktree_of_another_users_checkout(app):
    app.commit({"a": ""})
    app.git("tag", "v1.2")
    app.git("config", "--global", "safe.directory", str(app.root))
    Run(app).says("true")
    subprocess.run(["chown", "-R", "12345", app.root], check=True)
    assert Run(app).says("git describe --tags") == "v1.2"
