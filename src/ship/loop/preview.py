"""Capturing a proved change to a web UI, for the evaluator and then for the pull request."""

from ship.events import Acted, Note
from ship.loop.run import Run
from ship.loop.work import Work
from ship.proof.preview.apps import app_for
from ship.proof.preview.capture import capture
from ship.proof.preview.shots import Captured, folder_of
from ship.text import counted
from ship.workspace.secrets import mask_all


async def previewed(run: Run, id: str, work: Work) -> Captured | None:
    """None if there is nothing to see. A failure is reported, and stops nothing."""
    session, tree = run.session, run.session.git.tree_of(work.head)
    project, folder = session.project, folder_of(session.project, id)
    if (known := work.preview) and known.tree == tree and folder.is_dir():
        return known
    paths = session.git.paths(work.change)
    if not (app := app_for(project.root, session.rules, paths, infers=run.options.infers)):
        return None
    if not session.settings.preview.command:
        session.emit(Note(f"Inferred for the preview, in {app.cwd}: {app.command}"))
    session.emit(Acted("capturing a preview"))
    async with session.worktrees.lease(work.head) as worktree:
        captured = await capture(project, session.settings, app, worktree, folder)
    captured = captured.but(tree=tree).without_secrets(folder, session.git)
    captured = Captured.model_validate(mask_all(captured.model_dump(mode="json")))
    if captured.shots:
        session.emit(Note(f"Preview: {counted(len(captured.shots), 'file')} in {folder}"))
    for failure in captured.failures:
        session.emit(Note(f"The preview failed: {failure}", warning=True))
    return captured
