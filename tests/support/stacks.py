"""A tiny project for each test runner. Each has one passing test, of `add`."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.version import Version

from tests.support.repo import CALC

NODE_MODULES = Path(__file__).parents[2] / ".tools" / "node_modules"


def needs(tool):
    """A mark that skips a test where a program, a Python module or a Node runner is missing."""
    if tool in ("ava", "jest", "mocha", "tap", "vitest"):
        missing = not (shutil.which("node") and (NODE_MODULES / tool).is_dir())
        return pytest.mark.skipif(missing, reason=f"{tool} is not installed in .tools/node_modules")
    if tool in ("mvn", "gradle") and not (DEBIAN_JARS / "org/apache/maven/surefire").is_dir():
        return pytest.mark.skip(reason="Debian's Java libraries are not installed")
    missing = not (find_spec(tool) if tool in ("django", "tox") else shutil.which(tool))
    return pytest.mark.skipif(missing, reason=f"{tool} is not installed")


def link_node_modules(root):
    """Stands for `npm install` in a project that uses one of the Node runners."""
    (root / "node_modules").symlink_to(NODE_MODULES)


PYTEST = CALC

UNITTEST = {
    ".gitignore": "__pycache__/\n",
    "calc.py": CALC["calc.py"],
    "tests/__init__.py": "",
    "tests/test_calc.py": """
        import unittest

        from calc import add


        class AddTest(unittest.TestCase):
            def test_add(self):
                self.assertEqual(add(2, 3), 5)
        """,
}

DJANGO = UNITTEST | {
    "requirements.txt": "django\n",
    "settings.py": """
        SECRET_KEY = "test"
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        """,
    "manage.py": """
        import os

        from django.core.management import execute_from_command_line

        if __name__ == "__main__":
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
            execute_from_command_line()
        """,
    "tests/test_calc.py": """
        from django.test import TestCase

        from calc import add


        class AddTest(TestCase):
            def test_add(self):
                self.assertEqual(add(2, 3), 5)
        """,
}

NODE_TEST = {
    ".gitignore": "node_modules\n",
    "package.json": '{"name": "calc", "scripts": {"test": "node --test"}}\n',
    "calc.js": "exports.add = (a, b) => a + b;\n",
    "calc.test.js": """
        const assert = require("node:assert");
        const { test } = require("node:test");
        const { add } = require("./calc");

        test("adds", () => assert.equal(add(2, 3), 5));
        """,
}

JEST = NODE_TEST | {
    "package.json": '{"name": "calc", "scripts": {"test": "jest"}, "jest": {"transform": {}}}\n',
    "calc.test.js": """
        const { add } = require("./calc");

        test("adds", () => expect(add(2, 3)).toBe(5));
        """,
}

VITEST = NODE_TEST | {
    "package.json": '{"name": "calc", "type": "module", "scripts": {"test": "vitest run"}}\n',
    "calc.js": "export const add = (a, b) => a + b;\n",
    "calc.test.js": """
        import { expect, test } from "vitest";
        import { add } from "./calc.js";

        test("adds", () => expect(add(2, 3)).toBe(5));
        """,
}

MOCHA = NODE_TEST | {
    "package.json": '{"name": "calc", "scripts": {"test": "mocha --reporter dot *.test.js"}}\n',
    "calc.test.js": """
        const assert = require("node:assert");
        const { add } = require("./calc");

        it("adds", () => assert.equal(add(2, 3), 5));
        """,
}

AVA = VITEST | {
    "package.json": '{"name": "calc", "type": "module", "scripts": {"test": "ava"}}\n',
    "calc.test.js": """
        import test from "ava";
        import { add } from "./calc.js";

        test("adds", (t) => t.is(add(2, 3), 5));
        """,
}

TAP = NODE_TEST | {
    ".gitignore": "node_modules\n.tap\n",
    "package.json": '{"name": "calc", "scripts": {"test": "tap"}}\n',
    ".taprc": "disable-coverage: true\nallow-empty-coverage: true\n",
    "calc.test.js": """
        const t = require("tap");
        const { add } = require("./calc");

        t.test("adds", async (t) => t.equal(add(2, 3), 5));
        """,
}

BUN = VITEST | {
    "package.json": '{"name": "calc", "type": "module", "scripts": {"test": "bun test"}}\n',
    "calc.test.js": VITEST["calc.test.js"].replace("vitest", "bun:test"),
}

CMAKE = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(calc C)
        enable_testing()
        add_executable(test_calc tests/test_calc.c calc.c)
        add_test(NAME calc COMMAND test_calc)
        """,
    "calc.c": "int add(int a, int b) { return a + b; }\n",
    "tests/test_calc.c": """
        int add(int a, int b);

        int main(void) { return add(2, 3) != 5; }
        """,
}

