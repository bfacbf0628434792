import asyncio
import socket

import pytest
from PIL import Image

from ship.errors import ShipError
from ship.proof.preview.apps import app_for
from ship.proof.preview.capture import capture
from ship.rules import Rules
from ship.workspace.sandbox import Purpose
from ship.workspace.worktrees import Worktrees
from tests.support.browser import SERVE, STEPS, needs_chromium, page

VITE = '{"scripts": {"dev": "vite"}}'


def captured(repo, to, **preview):
    """Also checks that the app has been stopped."""
    repo.configure(preview=preview, setup=False)
    project = repo.project
    rules = Rules.read(project)

    async def go():
        async with Worktrees(project, rules, lambda event: None).lease(repo.head) as worktree:
            done = await capture(project, rules.settings, rules.settings.preview, worktree, to)
            return done, int(worktree.sandbox(Purpose.GATES).env["SHIP_PORT"])

    done, port = asyncio.run(go())
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port))
    return done


def corner(path):
    return Image.open(path).convert("RGB").getpixel((900, 500))


@needs_chromium
def test_the_app_is_captured_and_the_browser_reaches_nothing_else(repo, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        reach = f'<img src="http://{address}/a"><script>new WebSocket("ws://{address}"); oops()'
        repo.commit({"index.html": page(f"{reach}</script>")})

        done = captured(repo, tmp_path / "to", command=SERVE, paths=["/", "/gone"], steps=STEPS)

        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert done.failures == ("/gone answered with HTTP 404.",)
    assert {"oops is not defined", f"Not loaded: http://{address}/a"} <= {*done.errors}
    before, _, after, film = (tmp_path / "to" / shot.name for shot in done.shots)
    assert (corner(before), corner(after)) == ((255, 255, 255), (0, 255, 0))
    assert Image.open(film).n_frames > 2


@needs_chromium
def test_a_picture_of_a_secret_is_withheld(repo, tmp_path):
    secret = "horse-battery-staple-41"
    repo.commit(
        {
            ".gitignore": ".env\n",
            ".worktreeinclude": ".env\n",
            "index.html": page(
                '<iframe loading="lazy" src="/" style="margin-top:9999px"></iframe>'
            ),
            "debug.html": '<iframe src="/env.txt"></iframe>',
        }
    )
    repo.write({".env": f"DB_PASSWORD={secret}\nAPP_NAME=Calculator\n"})
    steps = [{"fill": "#name", "text": secret}, {"fill": "#name", "text": "Ada"}]
    serve, to = f"cp .env env.txt; {SERVE}", tmp_path / "to"

    done = captured(repo, to, command=serve, paths=["/", "/debug.html"], steps=steps)
    safe = done.but(tree=repo.head).without_secrets(to, repo.plumbing)

    assert [shot.caption for shot in safe.shots] == ["/", "/, after the steps"]
    assert {file.name for file in to.iterdir()} == {shot.name for shot in safe.shots}
    assert len(safe.failures) == 2 and "Calculator" not in safe.model_dump_json()


@pytest.mark.parametrize(
    ("command", "reason"),
    [("echo no database; exit 3", "exited 3 before"), ("echo no database; sleep 60", "within 3 s")],
)
def test_an_app_that_does_not_start_is_reported_in_its_own_words(repo, tmp_path, command, reason):
    repo.commit({"index.html": page()})
    [failure] = captured(repo, tmp_path / "to", command=command, ready_seconds=3).failures
    assert reason in failure and failure.endswith("\nno database")


@pytest.mark.parametrize(
    ("files", "touched", "settings", "expected"),
    [
        ({"web/package.json": VITE, "web/index.html": page()}, "web/src/a.tsx", {}, "web: vite"),
        ({"web/package.json": VITE}, "api/a.ts", {}, None),
        ({"package.json": VITE}, "src/a.test.ts", {}, None),
        ({"package.json": '{"scripts": {"dev": "vitest"}}'}, "a.ts", {}, None),
        ({"package.json": '{"scripts": {"dev": "next dev"}}'}, "a.css", {}, ".: next"),
        ({"package.json": VITE}, "a.css", {"preview": False}, None),
        ({"manage.py": "DJANGO_SETTINGS_MODULE"}, "a/templates/b.html", {}, ".: python"),
        ({"manage.py": "DJANGO_SETTINGS_MODULE"}, "a/models.py", {}, None),
        ({"index.html": page()}, "style.css", {}, ".: python3"),
        ({"index.html": page("{{ name }}")}, "index.html", {}, None),
        ({}, "views.py", {"preview": "serve"}, ".: serve"),
        ({}, "docs/a.md", {"preview": "serve"}, None),
    ],
)
def test_an_app_is_chosen_only_for_a_change_to_it(repo, files, touched, settings, expected):
    repo.write(files)
    repo.configure(**settings)
    rules = Rules.read(repo.project)
    app = app_for(repo.root, rules, [touched])
    assert (app and f"{app.cwd}: {app.command.split()[0]}") == expected
    assert app_for(repo.root, rules, [touched], infers=False) == (app if settings else None)


@pytest.mark.parametrize(
    ("preview", "said"),
    [
        ({"paths": ["@elsewhere"]}, "starts with /"),
        ({"steps": [{"fill": "#a"}]}, "`fill` with `text`"),
        ({"steps": [{"clik": "#a"}]}, "Did you mean `click`"),
    ],
)
def test_a_wrong_setting_is_explained(repo, preview, said):
    repo.configure(preview=preview)
    with pytest.raises(ShipError, match=said):
        Rules.read(repo.project)
