import pytest

from tests.support.stacks import CMAKE, MESON, needs

CALC = "tests/test_calc.c::calc"
BUILD = "cmake -S . -B {0} && cmake --build {0} && "
MORE = """
add_test(NAME wrong COMMAND sh -c "echo wrong sum; echo Test Passed.; exit 1")
add_test(NAME later COMMAND sh -c "exit 77")
set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)
"""


@needs("cmake")
@pytest.mark.parametrize(
    "command",
    [
        BUILD.format("build") + "cd build && make test",
        BUILD.format("build") + "cd build && ctest -j2",
        BUILD.format("../outside") + "ctest --test-dir ../outside",
    ],
)
def test_ctest_is_read_however_it_is_started(bench, command):
    bench.write(CMAKE)
    with (bench.root / "CMakeLists.txt").open("a") as file:
        file.write(MORE)
    run = bench.run(command, "ctest")
    assert run.outcomes == {CALC: "passed", ".::wrong": "failed", ".::later": "skipped"}
    assert bench.plant([case for case in run.cases if case.id == CALC]) == ["failed"]


@needs("cmake")
def test_the_log_of_an_earlier_run_does_not_count(bench):
    bench.write(CMAKE)
    assert bench.run(BUILD.format("b") + "make -C b test", None).outcomes == {CALC: "passed"}
    assert bench.run("true", "ctest").cases == ()


@needs("meson")
def test_meson_is_read(bench):
    bench.write(MESON)
    with (bench.root / "meson.build").open("a") as file:
        file.write("test('later', find_program('sh'), args: ['-c', 'exit 77'])\n")
    run = bench.run("meson setup build; meson test -C build", "meson")
    found = {case.file: case for case in run.cases}
    assert {file: case.outcome for file, case in found.items()} == {
        "tests/test_calc.c": "passed",
        ".": "skipped",
    }
    assert bench.plant([found["tests/test_calc.c"]]) == ["failed"]


@needs("meson")
def test_a_failure_that_meson_expects_vouches_for_nothing(bench):
    test = "test('broken', find_program('false'), should_fail: true)"
    bench.write({"meson.build": f"project('calc')\n{test}\n"})
    run = bench.run("meson setup build; meson test -C build", "meson")
    assert [case.outcome for case in run.cases] == ["skipped"]
