"""With no settings, a small project of each stack passes with a comment, and is red with a fault."""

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


@pytest.mark.parametrize(
    ("files", "source", "failing"),
    [
        pytest.param(stacks.CMAKE, "calc.c", "test_calc.c::calc", marks=needs("cmake"), id="cmake"),
        pytest.param(stacks.MESON, "calc.c", "test_calc.c::", marks=needs("meson"), id="meson"),
        pytest.param(MAKE, "calc.c", "exited 2", marks=needs("cc"), id="make"),
        pytest.param(stacks.RSPEC, "lib/calc.rb", "calc > adds", marks=needs("rspec"), id="rspec"),
        pytest.param(stacks.MINITEST, "lib/calc.rb", "::test_adds", marks=needs("rake"), id="rake"),
        pytest.param(
            stacks.PHPUNIT, "src/calc.php", "::testAdds", marks=needs("phpunit"), id="php"
        ),
        pytest.param(stacks.MAVEN, JAVA, "CalcTest::adds", marks=[needs("mvn"), SLOW], id="maven"),
        pytest.param(
            stacks.GRADLE, JAVA, "CalcTest::adds", marks=[needs("gradle"), SLOW], id="gradle"
        ),
    ],
)
def test_a_comment_passes_and_a_wrong_operator_is_red(repo, ship, files, source, failing):
    repo.commit(files)
    repo.git("switch", "-c", "topic")
    comment = "# Sums.\n" if source.endswith(".rb") else "// Sums.\n"
    repo.commit({source: repo.read(source) + comment})

    assert ship("verify", "--no-grade").code == 0

    repo.commit({source: repo.read(source).replace(" + ", " - ")})
    done = ship("verify", "--no-grade", "--json")

    assert (done.code, done.json["verdict"]) == (1, "RED")
    assert failing in done.out
    assert repo.git("status", "--porcelain", "--ignored") == ""
