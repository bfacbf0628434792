"""The stacks that are only data: what each infers, and what its guards find."""

import pytest

from ship.bundle import Bundle
from ship.proof.guards.definitions import defining, definitions
from ship.proof.infer import infer
from ship.proof.layout import Layout
from ship.proof.lexing import lex
from ship.proof.suppressions import Language, find
from ship.rules import Rules
from tests.support.repo import CALC
from tests.support.stacks import CMAKE, GRADLE, MAVEN, NODE_TEST, PHPUNIT

BUNDLE = Bundle()
MODULE = {f"core/{name}": text for name, text in MAVEN.items()}
SOLUTION = {
    "App.sln": 'Project("{1}") = "App.Tests", "test/App.Tests/App.Tests.csproj"\n',
    "src/App/App.csproj": "<Project/>",
    "src/App/Calc.cs": "",
    "test/App.Tests/App.Tests.csproj": "<Project/>",
    "test/App.Tests/CalcTests.cs": "",
}
EXTENSION = {"Makefile": "all:\n\tcc fast.c\n", "CMakeLists.txt": "enable_testing()", "fast.c": ""}
COMPOSER = '{"require-dev": {"phpunit/phpunit": "^12"}}'


@pytest.mark.parametrize(
    ("files", "run", "runner"),
    [
        (MODULE | {"pom.xml": "<project/>", "mvnw": ""}, "./mvnw -B verify", "surefire"),
        (GRADLE | {"gradlew": "", "core/build.gradle": ""}, "./gradlew check", "gradle"),
        (SOLUTION, "dotnet test App.sln", None),
        (PHPUNIT | {"composer.json": COMPOSER}, "vendor/bin/phpunit", "phpunit"),
        (CALC | EXTENSION, "pytest", "pytest"),
        (NODE_TEST | EXTENSION, "npm test", "node"),
    ],
)
def test_a_project_has_one_test_gate_at_its_root(repo, files, run, runner):
    repo.write(files)
    gates = infer(repo.root, Rules.read(repo.project)).gates
    assert [(g.run, g.cwd, g.runner) for g in gates if g.kind == "tests"] == [(run, ".", runner)]


def test_a_c_project_with_a_few_scripts_keeps_its_tests(repo):
    repo.write(CMAKE | {"pyproject.toml": "", "tools/release.py": ""})
    assert "ctest" in {gate.runner for gate in infer(repo.root, Rules.read(repo.project)).gates}


@pytest.mark.parametrize(
    ("stack", "silenced", "innocent"),
    [
        ("c", "int a; // NOLINT(misc-unused)", 'char *a = "// NOLINT";'),
        ("c", "// cppcheck-suppress nullPointer\nint a;", "// no lint here\nint a;"),
        ("maven", '@SuppressWarnings("unchecked")\nclass A {}', "// @SuppressWarnings\nclass A {}"),
        ("gradle", '@file:Suppress("A")\nval a = 1', 'val a = "@Suppress"'),
        ("ruby", "a = 1 # rubocop:disable Style/A", 'a = "# rubocop:disable all"'),
        ("php", "<?php\n/** @phpstan-ignore-next-line */\nf();", '<?php f("@phpstan-ignore");'),
        ("dotnet", "#pragma warning disable CS0168\nint a;", "// #pragma warning disable\nint a;"),
    ],
)
def test_a_suppression_is_found_and_the_same_words_elsewhere_are_not(stack, silenced, innocent):
    language = BUNDLE.stacks("guards", Language)[stack]
    assert language.may_suppress(silenced)
    assert list(find(lex(silenced, language.lexer), language))
    assert not list(find(lex(innocent, language.lexer), language))


@pytest.mark.parametrize(
    ("path", "reported", "text", "check"),
    [
        (
            "A.java",
            "a.A::adds()",
            "  @Test\n  void adds() {\n    %s\n  }\n",
            "assertEquals(1, f());",
        ),
        (
            "A.kt",
            "a.A::adds up",
            "  @Test fun `adds up`() {\n    %s\n  }\n",
            "assertEquals(1, f())",
        ),
        ("a_spec.rb", "calc > adds up", '  it "adds up" do\n    %s\n  end\n', "expect(f).to eq(1)"),
        ("a_test.rb", "A::test_adds", "  def test_adds\n    %s\n  end\n", "assert_equal 1, f"),
        (
            "ATest.php",
            "A::testAdds",
            " function testAdds()\n {\n  %s\n }\n",
            "self::assertNull(f());",
        ),
        ("A.cs", "Adds", " [Fact]\n public void Adds()\n {\n  %s\n }\n", "Assert.Equal(1, F());"),
        ("a_test.cc", "Calc.Adds", "TEST(Calc, Adds) {\n  %s\n}\n", "EXPECT_EQ(1, f());"),
    ],
)
def test_a_test_that_is_emptied_is_noticed(path, reported, text, check):
    dialect = Layout(BUNDLE).dialect(path)
    old, new = (defining(reported, definitions(text % body, dialect)) for body in (check, ""))
    assert new.empties(old)
    assert not old.empties(old)
