import asyncio

import pytest

from ship.brief import Brief, Guard, Kind
from ship.proof.evidence import Gathered, Hearing
from ship.proof.fence import Fence
from ship.proof.guards.sides import Sides
from ship.proof.layout import Layout
from ship.proof.oracle import Oracle, Terms, hashes
from ship.proof.results import Case, GateKind, GateResult, Hold, Outcome, Proof
from ship.rules import Rules
from ship.workspace.git import Change
from tests.support.proving import change, prover, suite

NEW, OLD = "tests/test_new.py", "tests/test_calc.py"
BODY = "def test_sub():\n    assert sub(3, 2) == 1\n"
ADD = Case(file=OLD, name="test_add", outcome=Outcome.PASSED)


def hearing(repo, made, before, after, kind=None, **reply):
    bundle = Rules.read(repo.project).bundle
    sides = Sides(repo.plumbing, Layout(bundle), [suite()], made)
    return Hearing(
        sides, Brief("Subtract", kind=kind), Gathered(summary="", **reply), before, after
    )


def ran(*cases, code=0):
    return [GateResult(gate=suite(), passed=not code, exit_code=code, seconds=1, cases=cases)]


def test_a_failure_counts_only_if_the_missing_code_causes_it(calc):
    files = {
        "name": f"from calc import sub\n{BODY}",
        "minus": f"from minus import sub\n{BODY}",
        "result": "from calc import add\ndef test_a():\n    assert add(1, 1) == 3\n",
        "syntax": "def test_a(:\n",
        "package": f"import pytset\n{BODY}",
        "typo": BODY,
        "fixture": "def test_a(nowhere):\n    assert nowhere\n",
        "show": "def test_a():\n    assert False\n",
        "todo": "import pytest\ndef test_a():\n    pytest.fail('later')\n",
        "empty": "from calc import sub\ndef test_a():\n    pass\n",
    }
    made = change(calc, {f"tests/test_{name}.py": text for name, text in files.items()})
    faults = hearing(calc, made, *asyncio.run(prover(calc, suite()).around(made, GateKind.TESTS)))
    faulty = {name for name in files if f"tests/test_{name}.py" in " ".join(faults.faults())}
    assert {*files} - faulty == {"name", "minus", "result"}


@pytest.mark.parametrize(
    ("message", "counts"),
    [
        ("Error: Cannot find module './sub'", True),
        ("Error: Cannot find module 'left-pad'", False),
        ("SyntaxError: Named export 'sub' not found.", True),
        ("SyntaxError: Unexpected token '=>'", False),
        ("./a_test.go:3:30: undefined: Sub", True),
        ("a_test.go:3:31: expected operand, found 'EOF'", False),
        ("error[E0425]: cannot find function `sub` in crate `calc`", True),
        ("error: mismatched closing delimiter: `}`", False),
    ],
)
def test_each_runner_tells_missing_code_from_a_broken_file(calc, message, counts):
    unloaded = Case(file=NEW, name="", outcome=Outcome.FAILED, message=message)
    heard = hearing(calc, change(calc, {NEW: BODY}), ran(ADD), ran(ADD, unloaded, code=1))
    assert (not heard.faults()) == counts


@pytest.mark.parametrize(
    ("kind", "outcome", "fault"),
    [
        (Kind.FIX, Outcome.FAILED, None),
        (Kind.FEATURE, Outcome.PASSED, "already pass"),
        (Kind.FEATURE, Outcome.SKIPPED, "ran no test"),
        (Kind.REFACTOR, Outcome.PASSED, None),
        (Kind.REFACTOR, Outcome.FAILED, "must pass before"),
    ],
)
def test_evidence_fails_first_unless_it_is_for_a_refactor(calc, kind, outcome, fault):
    new = Case(file=NEW, name="test_sub", outcome=outcome)
    faults = hearing(calc, change(calc, {NEW: BODY}), ran(ADD), ran(ADD, new), kind).faults()
    assert fault in faults[0] if fault else not faults


def test_another_tests_failure_counts_only_after_a_change_to_fixtures(calc):
    after = ran(ADD.but(outcome=Outcome.FAILED), ADD.but(file=NEW), code=1)
    assert hearing(calc, change(calc, {NEW: BODY}), ran(ADD), after).faults()
    assert not hearing(calc, change(calc, {"tests/sums.csv": "1,1,3"}), ran(ADD), after).faults()


