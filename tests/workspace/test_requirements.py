import pytest
from hypothesis import given
from hypothesis import strategies as st

from ship.workspace.requirements import Manifests

PROJECT = '[project]\nname = "app"\n'


def declared(files):
    manifests = Manifests(".", lambda name: files.get(name, ""), {"app": ".", "lib": "lib"})
    return [str(each) for each in manifests.declared(n for n in files if "/" not in n)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('dependencies = ["a>1", "lib"]', ["a>1", "-e ./lib"]),
        ('[project.optional-dependencies]\ntest = ["app[x]"]\nx = ["a"]\ndocs = ["b"]', ["a"]),
        ('[dependency-groups]\ndev = [{include-group = "x"}]\nx = ["a"]\ny = ["b"]', ["a"]),
        ('dynamic = ["dependencies"]', ["-r pyproject.toml"]),
        ('[tool.pdm.dev-dependencies]\ntest = ["a"]', ["a"]),
        ('[tool.hatch.envs.default]\ndependencies = ["a"]\nfeatures = ["x"]', ["a", "-e .[x]"]),
        ('[tool.poetry.dependencies]\npython = "^3.9"\na = "^1.2"', ["a>=1.2,<2"]),
        ('[tool.poetry.group.dev.dependencies]\na = {version = "*", extras = ["x"]}', ["a[x]"]),
        (
            '[dependency-groups]\ndev = ["a"]\n[tool.uv.sources]\na.path = "a"',
            ["-r pyproject.toml", "--group dev"],
        ),
    ],
)
def test_what_a_pyproject_declares(text, expected):
    assert declared({"pyproject.toml": PROJECT + text}) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"setup.py": "setup(install_requires=['a'], extras_require={'test': ['b']})"}, ["a", "b"]),
        ({"setup.py": "setup(install_requires=read())"}, ["-r setup.py"]),
        ({"setup.cfg": "[options]\ninstall_requires =\n  a\n  b>1"}, ["a", "b>1"]),
        ({"Pipfile": '[packages]\na = "*"\n[dev-packages]\nb = "==1"'}, ["a", "b==1"]),
        ({"requirements.txt": "a # why\r\n-r x/b.txt", "x/b.txt": "b\n-r b.txt"}, ["a", "b"]),
        ({"requirements.txt": "a==1 \\\n  --hash=sha256:0"}, ["-r requirements.txt"]),
        ({"requirements.txt": "-c x/b.txt\na"}, ["-r requirements.txt"]),
    ],
)
def test_what_other_manifests_declare(files, expected):
    assert declared(files) == expected


KEYS = "project.dependencies project.optional-dependencies.test dependency-groups.dev tool.poetry"
KEYS += " tool.poetry.dependencies.a tool.poetry.extras.dev tool.hatch.envs.default project.dynamic"
VALUES = ("1", "[]", '"a"', "[[1]]", "{a = 1}", '["app[test]", "--group dev", "-r x"]', "[{}]")


@given(st.text(), st.dictionaries(st.sampled_from(KEYS.split()), st.sampled_from(VALUES)))
def test_no_manifest_crashes_the_reader(text, entries):
    files = dict.fromkeys(("setup.py", "setup.cfg", "Pipfile", "requirements.txt"), text)
    files["pyproject.toml"] = "".join(f"{key} = {value}\n" for key, value in entries.items())
    assert all(declared(files))
