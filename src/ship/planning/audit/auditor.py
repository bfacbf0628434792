"""Auditing the last commit: the planner rates, code checks, the evaluator reviews."""

import time
from functools import cache

from wcmatch import glob

from ship.backends.protocol import Role
from ship.errors import ShipError
from ship.events import Note
from ship.loop.session import Session
from ship.loop.start import name_the_payer
from ship.planning.audit import findings, standards
from ship.planning.audit.findings import Confirms, Findings, Rubric
from ship.planning.audit.report import Audit, document
from ship.planning.authoring import Assignment, Checked, author, inferred, sitting
from ship.proof.citations import Citations
from ship.proof.infer import infer
from ship.proof.layout import GLOB
from ship.proof.prover import Prover
from ship.proof.results import Proof
from ship.proof.trial_records import remembered
from ship.text import trimmed
from ship.workspace.sandbox import Purpose, require_sandbox

ITEM = "audit"


async def audit(session: Session) -> Audit | None:
    """None if another process is auditing."""
    bundle = session.rules.bundle
    if not (commit := session.git.commit_of("HEAD")):
        raise ShipError("There is no commit to audit.", "Commit the project first.")
    rubric, policy = (
        bundle.table("rubric/audit.toml", Rubric),
        standards.current(session.project, bundle),
    )
    require_sandbox(session.settings)
    await name_the_payer(session, [Role.PLANNER, Role.EVALUATOR])
    left_out = " Uncommitted changes are left out." if session.git.uncommitted() else ""
    session.emit(Note(f"Auditing {commit[:7]}.{left_out}"))
    with sitting(session, ITEM) as mine:
        if not mine:
            return None
        inferred(session, "standards", policy, f".ship/{standards.NAME}, or else the files")
        proof, gates = await _gates(session, commit)
        confirms, red = _confirming(session, proof), tuple(r.gate.name for r in proof.red)

        async def check(draft: Findings) -> Checked[Findings]:
            found = findings.settled(draft, rubric, confirms, red)
            return Checked(found, document(found), tuple(findings.faults(draft, rubric, confirms)))

        prompt = bundle.render(
            "agents/author-audit.md", rubric=rubric, gates=gates, standards=policy
        )
        standard = bundle.render("agents/reviewer-audit.md")
        async with session.worktrees.lease(commit, Purpose.READER) as worktree:
            place = (worktree.sandbox(Purpose.READER), commit)
            task = Assignment(
                ITEM, "Production readiness", Findings, *place, prompt, standard, check
            )
            authored = await author(session, task)
        done = Audit(
            run=f"{time.strftime('%Y%m%d-%H%M%S')}-{commit[:7]}",
            commit=commit,
            verdict=findings.verdict(authored.draft, rubric, accepted=not authored.objections),
            findings=authored.draft,
            objections=authored.objections,
        )
        done.save(session.project)
        return done


async def _gates(session: Session, commit: str) -> tuple[Proof, str]:
    """An audit needs no set-up, so gates that cannot run here are a fact and not an error."""
    found = remembered(infer(session.project.root, session.rules), session.store)
    session.worktrees.use(found.preparation)
    for gate in found.gates:
        inferred(session, f"gate {gate.name}", gate.run, found.evidence[gate.name])
    parts = (session.project, session.rules, session.store, session.emit, session.worktrees)
    prover = Prover(*parts, found.gates)
    try:
        await prover.preflight(commit)
        proof = await prover.baseline(commit)
    except ShipError as error:
        session.emit(Note(f"The gates cannot run here: {error.cause}", warning=True))
        return Proof(base=commit, tree=commit), f"Not run here: {trimmed(error.cause, 1000)}"
    lines = (f"{r.gate.name} ({r.gate.run}): {r.problem or 'passed'}" for r in proof.gates)
    return proof, "\n".join([*lines, *(f"{kind}: there is none" for kind in found.lacking)])


def _confirming(session: Session, proof: Proof) -> Confirms:
    files, citations = session.git.files(proof.base), Citations(proof, cache(session.git.read))
    red = {f"gate:{result.gate.name}" for result in proof.red}

    @cache
    def confirms(citation: str) -> bool:
        cited = citation.strip("` ").removeprefix("./")
        if (pattern := cited.removeprefix("absent:").strip(" /")) and cited.startswith("absent:"):
            return not glob.globfilter(files, [pattern, f"{pattern}/**"], flags=GLOB)
        is_there = any(f"{file}/".startswith(f"{cited.rstrip('/')}/") for file in files)
        return is_there or cited in red or citations.supports(cited)

    return confirms