def test_an_existing_test_can_be_named_and_is_frozen_with_what_it_uses(calc):
    helpers = {"conftest.py": "", "tests/numbers.py": "", "tests/unrelated.py": ""}
    calc.commit({OLD: f"import numbers\n{calc.read(OLD)}", **helpers})
    facts = (calc, Change(calc.head, calc.head), ran(ADD), ran(ADD), Kind.REFACTOR)
    assert "ran no test" in hearing(*facts).faults()[0]
    assert "test_gone" in hearing(*facts, tests=[ADD.id, f"{OLD}::test_gone"]).faults()[0]
    named = hearing(*facts, tests=[ADD.id])
    assert not named.faults() and named.oracle().tests == (ADD,)
    assert {*named.oracle().files} == {OLD, "conftest.py", "tests/numbers.py"}


def frozen(repo, files):
    made = change(repo, files)
    held = hashes(repo.plumbing, made.head, files)
    return Oracle(base=made.base, commit=made.head, files=held, tests=(ADD,))


def holds(repo, terms, base, *cases, allows=(), found=()):
    brief = Brief("Subtract", allows=allows)
    proof = Proof(base=base, tree="", gates=tuple(ran(*cases)), holds=found)
    proof = terms.enforced(repo.plumbing, Change(base, repo.head), brief, proof)
    return [(hold.guard, hold.path) for hold in proof.holds]


def test_frozen_tests_stay_as_they_are_and_really_pass(calc):
    oracle = frozen(calc, {NEW: BODY})
    facts = (calc, Terms(oracle=oracle, fence=Fence(may_touch=("calc.py",))), oracle.base)
    assert holds(*facts, ADD) == []
    assert holds(*facts, ADD.but(outcome=Outcome.SKIPPED)) == [(Guard.FROZEN, None)]
    calc.commit({NEW: None, "other.py": ""})
    assert holds(*facts, ADD) == [(Guard.FENCE, "other.py"), (Guard.FROZEN, NEW)]
    assert holds(*facts, ADD, allows=(Guard.FENCE,)) == [(Guard.FROZEN, NEW)]


def test_what_lands_in_a_frozen_file_is_no_edit_to_it(calc):
    before = calc.read(OLD)
    oracle = frozen(calc, {OLD: f"{before}\n\n{BODY}"})
    calc.git("reset", "-q", "--hard", oracle.base)
    later = calc.commit({OLD: f"# Sums.\n{before}"})
    calc.commit({OLD: f"# Sums.\n{before}\n\n{BODY}"})
    assert holds(calc, Terms(oracle=oracle), later, ADD) == []
    assert oracle.moved(calc.plumbing, calc.commit({OLD: "# Gone.\n"})) is None


def test_a_paper_on_the_branch_is_ships_only_as_it_was_put_there(calc):
    base, path = calc.head, ".ship/specs/T-1/spec.md"
    terms = Terms(papers={path: calc.commit({path: "Narrow."})})
    found = (Hold(guard=Guard.SHIP_FILES, problem="", path=path),)
    assert holds(calc, terms, base, found=found) == []
    calc.commit({path: "Wide."})
    assert holds(calc, terms, base, found=found) == [(Guard.SHIP_FILES, path)]


def test_a_test_inside_a_source_file_is_frozen_and_the_code_around_it_is_not(repo):
    code = "fn add(a: u8, b: u8) -> u8 { a + b }\n"
    test = (
        "mod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(add(2, 3), 5);\n    }\n}\n"
    )
    base = repo.commit({"src/lib.rs": "mod sums;\n", "src/sums.rs": code + test})
    names = ("sums::tests::adds", "add (line 1)")
    cases = ran(*(Case(file="src/lib.rs", name=name, outcome=Outcome.PASSED) for name in names))
    heard = hearing(repo, Change(base, base), cases, cases, Kind.REFACTOR, tests=["src/lib.rs"])
    terms = Terms(evidence_first=True, oracle=heard.oracle())
    assert not heard.faults() and [test.name for test in terms.oracle.tests] == [names[0]]

    def held(files):
        made = change(repo, files)
        proof = Proof(base=base, tree=made.head, gates=cases)
        return [hold.guard for hold in terms.enforced(repo.plumbing, made, Brief(""), proof).holds]

    assert held({"src/sums.rs": code + test.replace("5", "6")}) == [Guard.FROZEN]
    assert not held({"src/sums.rs": code.replace("a + b", "b + a") + test.replace("    ", "  ")})
