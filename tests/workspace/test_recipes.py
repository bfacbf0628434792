import pytest
from hypothesis import given
from hypothesis import strategies as st

from ship.bundle import Bundle
from ship.workspace import recipes

STACKS = Bundle().stacks("setup", recipes.Stack)
DEPENDS = '{"devDependencies": {"mocha": "*"}}'


def names(manager):
    return f'{{"packageManager": "{manager}@9.0.0+sha512.0"}}'


def inferred(files):
    def read(name):
        return files.get(name, "")

    found = recipes.packages(STACKS, files, read)
    return [(p.folder, recipes.commands(p, read, relaxed=False)[-1]) for p in found]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"uv.lock": "", "requirements.txt": "a==1"}, "uv sync --locked"),
        ({"poetry.lock": ""}, "poetry install"),
        ({"pdm.lock": ""}, "pdm sync"),
        ({"Pipfile.lock": "", "Pipfile": ""}, "pipenv sync"),
        ({"bun.lock": ""}, "bun install --frozen-lockfile"),
        ({"bun.lockb": "", "package.json": DEPENDS}, "bun install --frozen-lockfile"),
        ({"pnpm-lock.yaml": "", "package-lock.json": "", "package.json": names("npm")}, "npm ci"),
        ({"package.json": DEPENDS}, "npm install --include=dev"),
        ({"package.json": names("pnpm")}, "pnpm install --no-frozen-lockfile"),
        ({"package.json": '{"workspaces": ["a"]}', "a/package.json": DEPENDS}, "npm install"),
        ({"Cargo.toml": "[workspace]", "a/Cargo.toml": ""}, "cargo fetch"),
        ({"package-lock.json": ""}, "npm ci"),
        ({"pnpm-lock.yaml": "", "package-lock.json": ""}, "pnpm install"),
        ({"yarn.lock": "# yarn lockfile v1"}, "--frozen-lockfile"),
        ({"yarn.lock": "__metadata:\n  version: 8"}, "--immutable"),
        ({"Cargo.lock": ""}, "cargo fetch"),
        ({"go.sum": ""}, "go mod download"),
    ],
)
def test_a_lock_file_or_else_a_manifest_names_the_installer(files, words):
    ((folder, command),) = inferred(files)
    assert folder == "."
    assert words in command


def test_each_package_is_set_up_but_no_fixture_example_or_docs():
    folders = ("api", "apps/web é", "docs", "examples/a", "api/tests/fixtures/b", ".github/c")
    found = inferred({f"{folder}/uv.lock": "" for folder in folders})
    assert [folder for folder, _ in found] == ["api", "apps/web é"]


def test_groups_are_chosen_by_their_name_or_their_tools():
    manifest = '[dependency-groups]\ntests = []\ntools = ["ruff>=1"]\ndocs = ["sphinx"]'
    ((_, command),) = inferred({"uv.lock": "", "pyproject.toml": manifest})
    assert command.endswith("--group tests --group tools")


@given(st.text())
def test_any_manifest_gives_a_command(text):
    assert inferred({"uv.lock": text, "pyproject.toml": text, "requirements.txt": text})
