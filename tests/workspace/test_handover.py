"""Nothing that a change under trial wrote is used in the proof of another."""

import asyncio
import json
import shutil

import pytest

from ship.workspace import process
from ship.workspace.lineage import proving
from ship.workspace.pool import cache_of
from ship.workspace.sandbox import Purpose
from tests.support.worktrees import Run

FILL = """
    mkdir -p "$GOMODCACHE"/{a,b} && cd "$GOMODCACHE" && echo 1 > a/lib && echo 2 > b/lib
    ln -s "$PWD/a" link && ln b/lib b/twin && chmod +x a/lib && chmod a-w a
    """
LOOK = 'cd "$GOMODCACHE" && test -x a/lib && test b/lib -ef b/twin && echo * && cat */*'
FILLED = ["a", "b", "link", "1", "2", "2", "1"]
INSTALLING = {"gen.sh": "mkdir -p deps; cat lib.txt > deps/lib", "lib.txt": "base"}


class Branches:
    """A base on main, and changes that are made from it."""

    def __init__(self, repo):
        self.repo, self.base = repo, repo.commit({"a.txt": "", ".gitignore": "deps/\n"})

    def change(self, files, start=None):
        self.repo.git("switch", "-q", "--detach", start or self.base)
        commit = self.repo.commit(files)
        self.repo.git("switch", "-q", "main")
        return commit

    def run(self, base=None, **options):
        run = Run(self.repo, **options)
        run.worktrees.compare_with(base or self.base)
        return run


@pytest.fixture
def app(repo):
    return Branches(repo)


@pytest.mark.parametrize(
    "meddling",
    [
        "cp -p b/lib old; echo 9 > b/lib; touch -r old b/lib; rm old",
        "rm b/lib; chmod -x a/lib",
        "mkdir c; echo 9 > c/lib; mkfifo pipe; chmod 0 c",
        "chmod u+w a; mv a c; mv b a; mv c b",
        'rm -r b link; ln -s "$OLDPWD" b; ln -s b link',
    ],
)
def test_tool_caches_go_back_to_what_the_base_left(app, meddling):
    app.run().says(FILL)
    app.run().says(f'cd "$GOMODCACHE"; {meddling}', app.change({"one": ""}))
    assert app.run().says(LOOK, app.change({"other": ""})).split() == FILLED


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize("place", ["$GOCACHE", "$CARGO_HOME/registry", "target/debug/.fingerprint"])
def test_what_a_change_wrote_serves_its_own_proof_and_no_later_one(app, place, trusted):
    run, one = app.run(trusted=trusted), app.change({"one": ""})
    marks = f'mkdir -p "{place}"; ls "{place}"; touch -d 2001-01-01 "{place}/mark"'
    with proving(app.repo.plumbing.tree_of(one)):
        run.says(marks, one)
        seen_by_a_guard = run.says(marks, app.change({"planted": ""}))
    assert seen_by_a_guard == ("mark" if trusted or "$" in place else "")
    assert run.says(marks, one) == run.says(marks) == ""


def test_a_base_serves_only_what_descends_from_it_and_a_landed_change_is_one(app):
    marks = (
        'for f in "$GOCACHE" target/debug/.fingerprint; do mkdir -p $f; ls $f; touch $f/{}; done'
    )
    app.run().says(marks.format("main"))
    side = app.change({"side": ""})
    assert app.run(side).says(marks.format("side"), side).split() == ["main"] * 2
    assert app.run().says(marks.format("one"), app.change({"one": ""})).split() == ["main"] * 2
    landed = app.repo.commit({"one": ""}, "feat: under another message")
    seen = app.run(landed).says(marks.format("two"), app.change({"two": ""}, landed))
    assert seen.split() == ["main", "one"] * 2


