"""What must hold before a model is paid: the machine is ready, and set-up works."""

from ship.errors import ShipError
from ship.project import Project
from ship.proof.gates import Gates
from ship.text import trimmed
from ship.workspace import process

BASELINE_SECONDS = 600


async def require_baseline(command: str | None, project: Project) -> None:
    if command is None:
        return
    ran = await process.run(command, project.root, timeout=BASELINE_SECONDS)
    if ran.exit_code != 0:
        how = "ran out of time" if ran.exit_code is None else f"exited {ran.exit_code}"
        raise ShipError(
            f"The machine is not ready: the baseline command `{command}` {how}.\n"
            f"{trimmed(ran.output, 2000)}".strip(),
            "Mend that, or change `baseline` in .ship/config.json. Then run ship again.",
        )


async def require_set_up(gates: Gates, base: str) -> None:
    async with gates.worktree(base) as worktree:
        await worktree.set_up(untouched=True)
