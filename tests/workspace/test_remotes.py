import pytest

from ship.services import hosts
from ship.settings import Settings
from ship.workspace import remotes

TRACKS = {"branch.main.remote": "upstream"}


@pytest.mark.parametrize(
    ("names", "settings", "expected"),
    [
        ("", {}, None),
        ("a b", {}, None),
        ("work", {}, ("work", "work")),
        ("origin upstream", {}, ("origin", "origin")),
        ("origin upstream", TRACKS, ("upstream", "origin")),
        ("origin upstream", TRACKS | {"branch.topic.remote": "origin"}, ("upstream", "origin")),
        ("origin upstream", TRACKS | {"branch.main.pushRemote": "no_push"}, ("upstream", "origin")),
        ("origin upstream", TRACKS | {"remote.pushDefault": "upstream"}, ("upstream", "upstream")),
        ("origin mine", {"branch.main.pushRemote": "mine"}, ("origin", "mine")),
        (
            "origin mine",
            {"remote.pushDefault": "mine", "branch.main.pushRemote": "origin"},
            ("origin", "mine"),
        ),
        ("origin", {"branch.main.remote": "."}, ("origin", "origin")),
        ("upstream backup", TRACKS, ("upstream", "upstream")),
        ("a b", {"branch.topic.remote": "b"}, ("b", "b")),
    ],
)
def test_which_remote_is_built_on_and_which_is_pushed_to(repo, names, settings, expected):
    repo.git("switch", "-q", "-c", "topic")
    for name in names.split():
        repo.git("remote", "add", name, f"../{name}")
    for setting in settings.items():
        repo.git("config", *setting)
    found = remotes.find(repo.plumbing)
    assert (found and (found.upstream.name, found.push.name)) == expected


@pytest.mark.parametrize(
    ("settings", "fork"),
    [
        ([], None),
        ([("url.ssh://git@github.com/.pushInsteadOf", "https://github.com/")], None),
        ([("url.https://github.com/me/.pushInsteadOf", "https://github.com/up/")], "me/app"),
        ([("remote.origin.pushurl", "git@github.com:me/renamed.git")], "me/renamed"),
        (
            [
                ("remote.origin.pushurl", "hub:me/app"),
                ("url.https://github.com/.insteadOf", "hub:"),
            ],
            "me/app",
        ),
        (
            [("remote.origin.pushurl", f"https://github.com/{o}/app") for o in ("mirror", "UP")],
            None,
        ),
    ],
)
def test_a_push_address_can_name_the_fork(repo, settings, fork):
    repo.git("remote", "add", "origin", "https://github.com/up/app")
    for setting in settings:
        repo.git("config", "--add", *setting)
    found = hosts.fork_of(repo.project, Settings(), hosts.locate(repo.project, Settings()))
    assert (found and found.slug) == fork
