"""Inference on a test repository, with a fixed set of programs."""

import json
import shutil

import pytest

from ship.proof.infer import infer
from ship.rules import Rules


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """Inference only looks programs up, so what is installed is fixed here."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "make", "npm", "node", "python", "pytest", "ruff", "mypy", "go", "cargo"):
        (folder / name).symlink_to(shutil.which(name) or shutil.which("true"))
    monkeypatch.setenv("PATH", str(folder))


@pytest.fixture
def inferred(repo):
    def inferred(files, **gates):
        repo.write(files)
        if gates:
            repo.configure(gates=gates)
        return infer(repo.root, Rules.read(repo.project))

    return inferred


def package(name="app", **keys):
    return json.dumps({"name": name, **keys})


def runs(inference):
    return {gate.name: gate.run for gate in inference.gates}