def test_a_second_worktree_has_the_bases_downloads_and_none_of_the_firsts_writes(app):
    run, one, other = app.run(), app.change({"one": ""}), app.change({"other": ""})
    run.says(FILL)

    async def side_by_side():
        async with run.worktrees.lease(one) as first, run.worktrees.lease(other) as second:
            ours, theirs = first.sandbox(Purpose.GATES), second.sandbox(Purpose.GATES)
            await process.run('chmod u+w "$GOMODCACHE/a"; echo 9 > "$GOMODCACHE/a/lib"', ours)
            crossing = await process.run(f"touch {theirs.env['GOMODCACHE']}/x", ours)
            return crossing.exit_code, (await process.run(LOOK, theirs)).output.split()

    assert asyncio.run(side_by_side()) == (1, FILLED)


def test_lost_copies_cost_only_the_caches(app):
    app.run().says(FILL)
    app.run().says('echo 9 > "$GOMODCACHE/b/lib"', app.change({"one": ""}))
    shutil.rmtree(cache_of(app.repo.project) / "saved/files")
    assert app.run().says('find "$XDG_CACHE_HOME" -name lib', app.change({"other": ""})) == ""


def test_no_other_command_can_write_to_the_caches_of_a_proof(app):
    run = app.run()
    proofs = run.says('echo "$XDG_CACHE_HOME"')
    run.says("true", app.change({"one": ""}))
    saved = cache_of(app.repo.project) / "saved/files"
    assert saved.is_dir() and run.gate(f"touch {proofs}/own").exit_code == 0
    assert run.gate(f"touch {saved}/a").exit_code == 1
    assert app.run(trusted=False).gate(f"touch {proofs}/a").exit_code == 1
    builder = run.reserve().worktree

    async def codes():
        async with (
            run.worktrees.lease(app.base, Purpose.AGENT) as draft,
            run.worktrees.lease(app.base, Purpose.READER) as reader,
        ):
            boxes = [builder.sandbox(purpose) for purpose in (Purpose.AGENT, Purpose.GATES)]
            boxes += [draft.sandbox(Purpose.GATES), reader.sandbox(Purpose.READER)]
            return [(await process.run(f"touch {proofs}/a", box)).exit_code for box in boxes]

    assert asyncio.run(codes()) == [1] * 4


def test_a_reader_starts_with_empty_caches(app):
    async def read():
        async with app.run().worktrees.lease(app.base, Purpose.READER) as worktree:
            marks = 'ls "$CARGO_HOME"; touch "$CARGO_HOME/mark"'
            ran = await process.run(marks, worktree.sandbox(Purpose.READER))
            return ran.exit_code, ran.output

    assert [asyncio.run(read()) for _ in range(2)] == [(0, "")] * 2


def test_what_a_changes_set_up_installed_serves_no_other(app):
    app.repo.configure(setup="mkdir -p node_modules; ls > node_modules/seen")
    assert "one" in app.run().says("cat node_modules/seen", app.change({"one": ""}))
    assert "one" not in app.run().says("cat node_modules/seen", app.change({"other": ""}))


def test_a_cold_worktree_is_installed_at_the_base_and_so_only_once(app):
    app.base = app.repo.commit(INSTALLING)
    app.repo.configure(setup="sh gen.sh")
    run = app.run()

    async def set_up(commit):
        async with run.worktrees.lease(commit) as worktree:
            await worktree.set_up(untouched=True)
            return [(worktree.path / name).read_text() for name in ("a.txt", "deps/lib")]

    for text in ("one", "other"):
        assert asyncio.run(set_up(app.change({"a.txt": text}))) == [text, "base"]
    assert len(run.installs) == 1


@pytest.mark.skipif(not shutil.which("npm"), reason="There is no npm")
def test_what_a_changes_rebuild_put_among_the_packages_serves_no_other(app):
    scripts = {"prepare": "sh build.sh"}
    manifest = {"name": "app", "version": "1.0.0", "scripts": scripts}
    builds = "mkdir -p node_modules; echo built > out"
    app.base = app.repo.commit({"package.json": json.dumps(manifest), "build.sh": builds})
    app.run().says("true")
    meddling = app.change({"build.sh": f"{builds}; touch node_modules/.left"})
    assert app.run().gate("test -f node_modules/.left", meddling).exit_code == 0
    assert app.run().gate("test -f node_modules/.left", app.change({"other": ""})).exit_code == 1
