"""Running gates at a commit, in a worktree that no agent writes to."""

import asyncio
import math
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from wcmatch import glob

from ship.bundle import Bundle
from ship.events import Emit, Logged
from ship.project import Project
from ship.proof import failures
from ship.proof.layout import GLOB
from ship.proof.memory import Memory, fingerprint
from ship.proof.obstacles import Obstacles
from ship.proof.results import Case, Gate, GateKind, GateResult, Outcome
from ship.proof.runners import Runners
from ship.proof.turns import Turns, cores
from ship.store.runs import Store
from ship.tasks import task_group, together
from ship.text import trimmed
from ship.workspace import process
from ship.workspace.git import Change, Git
from ship.workspace.sandbox import Purpose, Sandbox
from ship.workspace.setup import SetupFailed
from ship.workspace.worktrees import Worktree, Worktrees

UNKNOWN_LIMIT = 3600.0
GRACE_SECONDS = 60.0
SLOWDOWN = 5
_READS_HISTORY = re.compile(
    r"\bgit (log|show|describe|rev-list|shortlog)\b|(commit|git)lint|\bcz\b"
)
EVER = -math.inf
_SLOWEST_FIRST = (GateKind.TESTS, GateKind.TYPES, GateKind.OTHER, GateKind.LINT)


def applies(gate: Gate, paths: Sequence[str]) -> bool:
    """As in `.gitignore`, a pattern covers the folder it names, and at any depth if it is bare."""
    if not gate.when:
        return True
    patterns = [p.removeprefix("./").rstrip("/") for p in gate.when]
    patterns = [p.lstrip("/") if "/" in p or p[:1] == "!" else f"**/{p}" for p in patterns]
    folders = [f"{pattern}/**" for pattern in patterns]
    return bool(glob.globfilter(paths, patterns + folders, flags=GLOB))


def time_limit(gate: Gate, at_base: float | None) -> float:
    if gate.timeout_seconds:
        return gate.timeout_seconds
    return UNKNOWN_LIMIT if at_base is None else GRACE_SECONDS + SLOWDOWN * at_base


def missing_programs(gate: Gate, sandbox: Sandbox) -> list[str]:
    folder = sandbox.root / gate.cwd
    scripts = (str(place / "node_modules/.bin") for place in (folder, sandbox.root))
    path = os.pathsep.join([sandbox.env.get("PATH", ""), *scripts])
    return [
        program
        for program in gate.programs
        if not ((folder / program).exists() if "/" in program else shutil.which(program, path=path))
    ]


