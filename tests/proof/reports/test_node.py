import pytest

from ship.proof.results import Case
from tests.support.stacks import (
    AVA,
    BUN,
    JEST,
    MOCHA,
    NODE_TEST,
    TAP,
    VITEST,
    link_node_modules,
    needs,
)

ADDS = "calc.test.js::adds"
PROJECTS = {
    "node": (NODE_TEST, 'const { describe, test } = require("node:test");'),
    "jest": (JEST, ""),
    "vitest": (VITEST, 'import { describe, test } from "vitest";'),
    "bun": (BUN, 'import { describe, test } from "bun:test";'),
    "mocha": (MOCHA, "const test = it;"),
    "ava": (AVA, 'import test from "ava";'),
    "tap": (TAP, 'const t = require("tap");'),
}
MIXED = """
describe("sums", () => {
  test("twice", () => {});
  test("twice", () => { throw new Error("wrong sum"); });
  test.skip("later", () => {});
  test.todo("some day");
});
"""

every_runner = pytest.mark.parametrize(
    "runner", [pytest.param(name, marks=needs(name)) for name in ("node", "jest", "vitest", "bun")]
)


def prepare(bench, runner, **tests):
    files, imports = PROJECTS[runner]
    bench.write(files | {f"{name}.test.js": f"{imports}\n{text}" for name, text in tests.items()})
    link_node_modules(bench.root)


@every_runner
def test_results_are_read_behind_a_package_script_and_a_plant_fails_alone(bench, runner):
    prepare(bench, runner, mixed=MIXED, broken='throw new Error("no such module");')
    run = bench.run("npm test", runner)
    assert run.outcomes == {
        ADDS: "passed",
        "broken.test.js": "failed",
        "mixed.test.js::sums > twice": "passed",
        "mixed.test.js::sums > twice #2": "failed",
        "mixed.test.js::sums > later": "skipped",
        "mixed.test.js::sums > some day": "skipped",
    }
    assert "wrong sum" in run.message("mixed.test.js::sums > twice #2")
    assert "no such module" in run.message("broken.test.js")
    assert "wrong sum" in run.output
    assert bench.plant([case for case in run.cases if case.id == ADDS]) == ["failed"]
    assert {case.file for case in bench.last.cases} == {"calc.test.js"}


@every_runner
def test_a_run_that_is_cut_short_is_not_green(bench, runner):
    prepare(bench, runner, calc='test("a", () => {});\ntest("b", () => process.exit(0));')
    run = bench.run("npm test", runner)
    assert run.cases == () or "failed" in run.outcomes.values()


@needs("jest")
def test_a_script_that_replaces_node_options_still_reports(bench):
    prepare(bench, "jest")
    only = [Case(file=file, name="", outcome="passed") for file in ("calc.test.js", "gone.js")]
    run = bench.run("sh -c 'NODE_OPTIONS=--no-warnings node_modules/.bin/jest'", only=only)
    assert run.outcomes == {ADDS: "passed"}


@needs("node")
def test_a_projects_own_reporter_is_kept_and_its_inner_runs_are_left_alone(bench):
    outer = """
        test("outer", () => {
          const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
          const inner = require("child_process").spawnSync("node", ["--test", "inner.js"], { env });
          require("assert").equal(inner.status, 1);
        });
        """
    prepare(bench, "node", calc=outer)
    bench.write({"inner.js": "throw new Error();\n"})
    run = bench.run("node --test --test-reporter=tap")
    assert run.outcomes == {"calc.test.js::outer": "passed"}
    assert "TAP version" in run.output


SUMS = """
describe("sums", () => {
  it("twice", () => {});
  it("twice", () => { throw new Error("wrong sum"); });
  it("again", function () { this.retries(1); if (!this.test.currentRetry()) throw new Error(); });
  it("later");
});
"""


