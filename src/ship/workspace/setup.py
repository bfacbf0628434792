"""Making a worktree ready for its gates: install what has changed, then build."""

import re
import time
from functools import partial

from ship.text import write_text
from ship.workspace import versions
from ship.workspace.build import Build, BuildFailed
from ship.workspace.dependencies import Dependencies
from ship.workspace.install import SetupFailed, Shell, ToolChanged, install
from ship.workspace.lent import Lender
from ship.workspace.needs import Needs
from ship.workspace.pool import digest
from ship.workspace.python_install import PythonInstall
from ship.workspace.threads import whole

__all__ = ["BuildFailed", "SetupFailed", "build_tree", "install_tree"]

_OLDER_PYTHONS_TO_TRY = 2
_NO_BUILD = re.compile(
    r"Failed to (download and )?build `[\w.-]+==|no wheels with a matching Python"
    r"|doesn't have a source distribution or wheel|not supporting\s+PEP 517 builds"
)


async def install_tree(
    shell: Shell, dependencies: Dependencies, build: Build, tree: str, head: str
) -> Needs:
    """What the tree needs, once that is installed."""
    lender, too_new = shell.lender, shell.lender.too_new["python"]
    failures: list[SetupFailed] = []
    while True:
        needs = await whole(partial(Needs, lender, tree, head))
        try:
            if not await whole(partial(dependencies.serve, needs)):
                await whole(build.clear)
                await _install(shell, dependencies, needs)
            break
        except ToolChanged:
            continue
        except SetupFailed as failure:
            failures.append(failure)
            may_retry = len(failures) <= _OLDER_PYTHONS_TO_TRY and _NO_BUILD.search(failure.output)
            stepped_back = bool(may_retry) and await whole(partial(_step_back, lender, needs, head))
            if not stepped_back:
                lender.too_new["python"] = too_new
                raise failures[0] from None
    if failures:
        series = versions.shown(lender.too_new["python"])
        if needs.base is needs:
            lender.resolutions.keep("too new", series.encode())
        lender.say(f"A dependency cannot be built on Python {series}, so ship uses an older one.")
    return needs


def _step_back(lender: Lender, needs: Needs, head: str) -> bool:
    """Rule out the Python that was used. False if no other would be, or the change is to blame."""
    used = [release.version for (_, stack), release in needs.releases.items() if stack == "python"]
    if not used or needs.declarations("python", ".") != needs.base.declarations("python", "."):
        return False
    if needs.base is not needs and needs.lacking_at_base("python", ".") is not None:
        return False  # The base has been installed on this version.
    lender.too_new["python"] = max(used)[:2]
    return Needs(lender, needs.tree, head).releases != needs.releases


async def _install(shell: Shell, dependencies: Dependencies, needs: Needs) -> None:
    own, siblings = {*shell.lent, *needs.files}, shell.lender.siblings
    await whole(lambda: siblings.restore(shell.slot, "copied"))
    rebuilds = await whole(
        lambda: not siblings.copies(shell.slot) and dependencies.only_rebuilds(needs)
    )
    earlier = dependencies.installed
    before = await whole(lambda: dependencies.prepare(needs, own, rebuilds))
    complete, start = None, time.monotonic()
    try:
        outcomes = []
        if needs.command:
            await shell.first_that_works([needs.command], ".")
        for package in needs.packages:
            if rebuilds:
                await shell.first_that_works([package.recipe.rebuild], package.folder)
            else:
                outcomes.append(await install(shell, needs, package))
        for wanted in needs.for_uv:
            outcomes.append(await PythonInstall(shell, needs, wanted, dependencies.venv).run())
        await whole(lambda: siblings.seal(shell.slot))
        complete = all(outcomes)
        if needs.installs and not shell.slot.install_time.exists():
            write_text(shell.slot.install_time, str(time.monotonic() - start))
    finally:
        await whole(lambda: dependencies.seal(needs, own, before, complete))
        await whole(lambda: dependencies.sign(shell.writer, earlier if rebuilds else None))
        if needs.installs:
            # Set-up may rewrite a lock file, and what is proved must be what is committed.
            await whole(lambda: shell.edits(needs.tree, True))


async def build_tree(shell: Shell, dependencies: Dependencies, build: Build, needs: Needs) -> None:
    lender, own = shell.lender, {*shell.lent, *needs.files}
    if not lender.preparation.build:
        return
    key = await whole(lambda: digest(needs.key, lender.preparation.build, needs.surroundings))
    if await whole(lambda: build.serves(key, needs.tree)):
        return
    await whole(build.clear)
    dependencies.touch_projects(needs)
    before = await whole(lambda: build.survey(own))
    try:
        for step in lender.preparation.build:
            # Or `uv run` would install again, and rewrite the lock file.
            ran = await shell.run(step.run, step.cwd, {"UV_NO_SYNC": "1"}, f"building: {step.run}")
            if ran.exit_code != 0:
                raise BuildFailed(step, ran.output, ran.hint)
    finally:
        await whole(lambda: build.seal(needs.tree, own, before))
        # Gates run on the tracked files as the build rewrote them, as in CI, and triage sees that.
        rewrote = await whole(lambda: shell.edits(needs.tree, shell.slot.is_agents))
    # A reset puts those back, undoes a build outside the tree, and takes a stranger's caches away.
    if lender.trusted and not rewrote and lender.siblings.as_installed(shell.slot):
        build.vouch(key)
