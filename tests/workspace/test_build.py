import asyncio
import shutil

import pytest

from ship.workspace import process
from ship.workspace.preparation import BuildStep, Preparation
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import BuildFailed, SetupFailed
from tests.support.worktrees import Run

BUILD = "mkdir -p dist/empty && cp src/* dist"


def building(repo, command=BUILD):
    run = Run(repo)
    run.worktrees.use(Preparation(build=(BuildStep(command),)))
    return run


@pytest.fixture
def app(repo):
    repo.commit({"src/old": "1"})
    return repo


def test_each_tree_gets_its_own_outputs_and_the_same_tree_is_built_once(app):
    assert building(app).says("cat dist/old; touch dist/added") == "1"
    run = building(app)
    assert run.says("ls dist").split() == ["empty", "old"]
    assert run.installs == []
    assert run.says("ls dist", app.commit({"src/old": None, "src/new": ""})).split() == [
        "empty",
        "new",
    ]


def test_outputs_that_a_gate_touched_are_built_again(app):
    run = building(app)
    run.says("echo 2 > dist/old")
    assert run.says("cat dist/old") == "1"


def test_outputs_are_no_part_of_a_change_even_if_the_generator_builds_too(app):
    desk = building(app).reserve()
    desk.set_up()
    desk.write({"src/new": ""})
    asyncio.run(process.run(BUILD, desk.worktree.sandbox(Purpose.AGENT)))
    assert desk.changed() == {"src/new": "A"}
    desk.write({"src/old": None})
    desk.set_up()
    assert sorted(path.name for path in (desk.root / "dist").iterdir()) == ["empty", "new"]


def test_a_failed_build_says_why_and_leaves_the_generator_its_dependencies(app):
    app.configure(setup="mkdir deps && touch deps/lib")
    desk = building(app, "touch half; echo no such module; test -f mended").reserve()
    with pytest.raises(BuildFailed, match="no such module"):
        desk.set_up()
    desk.write({"mended": ""})
    assert desk.changed() == {"mended": "A"}
    desk.set_up()
    assert (desk.root / "deps/lib").exists()


def test_gates_never_see_a_tracked_output_that_is_stale(app):
    app.commit({"dist/old": "1"})
    app.commit({"src/old": "2"})
    run = building(app)
    assert [run.says("cat dist/old"), run.says("cat dist/old")] == ["2", "2"]
    desk = run.reserve()
    desk.set_up()
    assert desk.changed() == {}


def test_what_a_setup_command_made_serves_only_while_what_it_read_is_unchanged(repo):
    repo.commit({"gen.sh": "cat data/* > made.txt", "data/a": "1", ".gitignore": "made.txt"})
    repo.configure(setup="sh gen.sh")
    assert Run(repo).says("cat made.txt data/a") == "11"
    assert Run(repo).says("cat made.txt", repo.commit({"data/a": "2"})) == "2"
    assert Run(repo).says("cat made.txt", repo.commit({"data/b": "3"})) == "23"


@pytest.mark.skipif(not shutil.which("cc"), reason="There is no C compiler")
def test_an_editable_extension_is_compiled_from_each_tree(repo):
    source = """
        #include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", "one"};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModuleDef_Init(&module); }
        """
    setup = "from setuptools import *\nsetup(name='fast', ext_modules=[Extension('fast', ['c.c'])])"
    base = repo.commit({"setup.py": setup, "c.c": source})
    run, ask = Run(repo), "python -c 'import fast; print(fast.__doc__)'"
    run.worktrees.compare_with(base)
    if run.gate(ask).output.strip() != "one" and "error sending request" in run.notes:
        pytest.skip("setuptools cannot be downloaded")
    assert run.says(ask, repo.commit({"c.c": source.replace("one", "two")})) == "two"
    with pytest.raises(SetupFailed, match="Failed to build"):
        run.gate("true", repo.commit({"c.c": "not C"}))
