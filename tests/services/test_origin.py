import pytest

from ship.services import origin


@pytest.mark.parametrize(
    ("address", "site"),
    [
        ("https://github.com/o/r.git", "https://github.com"),
        ("https://user:secret@GitHub.com:443/o/r/", "https://github.com"),
        ("git@github.com:o/r.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/o/r", "https://github.com"),
        ("ssh://git@git.example.com:2222/o/r.git", "https://git.example.com"),
        ("git.example.com:/o/r", "https://git.example.com"),
        ("http://127.0.0.1:3000/code/gitea/o/r.git", "http://127.0.0.1:3000/code/gitea"),
        ("http://[::1]:3000/o/r", "http://[::1]:3000"),
    ],
)
def test_an_address_gives_the_site_and_the_repository(address, site):
    found = origin.parse(address)
    assert (found.site, found.slug) == (site, "o/r")


@pytest.mark.parametrize(
    "address",
    [
        "",
        "/srv/o/r.git",
        "../a:b/c",
        "file:///o/r",
        "ext::sh o/r",
        "https://h/o/..",
        "http://h:x/o/r",
    ],
)
def test_a_path_or_a_broken_address_is_no_forge(address):
    assert origin.parse(address) is None


def test_instead_of_is_followed_unless_it_leads_to_a_path(repo):
    repo.git("remote", "add", "origin", "hub:o/r")
    repo.git("config", "url.https://github.com/.insteadOf", "hub:")
    assert origin.of(repo.plumbing, "origin").host == "github.com"
    repo.git("remote", "set-url", "origin", "https://example.com/o/r")
    repo.git("config", "url./srv/.insteadOf", "https://example.com/")
    assert origin.of(repo.plumbing, "origin").host == "example.com"


def test_git_offers_the_token_to_the_forge_alone(repo):
    git = repo.plumbing.using(**origin.parse("https://git.example.com/o/r").git_auth("u", "t"))

    def header(url):
        return git.maybe("config", "--get-urlmatch", "http.extraHeader", url)

    assert header("https://git.example.com/o/r.git") == "Authorization: Basic dTp0"
    assert header("https://git.example.com.example.org/o/r.git") is None
    assert header("http://git.example.com/o/r.git") is None