MESON = {
    "meson.build": """
        project('calc', 'c')
        test('calc', executable('test_calc', 'tests/test_calc.c', 'calc.c'))
        """,
    "calc.c": CMAKE["calc.c"],
    "tests/test_calc.c": CMAKE["tests/test_calc.c"],
}

RSPEC = {
    "Gemfile": 'gem "rspec"\n',
    "lib/calc.rb": "def add(a, b)\n  a + b\nend\n",
    "spec/calc_spec.rb": """
        require "calc"

        RSpec.describe "calc" do
          it "adds" do
            expect(add(2, 3)).to eq(5)
          end
        end
        """,
}

MINITEST = {
    "Rakefile": 'require "rake/testtask"\n\nRake::TestTask.new\n',
    "lib/calc.rb": RSPEC["lib/calc.rb"],
    "test/test_calc.rb": """
        require "minitest/autorun"
        require "calc"

        class TestCalc < Minitest::Test
          def test_adds
            assert_equal 5, add(2, 3)
          end
        end
        """,
}

PHPUNIT = {
    "composer.json": '{"autoload": {"files": ["src/calc.php"]}, "scripts": {"test": "phpunit"}}\n',
    "phpunit.xml": """
        <phpunit bootstrap="src/calc.php">
          <testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>
        </phpunit>
        """,
    "src/calc.php": "<?php\nfunction add($a, $b)\n{\n    return $a + $b;\n}\n",
    "tests/CalcTest.php": """
        <?php
        final class CalcTest extends PHPUnit\\Framework\\TestCase
        {
            public function testAdds(): void
            {
                $this->assertSame(5, add(2, 3));
            }
        }
        """,
}

_JAVA = {
    "src/main/java/calc/Calc.java": """
        package calc;

        class Calc {
          static int add(int a, int b) { return a + b; }
        }
        """,
    "src/test/java/calc/CalcTest.java": """
        package calc;

        import org.junit.*;

        public class CalcTest {
          @Test
          public void adds() {
            Assert.assertEquals(5, Calc.add(2, 3));
          }
        }
        """,
}

DEBIAN_JARS = Path("/usr/share/maven-repo")
"""Maven and Gradle take everything from here, so that their tests need no network."""


def _plugin(name):
    versions = (DEBIAN_JARS / f"org/apache/maven/plugins/maven-{name}-plugin").glob("*/*.jar")
    version = max((jar.parent.name for jar in versions), key=Version, default="")
    return (
        f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    )


MAVEN = _JAVA | {
    ".mvn/maven.config": "--settings=.mvn/settings.xml\n",
    ".mvn/settings.xml": f"""
        <settings><mirrors><mirror>
          <id>debian</id><mirrorOf>*</mirrorOf><url>file://{DEBIAN_JARS}</url>
        </mirror></mirrors></settings>
        """,
    "pom.xml": f"""
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>calc</groupId><artifactId>calc</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>11</maven.compiler.source>
            <maven.compiler.target>11</maven.compiler.target>
          </properties>
          <dependencies><dependency>
            <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
          </dependency></dependencies>
          <build><plugins>
            {"".join(map(_plugin, ("resources", "compiler", "surefire", "jar")))}
          </plugins></build>
        </project>
        """,
}

GRADLE = _JAVA | {
    "settings.gradle": "rootProject.name = 'calc'\n",
    "build.gradle": """
        apply plugin: 'java'
        def jars = ['junit4', 'hamcrest'].collect { "/usr/share/java/${it}.jar" }
        sourceSets.test.compileClasspath += files(jars)
        sourceSets.test.runtimeClasspath += files(jars)
        """,
}

CARGO = {
    ".gitignore": "/target\n/Cargo.lock\n",
    "Cargo.toml": """
        [package]
        name = "calc"
        version = "0.1.0"
        edition = "2021"
        """,
    "src/lib.rs": """
        pub fn add(a: i32, b: i32) -> i32 {
            a + b
        }
        """,
    "tests/calc.rs": """
        #[test]
        fn adds() {
            assert_eq!(calc::add(2, 3), 5);
        }
        """,
}

GO = {
    "go.mod": "module example.com/calc\n\ngo 1.21\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
    "calc_test.go": (
        'package calc\n\nimport "testing"\n\n'
        'func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal("wrong sum")\n\t}\n}\n'
    ),
}
