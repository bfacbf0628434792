"""The user at their terminal: what they are shown, and how they are asked."""

import asyncio
import os
import sys
import termios
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text
lazy from markdown_it import MarkdownIt
lazy from rich.markdown import Markdown

from ship.brief import Question
from ship.cli.listing import choices
from ship.cli.output import paint, safe
from ship.events import current_item


class _Console(Console):
    """Takes a string as text, never as markup, and goes quiet when its reader has left."""

    def __init__(self, *, stderr: bool) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        self.soft_wrap = not self.is_terminal

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(safe(text), **options)

    def on_broken_pipe(self) -> None:
        self.quiet = True


class Terminal:
    def __init__(self, json: bool = False, yes: bool = False, no_input: bool = False) -> None:
        self.json = json
        self.yes = yes
        self.no_input = no_input
        self.out: Console = _Console(stderr=False)
        self.err: Console = _Console(stderr=True)
        self.on_question: Callable[[Question], None] = lambda _: None
        self._turn = asyncio.Lock()
        self._view: Callable[[], RenderableType] | None = None
        self._live: Live | None = None
        self._held: list[str] | None = None

    @property
    def present(self) -> bool:
        return not self.no_input and os.isatty(0) and os.isatty(2)

    @property
    def animated(self) -> bool:
        return os.isatty(2) and self.err.is_interactive

    def say(self, line: str) -> None:
        """A painted line of progress. It waits while the user is typing."""
        if self._held is None:
            self._print(line)
        else:
            self._held.append(line)

    def show(self, markdown: str) -> None:
        console = self.err if self.json or self.present else self.out
        text = safe(markdown)
        if not console.is_terminal:
            console.print(text)
            return
        page = Markdown("", hyperlinks=False)
        # rich's own parser hides whatever looks like HTML, and decodes entities into controls.
        page.parsed = MarkdownIt("js-default").disable("entity").parse(text)
        for token in (child for block in page.parsed for child in block.children or ()):
            if token.type == "softbreak":  # A plan's fields are lines of one paragraph.
                token.type = "hardbreak"
        with self._paused():
            console.print(page, width=min(console.width, 100))

    async def ask(self, question: Question) -> str | None:
        if not self.present:
            return None
        async with self._attention():
            self.on_question(question)
            self._print("", _heading(question.text), *(f"  {line}" for line in choices(question)))
            if hint := _hint(question):
                self._print(paint(f"  {hint}", "dim"))
            while (typed := await self._prompt("> ")) is not None:
                if answer := _meant(typed, question):
                    return answer
            return None

    async def confirm(self, text: str) -> bool:
        if self.yes or not self.present:
            return self.yes
        async with self._attention():
            self._print("", _heading(text))
            return (await self._prompt("[y/N] ") or "").lower() in ("y", "yes")

    async def edit(self, path: Path) -> None:
        if not self.present:
            return
        editor = os.getenv("VISUAL") or os.getenv("EDITOR") or "vi"
        async with self._attention():
            shell = ("/bin/sh", "-c", f'exec {editor} "$1"', "sh", path)
            process = await asyncio.create_subprocess_exec(*shell, stdout=sys.stderr)
            try:
                if await process.wait():
                    self.say(paint(safe(f"`{editor}` failed. Set VISUAL or EDITOR."), "yellow"))
            finally:
                if process.returncode is None:
                    process.terminate()

    @contextmanager
    def showing(self, view: Callable[[], RenderableType]) -> Iterator[None]:
        """Keep a live view under the notes, where there is a terminal to draw it on."""
        self._view = view
        self._draw()
        try:
            yield
        finally:
            self._view = None
            self._erase()

    def _draw(self) -> None:
        if self._view and self.animated and self._held is None:
            # A new one each time: a restarted Live erases as many lines as it last drew.
            self._live = Live(
                console=self.err,
                get_renderable=self._view,
                transient=True,
                redirect_stdout=os.isatty(1),
            )
            with suppress(OSError):
                self._live.start(refresh=True)

    def _erase(self) -> None:
        live, self._live = self._live, None
        if live:
            with suppress(OSError):  # The terminal has closed.
                live.stop()

    def _print(self, *lines: str, end: str = "\n") -> None:
        with suppress(OSError):
            self.err.print(Text.from_ansi("\n".join(lines)), end=end, soft_wrap=True)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._erase()
        try:
            yield
        finally:
            self._draw()

    @asynccontextmanager
    async def _attention(self) -> AsyncIterator[None]:
        """The screen and the keyboard, for one asker at a time."""
        async with self._turn:
            with self._paused():
                with suppress(termios.error):  # An Enter pressed earlier must not accept anything.
                    termios.tcflush(0, termios.TCIFLUSH)
                self._held = []
                try:
                    yield
                finally:
                    held, self._held = self._held, None
                    for line in held:
                        self._print(line)

    async def _prompt(self, prompt: str) -> str | None:
        self._print(paint(prompt, "bold"), end="")
        typed = b""
        try:
            while not typed.endswith(b"\n"):
                if not (more := await _read()):
                    return None
                typed += more
        finally:
            if not typed.endswith(b"\n"):
                self._print("")
        return typed.decode(errors="replace").strip()


async def _read() -> bytes:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(0, ready.set)
    try:
        await ready.wait()
        return os.read(0, 65536)
    except OSError:
        return b""
    finally:
        loop.remove_reader(0)


def _heading(text: str) -> str:
    item = current_item.get()
    asker = "" if item in ("", "plan") else f"[{item}] "
    return paint(f"? {asker}", "yellow") + paint(safe(text), "bold")


def _hint(question: Question) -> str:
    ways = ["Type a number or your own answer."] if question.options else []
    if question.recommended:
        ways.append("Enter accepts the recommended one.")
    return " ".join(ways)


def _meant(typed: str, question: Question) -> str | None:
    return question.recommended if not typed else question.chosen(typed)