class Gates:
    def __init__(
        self, project: Project, bundle: Bundle, store: Store, emit: Emit, worktrees: Worktrees
    ) -> None:
        self.git = Git(project.root)
        self.project = project
        self.worktrees = worktrees
        self.runners = Runners(bundle)
        self.obstacles = Obstacles(bundle)
        self.memory = Memory(store)
        self.emit = emit
        self._turns = Turns(store.folder / "locks", cores())
        self._leases = asyncio.Semaphore(cores())
        self._trees: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def results(
        self, commit: str, gates: Sequence[Gate], since: float | None = None
    ) -> list[GateResult]:
        """From the cache where it can be. A red result counts only if it came in after `since`."""
        since = time.monotonic() if since is None else since
        keys = self._keys(commit, gates)
        async with self._trees.setdefault(self.git.tree_of(commit), asyncio.Lock()):
            found = {
                gate: result.but(gate=gate, cached=True)
                for gate, key in keys.items()
                if (result := self.memory.recall(key, since))
            }
            if any(gate.exclusive and gate not in found for gate in gates):
                found = {}  # It runs last, on what the others have left in the worktree.
            for result in await self.run(commit, [gate for gate in gates if gate not in found]):
                self.memory.keep(keys[result.gate], result)
                found[result.gate] = result
        return [found[gate] for gate in gates]

    def amend(self, commit: str, result: GateResult) -> None:
        self.memory.keep(self._keys(commit, [result.gate])[result.gate], result)

    def forget(self, commit: str, gates: Sequence[Gate]) -> None:
        for key in self._keys(commit, gates).values():
            self.memory.forget(key)

    def known(self, commit: str, gate: Gate) -> bool:
        return self.memory.recall(self._keys(commit, [gate])[gate], EVER) is not None

    def known_red(self, commit: str, gate: Gate) -> bool:
        result = self.memory.recall(self._keys(commit, [gate])[gate], EVER)
        return result is not None and not result.passed

    def _keys(self, commit: str, gates: Sequence[Gate]) -> dict[Gate, str]:
        tree, environment = self.git.tree_of(commit), self.worktrees.environment()
        # A guard's own commit runs on the caches of the change that it was made from.
        writer = self.worktrees.writer(commit).tree
        return {
            gate: fingerprint(
                gate, commit if _READS_HISTORY.search(gate.run) else tree, writer, environment
            )
            for gate in gates
        }

    @asynccontextmanager
    async def worktree(self, commit: str) -> AsyncIterator[Worktree]:
        """No more at a time than can be used, since each costs an install."""
        async with self._leases, self.worktrees.lease(commit) as worktree:
            yield worktree

    async def once(self, commit: str, gate: Gate, only: Sequence[Case] | None = None) -> GateResult:
        (result,) = await self.run(commit, [gate], only)
        return result

    async def run(
        self, commit: str, gates: Sequence[Gate], only: Sequence[Case] | None = None
    ) -> list[GateResult]:
        """Afresh, and side by side."""
        if not gates:
            return []
        async with self.worktree(commit) as worktree:
            try:
                await worktree.set_up(untouched=True)
            except SetupFailed as error:
                why = f"could not start, because set-up (`{error.command}`) failed"
                return [self._unstarted(gate, why, error.output, error.grant) for gate in gates]
            before = await worktree.stamps() if len(gates) > 1 else {}
            order = sorted(gates, key=lambda gate: _SLOWEST_FIRST.index(gate.kind))
            sharing = (gate for gate in order if not gate.exclusive)
            results = await together(*(self._run(gate, worktree, only) for gate in sharing))
            # Last, since such a gate may build, and a linter must not meet what it leaves.
            results += [await self._run(g, worktree, only) for g in reversed(order) if g.exclusive]
            results.sort(key=lambda result: gates.index(result.gate))
            after = self.git.touched(Change(commit, await worktree.snapshot()))
            now = await worktree.stamps() if before else {}
            await worktree.lend_caches()
        rewrote = tuple(file.old for file in after if file.old)
        if {name for name in before if before[name] != now[name]}.difference(rewrote):
            # One of them wrote to a file and put it back, and another may have read it meanwhile.
            return [await self.once(commit, r.gate, only) if r.passed else r for r in results]
        return [result.but(rewrote=rewrote) for result in results]

    async def _run(self, gate: Gate, worktree: Worktree, only: Sequence[Case] | None) -> GateResult:
        sandbox, root = worktree.sandbox(Purpose.GATES, gate.cwd), worktree.path
        if not (root / gate.cwd).is_dir():
            return self._unstarted(gate, f"could not start, because {gate.cwd}/ does not exist")
        if missing := missing_programs(gate, sandbox):
            return self._unstarted(gate, f"could not start, because `{missing[0]}` was not found")
        with (
            tempfile.TemporaryDirectory(dir=sandbox.scratch, ignore_cleanup_errors=True) as reports,
            tempfile.NamedTemporaryFile(dir=self.project.state, prefix="gate-") as kept,
        ):
            folder, log = Path(reports), Path(kept.name)
            async with self._turns.take(exclusive=gate.exclusive):
                ran = await self._timed(gate, sandbox, folder, log, only)
            cases = None
            if gate.kind is GateKind.TESTS:
                cases = await asyncio.to_thread(self.runners.cases, gate, root, folder)
            problem = failures.problem(ran.exit_code, ran.seconds, cases)
            by_line = problem and not any(c.outcome is Outcome.FAILED for c in cases or ())
            with log.open(errors="replace") as lines:
                places = (reports, str(root), str(sandbox.scratch), sandbox.env["TMPDIR"])
                diagnostics = tuple(failures.diagnostics(lines, places)) if by_line else ()
        self.emit(Logged(f"gate {gate.name}: {problem or 'passed'}", ran.output))
        output = self._hinted(ran.output, ran.hint) if problem else trimmed(ran.output, 2000)
        return GateResult(
            gate=gate,
            passed=not problem,
            exit_code=ran.exit_code,
            seconds=ran.seconds,
            problem=problem,
            output="\n".join([output, *failures.unmentioned(cases, output)]),
            cases=cases,
            diagnostics=diagnostics,
        )

    async def _timed(
        self, gate: Gate, sandbox: Sandbox, folder: Path, log: Path, only: Sequence[Case] | None
    ) -> process.Ran:
        command, env = gate.run, {}
        if gate.kind is GateKind.TESTS:
            started = self.runners.start(gate, sandbox.root, folder, sandbox.env, only)
            command, env = started.command, dict(started.env)
        start = time.monotonic()
        async with task_group() as group:
            run = group.create_task(process.run(command, sandbox, cwd=gate.cwd, env=env, keep=log))
            # The limit is looked up again and again: the base may only now be getting timed.
            while not (await asyncio.wait([run], timeout=0.25))[0]:
                if time.monotonic() - start > time_limit(gate, self.memory.usual_seconds(gate)):
                    run.cancel()
        if run.cancelled():
            return process.Ran(None, time.monotonic() - start, process.last_words(log))
        return run.result()

    def _unstarted(self, gate: Gate, problem: str, output: str = "", hint: str = "") -> GateResult:
        return GateResult(
            gate=gate,
            passed=False,
            started=False,
            exit_code=127,
            seconds=0,
            problem=problem,
            output=self._hinted(output, hint),
        )

    def _hinted(self, output: str, hint: str) -> str:
        """Trimmed, but with the line that says what the machine lacks, and the grant for it."""
        short, obstacle = trimmed(output), self.obstacles.in_output(output)
        cause = obstacle.line if obstacle and obstacle.line not in short else ""
        parts = (short, cause, hint)
        return "\n".join(filter(None, parts)).strip()
