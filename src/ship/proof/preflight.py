"""What must hold before a model is paid: the machine is ready, and set-up works."""

from contextlib import suppress

from ship.errors import ShipError
from ship.proof.gates import Gates
from ship.text import trimmed
from ship.workspace import process
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import SetupFailed

BASELINE_SECONDS = 600


async def require_baseline(command: str | None, gates: Gates, base: str) -> None:
    """The repository supplies the command, so it runs as a gate does."""
    if command is None:
        return
    async with gates.worktree(base) as worktree:
        with suppress(SetupFailed):  # What the command looks for may be the cause.
            await worktree.set_up(untouched=True)
        ran = await process.run(command, worktree.sandbox(Purpose.GATES), timeout=BASELINE_SECONDS)
    if ran.exit_code != 0:
        how = "ran out of time" if ran.exit_code is None else f"exited {ran.exit_code}"
        raise ShipError(
            f"The machine is not ready: the baseline command `{command}` {how}.\n"
            f"{trimmed(ran.output, 2000)}\n{ran.hint}".strip(),
            "Mend that, or change `baseline` in .ship/config.json. Then run ship again.",
        )


async def require_set_up(gates: Gates, base: str) -> None:
    async with gates.worktree(base) as worktree:
        await worktree.set_up(untouched=True)
