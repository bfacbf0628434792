"""A small project of each stack is verified with no settings."""

import pytest

from tests.support import stacks
from tests.support.stacks import needs

SLOW = pytest.mark.slow
JAVA = "src/main/java/calc/Calc.java"
MAKE = {
    ".gitignore": "/run\n",
    "Makefile": "test:\n\tcc -o run calc.c tests/test_calc.c\n\t./run\n",
    "calc.c": stacks.CMAKE["calc.c"],
    "tests/test_calc.c": stacks.CMAKE["tests/test_calc.c"],
}
PROJECTS = {
    "cmake": (stacks.CMAKE, "calc.c", "1 test failed"),
    "rspec": (stacks.RSPEC, "lib/calc.rb", "1 test failed"),
    "phpunit": (stacks.PHPUNIT, "src/calc.php", "1 test failed"),
    "meson": (stacks.MESON, "calc.c", "1 test failed"),
    "make": (MAKE, "calc.c", "exited 2"),
    "rake": (stacks.MINITEST, "lib/calc.rb", "1 test failed"),
    "mvn": (stacks.MAVEN, JAVA, "1 test failed"),
    "gradle": (stacks.GRADLE, JAVA, "1 test failed"),
}
QUICK = ("cmake", "rspec", "phpunit")


@pytest.mark.parametrize(
    ("files", "source", "problem"),
    [
        pytest.param(*project, id=tool, marks=[needs(tool), *(() if tool in QUICK else [SLOW])])
        for tool, project in PROJECTS.items()
    ],
)
def test_a_comment_passes_and_a_wrong_operator_is_red(repo, ship, files, source, problem):
    repo.commit(files)
    repo.git("switch", "-c", "topic")
    comment = "# Sums.\n" if source.endswith(".rb") else "// Sums.\n"
    repo.commit({source: repo.read(source) + comment})

    assert ship("verify", "--no-grade").code == 0

    repo.commit({source: repo.read(source).replace(" + ", " - ")})
    done = ship("verify", "--no-grade", "--json")

    assert (done.code, done.json["verdict"]) == (1, "RED")
    assert [gate["problem"] for gate in done.json["gates"]] == [problem]
    assert repo.git("status", "--porcelain", "--ignored") == ""
