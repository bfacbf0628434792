"""What a warm run has kept never makes green what a fresh clone makes red."""

import json
import os
import shutil

import pytest

VERIFY = ("verify", "--no-grade", "--json")
CRATE = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
WRITES = """
    fn main() {{
        let to = std::env::var("OUT_DIR").unwrap() + "/{}";
        std::fs::write(to, "pub const X: i32 = 1;").unwrap();
    }}
    """
USES = 'include!(concat!(env!("OUT_DIR"), "/g.rs"));\n#[test]\nfn t() { assert_eq!(X, 1) }\n'
MAKEFILE = "target/debug/all: $(wildcard src/*)\n\tmkdir -p target/debug; cat $^ > $@\n"
GENERATES = "mkdir -p node_modules/.gen; cat schema/* > node_modules/.gen/client"


def needing(program, *case):
    skip = pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")
    return pytest.param(*case, marks=skip, id=program)


def check(repo, command, **others):
    tests = {"run": command, "kind": "tests", "exclusive": bool(others)}
    repo.configure(gates={"lint": False, "types": False, "tests": tests, **others})


@pytest.mark.parametrize(
    ("command", "base", "change"),
    [
        needing(
            "git", "grep -x good data", {"data": "good\n"}, {".gitattributes": "data text eol=crlf"}
        ),
        needing(
            "cargo",
            "cargo test --lib",
            {"Cargo.toml": CRATE, "build.rs": WRITES.format("g.rs"), "src/lib.rs": USES},
            {"build.rs": WRITES.format("h.rs")},
        ),
        needing(
            "make",
            "make && grep good target/debug/all",
            {"Makefile": MAKEFILE, "src/a": "", "src/b": "good"},
            {"src/b": None},
        ),
        needing(
            "npm",
            "! grep bad node_modules/.gen/client",
            {
                "package.json": json.dumps({"scripts": {"postinstall": GENERATES}}),
                "package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}',
                "schema/a": "good",
            },
            {"schema/b": "bad"},
        ),
    ],
)
def test_what_the_base_left_does_not_hide_a_fault(repo, ship, command, base, change):
    repo.commit({".gitignore": "target\nnode_modules\nCargo.lock\n.ship/\n", **base})
    check(repo, command)
    repo.commit({"note": ""})
    assert ship(*VERIFY).code == 0
    repo.commit(change)
    assert ship(*VERIFY).json["verdict"] == "RED"


def test_a_red_gate_that_checks_anothers_output_stays_red(repo, ship):
    repo.commit({".gitignore": "dist\n.ship/\n", "src/a": "good"})
    check(repo, "! grep -rs bad dist", copy="mkdir -p dist; cp src/* dist")
    repo.commit({"src/a": "bad"})
    assert [ship(*VERIFY).code, ship(*VERIFY).code] == [1, 1]


def test_a_result_does_not_outlive_a_program_or_a_tag(repo, ship, home, monkeypatch):
    (tool := home / "bin/tool").parent.mkdir()
    tool.write_text("#!/bin/sh\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")
    repo.commit({".gitignore": ".ship/\n"})
    check(repo, 'tool && test -z "$(git tag)"')
    repo.commit({"note": ""})
    assert ship(*VERIFY).code == 0
    repo.git("tag", "v1")
    assert ship(*VERIFY).code != 0
    repo.git("tag", "-d", "v1")
    tool.write_text("#!/bin/sh\nexit 1\n")
    assert ship(*VERIFY).code != 0


def test_a_result_does_not_outlive_a_library_or_a_message(repo, ship, home, monkeypatch):
    (library := home / "code/shared/a.py").parent.mkdir(parents=True)
    library.write_text("")
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    repo.commit({".gitignore": ".ship/\n"})
    check(repo, "python -c 'import a' && ! git log -1 --format=%s | grep WIP")
    repo.commit({"note": ""})
    assert ship(*VERIFY).code == 0
    repo.git("commit", "--amend", "-m", "WIP")
    assert ship(*VERIFY).code == 1
    repo.git("reset", "--hard", "HEAD@{1}")
    library.write_text("raise SystemExit(1)")
    assert ship(*VERIFY).code != 0


def test_a_set_up_script_that_can_no_longer_run_is_red(repo, ship):
    repo.write({"gen.sh": "#!/bin/sh\n"})
    (repo.root / "gen.sh").chmod(0o755)
    repo.git("add", ".")
    repo.commit({".gitignore": ".ship/\n"})
    repo.configure(setup="./gen.sh", gates={"tests": {"run": "test -f gen.sh", "kind": "tests"}})
    (repo.root / "gen.sh").chmod(0o644)
    assert ship(*VERIFY).code == 1
