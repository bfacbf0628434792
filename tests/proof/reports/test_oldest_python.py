"""What runs inside a user's own Python, on the oldest version that the docs name."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from ship.proof.reports.instrument import HOOKS
from ship.workspace import databases
from tests.support.stacks import DJANGO, NODE_MODULES, PYTEST, UNITTEST

PYTHON = NODE_MODULES.with_name("oldest-python") / "bin" / "python"
INJECTED = Path(databases.__file__).with_name("injected")
METHOD = "tests/test_calc.py::AddTest::test_add"
TOX = "[tox]\nskipsdist = true\n[testenv]\ncommands = python -m unittest\n"

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="Python 3.8 is not in .tools")


def python(code, **env):
    return subprocess.check_output([PYTHON, "-B", "-c", code], env=env, text=True).strip()


def test_it_is_the_version_that_the_docs_name():
    docs = (Path(__file__).parents[3] / "docs/test-runners.md").read_text()
    named = re.search(r"Python must be ([\d.]+) or later", docs)[1]
    assert python("import sys; print(*sys.version_info[:2], sep='.')") == named


@pytest.mark.parametrize("folder", [HOOKS, INJECTED], ids=["hooks", "injected"])
def test_every_module_can_be_imported(folder):
    paths = (path.relative_to(folder).with_suffix("") for path in folder.rglob("*.py"))
    names = [".".join(path.parts) for path in paths]
    assert python(f"import {', '.join(names)}; print('done')", PYTHONPATH=folder) == "done"


@pytest.mark.parametrize(
    ("files", "arguments", "test"),
    [
        (PYTEST, "-m pytest", "test_add"),
        (UNITTEST, "-m unittest", METHOD),
        (UNITTEST | {"tox.ini": TOX}, "-m tox", METHOD),
        (DJANGO, "manage.py test", METHOD),
    ],
    ids=["pytest", "unittest", "tox", "django"],
)
def test_each_runner_reports_and_notices_a_planted_test(bench, files, arguments, test):
    bench.write(files)
    run = bench.run(f"{shlex.quote(str(PYTHON))} {arguments}")
    assert [(case.id.endswith(test), case.outcome) for case in run.cases] == [(True, "passed")]
    assert bench.plant(run.cases) == ["failed"]


def test_djangos_test_database_gets_a_name_of_its_own():
    code = """if True:
        import types, ship_databases
        from django.db.backends.mysql.creation import DatabaseCreation
        connection = types.SimpleNamespace(settings_dict={"NAME": "app", "TEST": {"NAME": None}})
        print(DatabaseCreation(connection)._get_test_db_name())
        """
    assert python(code, PYTHONPATH=INJECTED, SHIP_DATABASE_SUFFIX="one") == "test_app_one"
