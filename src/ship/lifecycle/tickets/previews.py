"""Getting a preview's pictures to the pull request and the ticket."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from pydantic import TypeAdapter

from ship.lifecycle import outbox
from ship.lifecycle.delivery import Delivery
from ship.lifecycle.desk import Desk
from ship.proof.preview.shots import Captured, folder_of
from ship.proof.rendering import escaped
from ship.services.remote import NotFound, Refused
from ship.store.runs import Document
from ship.text import fenced
from ship.workspace.remotes import PUSH

Links = dict[str, str]
Attach = Callable[[str, bytes], Awaitable[str | None]]


async def for_pull(desk: Desk, delivery: Delivery, preview: Captured) -> str:
    """In Markdown. A forge that takes no uploads gets the files under a ref of their own."""
    assert desk.forge and delivery.pull
    attach = partial(desk.forge.attach, delivery.pull)
    return await _Gallery(desk, delivery, preview).shown(f"pull {delivery.pull}", attach)


async def to_ticket(desk: Desk, delivery: Delivery) -> None:
    """A tracker that takes no uploads gets what the pull request shows."""
    if (key := delivery.ticket) and delivery.posts and delivery.preview:
        attach = partial(desk.tracker(key).attach, key)
        text = await _Gallery(desk, delivery, delivery.preview).shown("ticket", attach)
        await outbox.comment(desk, key, "preview", f"### Preview\n\n{text}")


class _Gallery:
    def __init__(self, desk: Desk, delivery: Delivery, preview: Captured) -> None:
        self._desk, self._delivery, self._preview = desk, delivery, preview
        self._folder = folder_of(desk.session.project, delivery.id)

    async def shown(self, place: str, attach: Attach) -> str:
        preview, links, problems = self._preview, Links(), list(self._preview.failures)
        try:
            links = await self._once(place, partial(self._uploaded, attach))
        except (Refused, NotFound, FileNotFoundError) as refusal:
            problems.append(f"The files could not be attached: {refusal}")
        kept = self._folder.relative_to(self._desk.session.project.git_dir)
        parts = [
            f"{escaped(shot.caption)}\n\n![{shot.name}]({links[shot.name]})"
            if shot.name in links
            else f"{escaped(shot.caption)}: `.git/{kept}/{shot.name}`, where it was built."
            for shot in preview.shots
        ]
        parts += [f"The capture failed:\n\n{fenced(problem)}" for problem in problems]
        errors = fenced("\n".join(preview.errors))
        return "\n\n".join(
            [*parts, *([f"The browser said:\n\n{errors}"] if preview.errors else [])]
        )

    async def _once(self, place: str, put: Callable[[], Awaitable[Links]]) -> Links:
        store = self._desk.session.store
        memo = f"preview {self._delivery.id} {self._preview.tree} {place}"
        if not (known := store.get(Document.MEMO, memo)):
            known = TypeAdapter(Links).dump_json(await put()).decode()
            store.put(Document.MEMO, memo, known)
        return TypeAdapter(Links).validate_json(known)

    async def _uploaded(self, attach: Attach) -> Links:
        files = {shot.name: (self._folder / shot.name).read_bytes() for shot in self._preview.shots}
        links = {name: url for name in files if (url := await attach(name, files[name]))}
        if len(links) == len(files) or not self._delivery.pull:
            return links
        return await self._once("ref", partial(self._pushed, files)) | links

    async def _pushed(self, files: Mapping[str, bytes]) -> Links:
        """No branch leads to the commit, so no clone fetches it and no merge lands it."""
        git = self._desk.session.git
        blobs = {name: git("hash-object", "-w", "--stdin", stdin=files[name]) for name in files}
        listing = "".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items())
        commit = git.draft(git("mktree", stdin=listing.encode()), None, "ship: preview")
        ref = f"refs/ship/previews/{self._delivery.id}/{commit[:12]}"
        await self._desk.remote(*PUSH, "--", self._desk.remotes.push.name, f"{commit}:{ref}")
        fork = self._desk.forge.fork if self._desk.forge else None
        repository = f"{fork.site}/{fork.slug}" if fork else self._delivery.url.rsplit("/", 2)[0]
        return {name: f"{repository}/raw/{commit}/{name}" for name in files}
