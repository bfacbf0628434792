import pytest

from tests.support.stacks import GRADLE, MAVEN, needs

ADDS = "src/test/java/calc/CalcTest.java::calc.CalcTest::adds"
OTHER = "src/test/java/other/CalcTest.java"
SUMS = """
package other;

import org.junit.*;

public class CalcTest {
  @Test public void fails() { Assert.fail("wrong sum"); }
  @Ignore @Test public void later() {}
}
"""
SAMPLE = '<testsuite><testcase name="sample"><failure/></testcase></testsuite>'


@pytest.mark.parametrize(
    ("files", "runner", "command"),
    [
        pytest.param(
            MAVEN, "surefire", "mvn -B -q test -Dmaven.repo.local=../m2", marks=needs("mvn")
        ),
        pytest.param(
            GRADLE,
            "gradle",
            "gradle --no-daemon -g ../home test",
            marks=[needs("gradle"), pytest.mark.slow],
        ),
    ],
    ids=["maven", "gradle"],
)
def test_reports_are_read_from_the_tree_and_traced_to_their_files(bench, files, runner, command):
    samples = (
        f"src/test/resources/{name}/TEST-a.xml" for name in ("surefire-reports", "test-results")
    )
    bench.write(files | {OTHER: SUMS} | dict.fromkeys(samples, SAMPLE))
    run = bench.run(command, runner)
    assert run.outcomes == {
        ADDS: "passed",
        f"{OTHER}::other.CalcTest::fails": "failed",
        f"{OTHER}::other.CalcTest::later": "skipped",
    }
    assert "wrong sum" in run.message(f"{OTHER}::other.CalcTest::fails")
    assert bench.plant([case for case in run.cases if case.id == ADDS]) == ["failed"]
    assert bench.run("true", runner).cases == ()
