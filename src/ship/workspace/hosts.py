"""The hosts that confined code may reach without a grant, and the proxies on the way to them."""

import ipaddress
import os
import re
import socket
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

lazy import yaml

from ship.nested import dig
from ship.workspace.places import existing
from ship.workspace.supervisor.network import Host
from ship.workspace.tool_settings import text_of

_DOWNLOADS = """
    pypi.org files.pythonhosted.org bootstrap.pypa.io releases.astral.sh download.pytorch.org
    registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io
    cdn.playwright.dev playwright.download.prss.microsoft.com download.cypress.io cdn.cypress.io
    binaries.prisma.sh
    proxy.golang.org sum.golang.org go.dev dl.google.com
    crates.io index.crates.io static.crates.io static.rust-lang.org
    repo.maven.apache.org repo1.maven.org maven.google.com
    services.gradle.org downloads.gradle.org plugins.gradle.org plugins-artifacts.gradle.org
    rubygems.org index.rubygems.org packagist.org repo.packagist.org
    api.nuget.org globalcdn.nuget.org wrapdb.mesonbuild.com conda.anaconda.org
    github.com api.github.com codeload.github.com raw.githubusercontent.com
    objects.githubusercontent.com release-assets.githubusercontent.com
"""
_SYSTEM_SETTINGS = (
    "/etc/xdg/pip/pip.conf /etc/gemrc /etc/maven/settings.xml $MAVEN_HOME/conf/settings.xml"
)
DOCKER_PORTS = (2375, 2376)
GO_STORAGE = ("storage.googleapis.com", 443)
REGISTRY_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "uv.toml", "pdm.toml", "pip.conf"),
    *(".cargo/config.toml", ".bundle/config", "nuget.config", "NuGet.Config"),
)
WORKFLOW_FILES = (".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".gitlab-ci.yml")

_COMMENT = re.compile(r"(?s:<!--.*?-->)|(?m:^[ \t]*[#;].*)")
_URL = re.compile(r"https?://[^\s\"'<>,|)\]]+")
_REGISTRY = re.compile(
    r"(?im)^(?:(?!://).){0,200}?"
    r"(?:registr|index|find.links|mirror|goproxy|(?<![\w.-])url\b|^[ \t]*- (?=http))"
    r"(?:.|\n[ \t]+(?=[\"'h]))*"
)
_XML_REGISTRY = re.compile(
    r"(?is)<(repositories|pluginRepositories|mirrors|packageSources)>.*?</\1>"
)
_PROXY = re.compile(r"(?im)^\W*(?:https?[-_]?)?proxy[\"']?[ \t]*[=: ][ \t\"']*([^\s\"']+)")
_MAVEN_PROXY = re.compile(r"(?s)<host>(.*?)</host>\s*<port>(\d+)</port>")
_PROXY_VARIABLE = re.compile(r"(?i)(npm_config_|pip_|yarn_|cargo_)?((https?|all)_)?proxy")
_REGISTRY_VARIABLE = re.compile(
    r"(?i)(pip|pipenv|uv|pdm|poetry|conda|npm|pnpm|yarn|bun|corepack|nvm|fnm|node|nodejs|electron"
    r"|playwright|puppeteer|cypress|prisma|cargo|rustup|bundle|mvnw)_"
    r".*(index|registr|mirror|find_links|repo|download|dist_server).*|go(proxy|sumdb)"
)


def usual(settings: Iterable[str]) -> list[Host]:
    """The ecosystems' own, and those that the user's settings and variables name."""
    system = filter(None, map(text_of, existing(_SYSTEM_SETTINGS)))
    found = [host for text in (*settings, *system) for host in registries(text)]
    for name, value in os.environ.items():
        if _REGISTRY_VARIABLE.fullmatch(name):
            found += _hosts(_URL.findall(value))
    return [*((name, 443) for name in _DOWNLOADS.split()), *found]


def registries(text: str) -> list[Host]:
    """Those that a package manager's settings name, and not an author's home page."""
    is_xml = text.lstrip("\ufeff \r\n").startswith("<")
    places = (_XML_REGISTRY if is_xml else _REGISTRY).finditer(_COMMENT.sub("", text))
    return list(_hosts(url for place in places for url in _URL.findall(place[0])))


def proxies(settings: Iterable[str]) -> dict[Host, str]:
    """Each with the value of its `Proxy-Authorization` header, if it has a login."""
    named = [value for name, value in os.environ.items() if names_proxy(name)]
    for text in (_COMMENT.sub("", each) for each in settings):
        named += [*_PROXY.findall(text), *map(":".join, _MAVEN_PROXY.findall(text))]
    found: dict[Host, str] = {}
    for url in (each if "://" in each else f"http://{each}" for each in named):
        for host in _hosts([url]):
            login = unquote(urlsplit(url).netloc.rpartition("@")[0])
            header = f"Basic {b64encode(login.encode()).decode()}" if login else ""
            found[host] = found.get(host) or header
    return found


def names_proxy(variable: str) -> bool:
    return bool(_PROXY_VARIABLE.fullmatch(variable))


def docker() -> Host:
    """The engine's address, for when it has one."""
    named = _hosts(re.findall(r"tcp://\S+", os.getenv("DOCKER_HOST", "")))
    return next(named, ("localhost", DOCKER_PORTS[0]))


def granted(names: Iterable[str]) -> list[Host]:
    """Each is a name or an address, perhaps with a port."""
    with_port = (re.fullmatch(r"\[?([^:]+|(?<=\[).+(?=\]))\]?:(\d+)|\[?(.+?)\]?", n) for n in names)
    return [((m[1] or m[3]).lower(), int(m[2] or 0)) for m in with_port if m]


def services(workflows: Iterable[str]) -> list[Host]:
    """The containers beside a CI job. Only a plain name with a private address can be one."""
    names = {name.lower() for text in workflows for name in _service_names(text)}
    plain = (name for name in names if re.fullmatch(r"[\w-]*[a-z][\w-]*", name))
    return [(name, 0) for name in sorted(plain) if _is_private(name)]


def _service_names(text: str) -> Iterator[str]:
    try:
        workflow = yaml.safe_load(text)
    except yaml.YAMLError, RecursionError:
        return
    jobs = dig(workflow, "jobs") or workflow
    running = os.getenv("GITHUB_JOB") or os.getenv("CI_JOB_NAME")
    jobs = {"": workflow, **jobs} if isinstance(jobs, dict) else {}
    for job in (
        job for name, job in jobs.items() if not running or name in ("", "default", running)
    ):
        match dig(job, "services"):
            case dict(named):
                yield from map(str, named)
            case list(images):  # GitLab names each after its image, or by an alias.
                for each in images:
                    image = PurePosixPath(str(dig(each, "name") or each).partition(":")[0])
                    yield from ("-".join(image.parts), "__".join(image.parts))
                    yield from re.findall(r"[\w-]+", str(dig(each, "alias") or ""))
            case _:
                pass


def _is_private(name: str) -> bool:
    with suppress(OSError, UnicodeError):
        address = ipaddress.ip_address(socket.gethostbyname(name))
        return address.is_private and not address.is_link_local
    return False


def _hosts(urls: Iterable[str]) -> Iterator[Host]:
    for url in urls:
        with suppress(ValueError):
            parts = urlsplit(url)
            if re.fullmatch(r"[\w.:-]+", parts.hostname or ""):
                yield parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
