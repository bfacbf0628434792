"""The script that drives Chromium. It writes its pictures and `report.json` where it runs."""

import io
import json
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import Error, Page, sync_playwright

WIDTH, HEIGHT, TALLEST = 1280, 720, 2400
MAX_BYTES = 3_500_000
STEP_MS, LOAD_MS = 10_000, 60_000
FRAMES_A_STEP = 3

_WORDS = """() => {
  const within = (root) => [...root.querySelectorAll("*")].flatMap((node) => [
    node.matches("textarea, input:not([type=password], [type=hidden])") ? node.value : "",
    node.placeholder ?? "",
    node.matches("svg text") ? node.textContent : "",
    ...(node.shadowRoot ? [node.shadowRoot.textContent, ...within(node.shadowRoot)] : []),
  ]);
  const page = document.documentElement;
  return [page?.innerText ?? page?.textContent, ...within(document)].filter(Boolean).join("\\n");
}"""


class Visit:
    def __init__(self, page: Page, origin: str) -> None:
        self._page, self._origin = page, origin
        self._frames: list[tuple[Image.Image, float]] = []
        self._filmed: set[str] = set()
        self.shots: list[dict[str, str]] = []
        self.failures: list[str] = []
        self.errors: list[str] = []
        page.set_default_timeout(STEP_MS)
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("requestfailed", lambda request: self.errors.append(f"Not loaded: {request.url}"))

    def look(self, path: str) -> None:
        with self._noting(f"Opening {path}"):
            status = self._open(path)
            self._shoot(path)
            if status >= 400:
                self.failures.append(f"{path} answered with HTTP {status}.")

    def act(self, path: str, steps: list[dict[str, str]]) -> None:
        failed = len(self.failures)
        with self._noting(f"Opening {path}"):
            self._open(path)
            self._film()
        for number, step in enumerate(steps, 1):
            if len(self.failures) == failed:
                with self._noting(f"Step {number} ({json.dumps(step)})"):
                    self._take(step)
                    self._film()
        if self._frames:
            with self._noting("The last screenshot"):
                whole = len(self.failures) == failed
                self._shoot(f"{path}, {'after the steps' if whole else 'where the steps failed'}")
            self._save_film(f"{path}, a recording of the steps")

    def _open(self, path: str) -> int:
        response = self._page.goto(self._origin + path, timeout=LOAD_MS)
        self._page.wait_for_timeout(500)  # Some pages never let the network go idle.
        return response.status if response else 200

    def _take(self, step: dict[str, str]) -> None:
        match step:
            case {"click": target}:
                self._page.click(target)
            case {"fill": target, "text": text}:
                self._page.fill(target, text)
            case {"press": key}:
                self._page.keyboard.press(key)
            case _:
                self._page.wait_for_selector(step["wait"])

    def _shoot(self, caption: str) -> None:
        page, kind = self._page, "png"
        area: Any = {"x": 0, "y": 0, "width": WIDTH, "height": TALLEST}
        words = self._words()
        if len(data := page.screenshot(full_page=True, clip=area)) > MAX_BYTES:
            data, kind = page.screenshot(full_page=True, clip=area, type="jpeg"), "jpg"
        text = "\n".join(words | self._words())
        Path(name := f"preview-{len(self.shots) + 1}.{kind}").write_bytes(data)
        self.shots.append({"name": name, "caption": caption, "text": text})

    def _words(self) -> set[str]:
        """Read before and after each picture, since the page may change while it is taken."""
        words = set()
        # A lazy frame has no address until it loads, and asking it would wait for that.
        for frame in (frame for frame in self._page.frames if frame.url):
            try:
                words.add(frame.locator(":root").evaluate(_WORDS))
            except Error:  # It was navigating.
                if not frame.is_detached():
                    words.add(frame.locator(":root").evaluate(_WORDS))
        return words

    def _film(self) -> None:
        for _ in range(FRAMES_A_STEP):
            self._filmed |= self._words()
            frame = Image.open(io.BytesIO(self._page.screenshot())).convert("RGB")
            self._filmed |= self._words()
            self._frames.append((frame.resize((WIDTH * 3 // 4, HEIGHT * 3 // 4)), time.monotonic()))
            self._page.wait_for_timeout(150)

    def _save_film(self, caption: str) -> None:
        """Playwright's own video needs an ffmpeg of its own, and a GIF plays in a pull request."""
        (first, *rest), times = zip(*self._frames, strict=True)
        gaps = [min(1000, int(1000 * (b - a))) for a, b in pairwise(times)]
        first.save("preview.gif", save_all=True, append_images=rest, duration=[*gaps, 1500], loop=0)
        self.shots.append(
            {"name": "preview.gif", "caption": caption, "text": "\n".join(self._filmed)}
        )

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.failures.append(f"{what} failed: {error.message[:600]}")


def main(order: dict[str, Any]) -> None:
    own = (f"{host}:{port}" for host in ("localhost", "127.0.0.1") for port in order["ports"])
    # All but the app goes to a proxy that refuses it. Request routing would miss redirects.
    with socket.socket() as dead_end, sync_playwright() as playwright:
        dead_end.bind(("127.0.0.1", 0))
        flags = [
            f"--proxy-server=127.0.0.1:{dead_end.getsockname()[1]}",
            f"--proxy-bypass-list={';'.join(['<-loopback>', *own])}",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
            *("--webrtc-ip-handling-policy=disable_non_proxied_udp", "--disable-quic"),
            "--disable-gpu",
        ]
        try:
            browser = playwright.chromium.launch(executable_path=order["browser"], args=flags)
        except Error as error:
            fix = "" if order["browser"] else "Install Chromium, or `playwright install chromium`."
            sys.exit(f"{error.message.partition('╔')[0]}{fix}")
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, accept_downloads=False)
        visit = Visit(page, f"http://localhost:{order['ports'][0]}")
        for path in order["paths"]:
            visit.look(path)
        if order["steps"]:
            visit.act(order["paths"][0], order["steps"])
        browser.close()
    errors = list(dict.fromkeys(visit.errors))
    report = {"shots": visit.shots, "failures": visit.failures, "errors": errors}
    Path("report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
