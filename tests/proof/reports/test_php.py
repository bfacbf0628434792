import pytest

from tests.support.stacks import PHPUNIT, needs

ADDS = "tests/CalcTest.php::CalcTest::testAdds"
SUMS = """<?php
final class SumsTest extends PHPUnit\\Framework\\TestCase
{
    public function testFails(): void { %s; }
    public function testLater(): void { $this->markTestSkipped(); }
}
"""

pytestmark = [needs("phpunit"), needs("composer")]


@pytest.mark.parametrize("command", ["composer test", "phpunit --log-junit own.xml"])
def test_phpunit_reports_each_test(bench, command):
    bench.write(PHPUNIT | {"tests/SumsTest.php": SUMS % '$this->fail("wrong sum")'})
    run = bench.run(command, env={"COMPOSER_ALLOW_SUPERUSER": "1"})
    assert run.outcomes == {
        ADDS: "passed",
        "tests/SumsTest.php::SumsTest::testFails": "failed",
        "tests/SumsTest.php::SumsTest::testLater": "skipped",
    }
    assert "wrong sum" in run.message("tests/SumsTest.php::SumsTest::testFails")
    assert (bench.root / "own.xml").exists() == ("own.xml" in command)
    assert bench.plant([case for case in run.cases if case.id == ADDS]) == ["failed"]


def test_a_run_that_is_cut_short_is_not_green(bench):
    bench.write(PHPUNIT | {"tests/SumsTest.php": SUMS % "exit(0)"})
    assert bench.run("phpunit").cases == ()


def test_php_that_another_runners_tests_start_is_left_alone(bench):
    outer = "import subprocess\n\ndef test_php():\n    subprocess.check_call('phpunit')\n"
    bench.write(PHPUNIT | {"test_outer.py": outer})
    assert bench.run("pytest").outcomes == {"test_outer.py::test_php": "passed"}
