import pytest

from tests.support.stacks import MINITEST, RSPEC, needs

SPEC = "spec/calc_spec.rb::calc > adds"
TEST = "test/test_calc.rb::TestCalc::test_adds"
SUMS = """
RSpec.describe "sums" do
  context("of \\"é\\"") { it("fails") { raise "wrong sum" } }
  xit("later") {}
  it("known") { pending; raise }
end
"""


@needs("rspec")
@pytest.mark.parametrize("command", ["bundle exec rspec --format documentation", "rake spec"])
def test_rspec_reports_each_example(bench, command):
    rakefile = 'require "rspec/core/rake_task"\nRSpec::Core::RakeTask.new\n'
    bench.write(RSPEC | {"spec/sums_spec.rb": SUMS, "Rakefile": rakefile})
    run = bench.run(command)
    assert run.outcomes == {
        SPEC: "passed",
        'spec/sums_spec.rb::sums > of "é" > fails': "failed",
        "spec/sums_spec.rb::sums > later": "skipped",
        "spec/sums_spec.rb::sums > known": "skipped",
    }
    assert run.message('spec/sums_spec.rb::sums > of "é" > fails') == "wrong sum"
    assert "4 examples, 1 failure" in run.output
    assert bench.plant([case for case in run.cases if case.id == SPEC]) == ["failed"]


@needs("rspec")
def test_rspec_names_a_file_that_does_not_load_and_examples_that_never_ran(bench):
    bench.write(RSPEC | {"spec/a_spec.rb": 'require "gone"\n'})
    assert bench.run("rspec").outcomes == {"spec/a_spec.rb": "failed"}
    bench.write({"spec/a_spec.rb": 'RSpec.describe("a") { it("leaves") { exit 0 } }\n'})
    assert bench.run("rspec").outcomes == {"spec/a_spec.rb::a > leaves": "failed", SPEC: "failed"}


@needs("rake")
def test_minitest_reports_each_test_behind_rake(bench):
    sums = """
        describe "sums" do
          it("fails") { flunk "wrong sum" }
          it("later") { skip }
        end
        """
    bench.write(MINITEST | {"test/test_sums.rb": sums})
    run = bench.run("rake test", None)
    assert run.outcomes == {
        TEST: "passed",
        "test/test_sums.rb::sums::fails": "failed",
        "test/test_sums.rb::sums::later": "skipped",
    }
    assert run.message("test/test_sums.rb::sums::fails") == "wrong sum"
    assert bench.plant([case for case in run.cases if case.id == TEST]) == ["failed"]
    bench.write({"test/test_sums.rb": 'describe("a") { it("leaves") { exit 0 } }\n'})
    assert bench.run("rake test", None).cases == ()