@needs("mocha")
@pytest.mark.parametrize(
    "flags", ["--check-leaks", "--parallel --jobs 2", "--node-option no-warnings --exit"]
)
def test_mocha_reports_beside_the_projects_own_reporter(bench, flags):
    prepare(bench, "mocha", sums=SUMS)
    run = bench.run(f"npm test -- {flags}")
    assert run.outcomes == {
        ADDS: "passed",
        "sums.test.js::sums > twice": "passed",
        "sums.test.js::sums > twice #2": "failed",
        "sums.test.js::sums > again": "passed",
        "sums.test.js::sums > later": "skipped",
    }
    assert run.message("sums.test.js::sums > twice #2") == "wrong sum"
    assert "3 passing" in run.output
    assert bench.plant([case for case in run.cases if case.id == ADDS]) == ["failed"]
    assert {case.file for case in bench.last.cases} == {"calc.test.js"}


@needs("mocha")
def test_mocha_goes_on_after_a_failure(bench):
    prepare(bench, "mocha", two="it('a', () => { throw Error() }); it('b', () => {});")
    outcomes = bench.run("npx mocha --bail *.test.js").outcomes
    assert [outcomes[id] for id in sorted(outcomes) if "two" in id] == ["failed", "passed"]


@needs("mocha")
def test_mocha_tests_behind_a_failed_hook_fail_and_those_left_out_by_grep_do_not(bench):
    hooked = 'describe("db", () => { before(() => { throw new Error(); }); it("a", () => {}); });'
    prepare(bench, "mocha", hooked=hooked)
    bench.write({".mocharc.json": '{"grep": "db"}'})
    assert bench.run("npm test").outcomes == {
        'hooked.test.js::db > "before all" hook for "a"': "failed",
        "hooked.test.js::db > a": "failed",
    }


@needs("mocha")
def test_mocha_names_a_file_that_does_not_load_and_is_not_green_when_cut_short(bench):
    prepare(bench, "mocha", other='require("./gone");')
    assert bench.run("npm test").outcomes == {"other.test.js": "failed"}
    bench.write({"other.test.js": 'it("b", () => process.exit(0));'})
    assert bench.run("npm test").cases == ()


@needs("ava")
def test_ava_reports_each_test(bench):
    mixed = """
        test("wrong", (t) => t.is(1, 2, "wrong sum"));
        test.skip("later", () => {});
        test.failing("known", (t) => t.fail());
        """
    early = 'test("leaves", () => process.exit(0));'
    prepare(bench, "ava", mixed=mixed, early=early, broken='throw new Error("no such module");')
    run = bench.run("npm test")
    assert run.outcomes == {
        ADDS: "passed",
        "broken.test.js": "failed",
        "early.test.js": "failed",
        "early.test.js::leaves": "failed",
        "mixed.test.js::wrong": "failed",
        "mixed.test.js::later": "skipped",
        "mixed.test.js::known": "skipped",
    }
    assert "wrong sum" in run.message("mixed.test.js::wrong")
    assert "no such module" in run.message("broken.test.js")
    assert bench.plant([case for case in run.cases if case.id == ADDS]) == ["failed"]
    assert {case.file for case in bench.last.cases} == {"calc.test.js"}


@needs("tap")
def test_tap_reports_each_test(bench):
    mixed = """
        t.test("sums #1", async (t) => {
          await t.test("inner", async (t) => t.equal("ok 1 - a\\nb", 2, "wrong sum"));
          await t.test("later", { skip: true }, async () => {});
        });
        """
    prepare(bench, "tap", mixed=mixed, broken='throw new Error("no such module");')
    run = bench.run("npm test")
    assert run.outcomes == {
        ADDS: "passed",
        "broken.test.js": "failed",
        "mixed.test.js::sums #1": "failed",
        "mixed.test.js::sums #1 > inner": "failed",
        "mixed.test.js::sums #1 > later": "skipped",
    }
    assert run.message("mixed.test.js::sums #1 > inner") == "wrong sum"
    assert bench.plant([case for case in run.cases if case.id == ADDS]) == ["failed"]


@needs("bun")
def test_bun_keeps_the_projects_own_report(bench):
    prepare(bench, "bun")
    run = bench.run("bun test --reporter=junit --reporter-outfile own.xml")
    assert run.outcomes == {ADDS: "passed"}
    assert "adds" in (bench.root / "own.xml").read_text()
