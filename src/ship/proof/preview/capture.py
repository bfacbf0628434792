"""Starting an app from a proof worktree, and having a browser capture it. Both are sandboxed."""

import asyncio
import json
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ship.project import Project
from ship.proof.preview.shots import Captured
from ship.settings import Preview, Settings
from ship.tasks import task_group
from ship.text import one_line, trimmed
from ship.workspace import process
from ship.workspace.places import existing
from ship.workspace.pool import PORTS_EACH
from ship.workspace.readable import sparing
from ship.workspace.sandbox import Extras, Purpose, Sandbox, confine
from ship.workspace.setup import SetupFailed
from ship.workspace.worktrees import Worktree

BROWSER_SECONDS = 600

BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_INSTALL = "Playwright is not installed. Install ship again with its `preview` extra."


async def capture(
    project: Project, settings: Settings, app: Preview, worktree: Worktree, to: Path
) -> Captured:
    """The app is stopped by the time that this returns, however it does."""
    shutil.rmtree(to, ignore_errors=True)
    if not (find_spec("playwright") and find_spec("PIL")):
        return _failed(_INSTALL)
    try:
        await worktree.set_up()
    except SetupFailed as error:
        return _failed(f"Set-up (`{error.command}`) failed.", error.output)
    sandbox = worktree.sandbox(Purpose.GATES, app.cwd)
    if await _answers(port := int(sandbox.env["SHIP_PORT"])):
        return _failed(f"Port {port} is taken by another program.")
    with tempfile.NamedTemporaryFile(dir=project.state, prefix="preview-") as log:
        async with task_group() as group:
            server = group.create_task(_serve(app, sandbox, port, Path(log.name)))
            if up := await _comes_up(port, server, app.ready_seconds):
                captured = await _browse(project, settings, app, port, to)
            server.cancel()
        if up:
            return captured
        how = f"did not listen on SHIP_PORT ({port}) within {app.ready_seconds:g} s"
        if not server.cancelled():
            how = f"exited {server.result().exit_code} before it listened on SHIP_PORT"
        return _failed(f"`{app.command}` {how}.", process.last_words(Path(log.name)))


async def _serve(app: Preview, sandbox: Sandbox, port: int, log: Path) -> process.Ran:
    env = {"PORT": str(port), "BROWSER": "none"}
    return await process.run(app.command or "", sandbox, cwd=app.cwd, env=env, keep=log)


async def _comes_up(port: int, server: asyncio.Task[process.Ran], seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not (await asyncio.wait([server], timeout=0.1))[0]:
                if await _answers(port):
                    return True
    return False


async def _answers(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection("localhost", port)
    except OSError:
        return False
    writer.close()
    return True


async def _browse(
    project: Project, settings: Settings, app: Preview, port: int, to: Path
) -> Captured:
    # Not the worktree's scratch: the app can write there, and it is too deep for a Unix socket.
    with tempfile.TemporaryDirectory(prefix="ship-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        order = {
            "browser": next(filter(None, map(shutil.which, BROWSERS)), None),
            "ports": [*range(port, port + PORTS_EACH)],
            **app.model_dump(include={"paths", "steps"}, exclude_none=True),
        }
        script = [sys.executable, "-EP", os.fspath(Path(__file__).with_name("browser.py"))]
        own = [*existing([sys.prefix, *filter(None, sys.path)]), Path(__file__).parent.resolve()]
        extras = Extras(readable=sparing(project, own))
        sandbox = confine(project, settings, Purpose.READER, folder, folder, extras=extras)
        ran = await process.run(
            shlex.join([*script, json.dumps(order)]),
            sandbox,
            env={"XDG_CONFIG_HOME": temporary},
            timeout=BROWSER_SECONDS,
        )
        if ran.exit_code != 0:
            how = "ran out of time" if ran.exit_code is None else "failed"
            return _failed(f"The browser {how}.", ran.output)
        captured = Captured.model_validate_json((folder / "report.json").read_bytes())
        to.mkdir(parents=True)
        for shot in captured.shots:
            shutil.copyfile(folder / shot.name, to / shot.name)
    return captured.but(errors=tuple(one_line(error, 300) for error in captured.errors[:10]))


def _failed(reason: str, output: str = "") -> Captured:
    return Captured(failures=(f"{reason}\n{trimmed(output, 1500)}".strip(),))
