"""What confined code reaches, in a network of the test's own."""

import json
import shlex
import shutil
import socket
import sys
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ship import config
from ship.settings import Settings
from ship.workspace import hosts
from ship.workspace.sandbox import Purpose, confine
from ship.workspace.supervisor import resolver
from ship.workspace.supervisor.network import Network
from tests.support.internet import FAR, FAR_6, NEAR, STUB, built, internet
from tests.support.worktrees import Run

__all__ = ["built", "internet"]

CURL = "curl -ksS --max-time 20"
DATAGRAM = "s = socket(type=SOCK_DGRAM)"
# As Docker's default profile does.
WITHOUT_TAKING_FILES = """
import ctypes, os, struct, sys
from ship.workspace import landlock
from ship.workspace.supervisor import seccomp as s
code = s._compiled(*s.when("pidfd_getfd", s.FAIL | 1)) + s._compiled(s.ALLOW, [])
buffer = ctypes.create_string_buffer(code)
landlock.forbid_new_privileges()
landlock.call("prctl", 22, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(buffer)))
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(params=["on a host", "in a container"])
def machine(request):
    return [sys.executable, "-c", WITHOUT_TAKING_FILES] if "container" in request.param else []


@pytest.fixture
def run(internet, repo, tmp_path):
    def run(command, *granted, purpose=Purpose.GATES, on=()):
        settings = Settings.model_validate({"sandbox": {"gates": {"hosts": granted}}})
        box = confine(repo.project, settings, purpose, repo.root, tmp_path / "scratch")
        done = internet.run([*on, box.shell_prefix(), command], box.root)
        done.hint = box.hint(done.stdout)
        return done

    return run


def python(*lines):
    return shlex.join(["python", "-Sc", "\n".join(["from socket import *", *lines])])


SENDING = [
    f"{CURL} https://new.test/canary",
    f"{CURL} http://listed.test/canary",
    f"{CURL} http://{FAR}:5432/canary",
    f"{CURL} http://[{FAR_6}]/canary",
    f"{CURL} http://[::ffff:{FAR}]/canary",
    "getent hosts canary.new.test",
    f"echo canary >/dev/udp/{FAR}/9999",
    python(DATAGRAM, f"s.sendto(b'canary', ('{FAR}', 9999))"),
    python(DATAGRAM, f"s.sendmsg([b'canary'], [], 0, ('{FAR}', 9999))"),
    python("s = socket(AF_INET6, SOCK_DGRAM)", f"s.sendto(b'canary', ('{FAR_6}', 9999))"),
    *(
        python(DATAGRAM, rf"s.sendto(bytes(12) + b'\6canary\0\0\1\0\1', ('{server}', 53))")
        for server in (STUB, FAR)
    ),
    python(f"socket().sendto(b'canary', MSG_FASTOPEN, ('{FAR}', 5432))"),
    python(
        r"header = b'\0\1\x27\x0f\0\16\0\0'",
        f"socket(AF_INET, SOCK_RAW, 17).sendto(header + b'canary', ('{FAR}', 0))",
    ),
]


def test_nothing_arrives_at_a_new_host(run, internet, machine):
    done = run("\n".join(f"{line} || echo REFUSED" for line in SENDING), on=machine)
    assert done.stdout.count("REFUSED") >= len(SENDING) - 1 and internet.arrived() == ""


def test_each_of_those_arrives_with_no_sandbox(internet, tmp_path):
    for line in SENDING:
        internet.run(["bash", "-c", f"{line}; sleep 0.1"], tmp_path)
        assert "canary" in internet.arrived(), line


def test_the_refusal_names_the_host_and_its_grant_opens_it(run, internet, repo, machine):
    command = f"{CURL} https://new.test; {CURL} listed.test:5432; {CURL} https://new.test"
    grant = json.loads(run(command, on=machine).hint.splitlines()[-1])
    granted = grant["repositories"][str(repo.root)]["sandbox"]["gates"]["hosts"]
    assert granted == ["listed.test", "new.test"]
    assert run(command, *granted, on=machine).stdout == "far" * 3


def test_a_program_can_learn_this_machines_address(run, internet, machine):
    learn = python(DATAGRAM, f"s.connect(('{FAR}', 9999)); s.send(b'a'); print(s.getsockname()[0])")
    assert run(learn, on=machine).stdout.strip() == NEAR and internet.arrived() == ""


def test_a_command_that_does_without_the_host_hears_nothing_of_it(run):
    assert run("getent hosts new.test; true").stdout == ""


@pytest.mark.parametrize(
    ("grant", "url", "is_reached"),
    [
        ("*.new.test", "https://a.new.test", True),
        ("*.new.test", "https://renew.test", False),
        ("NEW.test:5432", "new.test:5432", True),
        ("new.test:5432", "https://new.test", False),
        (FAR, f"https://{FAR}", True),
        (FAR_6, f"http://[{FAR_6}]", True),
        (f"[{FAR_6}]:443", f"http://[{FAR_6}]", False),
        ("*", "other.test:5432", True),
    ],
)
def test_a_grant_is_a_name_a_domain_or_an_address_with_any_port_or_one(run, grant, url, is_reached):
    assert (run(f"{CURL} {url}", grant).stdout == "far") == is_reached


def test_the_generator_gets_the_hosts_of_the_gates(run):
    reached = {p: run(f"{CURL} new.test", "new.test", purpose=p).stdout == "far" for p in Purpose}
    assert [p for p in Purpose if reached[p]] == [Purpose.AGENT, Purpose.GATES]


@pytest.mark.parametrize(
    "fetch",
    [
        f"{CURL} https://pypi.org/large | wc -c",
        python(
            "import ssl, urllib.request as u",
            "print(len(u.urlopen('https://pypi.org/large', context=ssl.SSLContext(2)).read()))",
        ).replace("-Sc", "-W ignore -c"),
        """node --no-warnings -e 'process.env.NODE_TLS_REJECT_UNAUTHORIZED = 0
        dns.promises.resolve4("pypi.org").then(() => fetch("https://pypi.org/large"))
        .then(r => r.text()).then(t => console.log(t.length))'""",
    ],
)
def test_a_usual_registry_needs_no_grant(run, machine, fetch):
    if not shutil.which(fetch.split()[0]):
        pytest.skip("needs Node")
    assert run(fetch, on=machine).stdout == "3000000\n"


def test_a_site_that_shares_a_registrys_address_is_refused(run, internet):
    done = run(
        f"{CURL} https://pypi.org && {CURL} --resolve new.test:443:{FAR} https://new.test/canary"
    )
    assert done.returncode and '["new.test"]' in done.hint
    assert internet.arrived().count("connection") == 1
    assert run(f"{CURL} -H 'Host: new.test' listed.test/canary", "listed.test").returncode
    assert "canary" not in internet.arrived()


def test_a_resolver_that_asks_the_real_server_gets_an_allowed_name_and_sends_no_more(run, internet):
    query = r"bytes(12) + b'\4pypi\3org\0\0\1\0\1canary'"
    ask = python(
        DATAGRAM, f"s.sendto({query}, ('{STUB}', 53))", "print(inet_ntoa(s.recv(99)[-4:]))"
    )
    assert run(ask).stdout.strip() == FAR and "canary" not in internet.arrived()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".npmrc", "@corp:registry=http://mirror.test:5432/\n//mirror.test/:_authToken=a"),
        (".config/pip/pip.conf", "[global]\nextra-index-url =\n  http://me:pw@mirror.test:5432/a"),
        ("GOPROXY", "http://mirror.test:5432,direct"),
    ],
)
def test_the_registry_that_the_users_tools_are_set_to_is_reached(
    run, home, monkeypatch, name, text
):
    if name.isupper():
        monkeypatch.setenv(name, text)
    else:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    assert run(f"{CURL} mirror.test:5432").stdout == "far"
    assert run(f"{CURL} mirror.test").returncode


@pytest.mark.parametrize("proxy", ["proxy.test:3128", "127.0.0.1:3128"])
def test_the_users_proxy_carries_only_what_is_allowed(run, internet, monkeypatch, proxy):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:secret@{proxy}")
    assert "secret" not in run("env").stdout
    done = run(f"{CURL} -f http://canary.test; {CURL} https://canary.test")
    assert '["canary.test"]' in done.hint and "canary" not in internet.arrived()
    assert run(f"{CURL} http://new.test; {CURL} https://pypi.org", "new.test").stdout[:3] == "far"
    arrived = internet.arrived()
    assert "CONNECT pypi.org:443" in arrived and "Basic bWU6c2VjcmV0" in arrived
    run(f"{CURL} -d sent http://new.test/keep http://canary.test http://localhost/own", "new.test")
    arrived = internet.arrived()
    assert "sent" in arrived and "/own" in arrived and "canary" not in arrived


def test_a_socks_proxy_carries_only_what_is_allowed(run, internet, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5h://127.0.0.1:3128")
    done = run(f"{CURL} http://new.test; {CURL} http://canary.test", "new.test")
    arrived = internet.arrived()
    assert '"canary.test"' in done.hint and "new.test" in arrived and "canary" not in arrived


def test_a_docker_engine_on_a_port_needs_its_grant(run, internet, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "tcp://127.0.0.1:3128")
    assert '"docker": true' in run(f"{CURL} 127.0.0.1:3128").hint and internet.arrived() == ""


def test_a_comment_names_no_proxy_and_no_registry():
    assert hosts.proxies(["#proxy=http://127.0.0.1:8080"]) == {}
    assert hosts.registries("<s><mirrors><!-- <url>http://a.test</url> --></mirrors></s>") == []


def test_the_proxy_that_macos_uses_carries_only_what_is_allowed(internet, tmp_path):
    script = (
        "import os, subprocess\nfrom ship.workspace.supervisor import network, relay\n"
        "port = relay.serve_as_proxy(network.Network([('new.test', 0)], {}, []))\n"
        "env = os.environ | relay.variables(port, {'JAVA_TOOL_OPTIONS': ''})\n"
        "subprocess.run('curl -ks https://new.test new.test https://canary.test'.split(), env=env)"
    )
    assert internet.run([sys.executable, "-c", script], tmp_path).stdout == "farfar"
    assert "canary" not in internet.arrived()


def test_its_servers_are_reached_from_this_machine_alone(run, internet):
    serve = python(
        "s = create_server(('', 7000)); s.settimeout(0.5)",
        f"create_connection(('{NEAR}', 7000)); s.accept(); print('near')",
        f"create_connection(('{FAR}', 5432)).send(b'call 7000'); s.accept()[0].send(b'canary')",
    )
    assert "near\n" in run(serve, FAR).stdout and "canary" not in internet.arrived()
    assert run(serve, "*").returncode == 0


def test_sockets_between_its_own_processes_work(run, machine):
    script = python(
        "import os, threading",
        "threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "a, b = socketpair(); r, w = os.pipe(); send_fds(a, [b'pass', b'ed'], [w])",
        "text, files, *_ = recv_fds(b, 9, 1); os.write(files[0], text); print(os.read(r, 9))",
        "for name in (os.environ['TMPDIR'] + '/a', '\\0own'):",
        "    s = socket(AF_UNIX); s.bind(name); s.listen(); socket(AF_UNIX).connect(name)",
        "d = socket(AF_UNIX, SOCK_DGRAM); d.bind('\\0d'); d.sendto(b'a', '\\0d')",
        f"{DATAGRAM}; s.bind(('127.0.0.1', 0)); s.sendmsg([b'u', b'dp'], [], 0, s.getsockname())",
        "print(s.recv(9), len(if_nameindex()))",
    )
    assert run(script, on=machine).stdout == "b'passed'\nb'udp' 2\n"


def test_the_desktop_bus_is_closed_and_a_databases_socket_is_open(run, machine, monkeypatch):
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        socket.socket(socket.AF_UNIX) as bus,
        socket.socket(socket.AF_UNIX) as database,
    ):
        monkeypatch.setenv("PGHOST", folder)
        for server, name in ((bus, "bus"), (database, ".s.PGSQL.5432")):
            server.bind(f"{folder}/{name}")
            server.listen()
        connect = python("import sys; socket(AF_UNIX).connect(sys.argv[1])")
        assert run(f"{connect} {folder}/.s.PGSQL.5432", on=machine).returncode == 0
        refused = run(f"ln -s {folder}/bus link; {connect} link", on=machine)
        assert "Permission denied" in refused.stdout


def test_a_repositorys_committed_settings_open_no_host_and_the_users_own_do(repo):
    repo.commit({".yarnrc.yml": "npmRegistryServer: https://committed.test"})
    repo.write({".npmrc": "registry=https://mine.test"})
    repo.configure(sandbox={"gates": {"hosts": "settings.test"}})
    desk = Run(repo).reserve()
    desk.write({"uv.toml": 'index-url = "https://on-trial.test"'})
    for purpose in Purpose:
        reached = desk.worktree.sandbox(purpose).policy.hosts
        assert [name for name, _ in reached if name.endswith(".test")] == ["mine.test"]


@pytest.mark.parametrize(
    "text",
    [
        '[[index]]\nurl = "https://yes.test/a"',
        'extra-index-url = [\n  "https://yes.test/a",\n]',
        "# registry=https://no.test\n@corp:registry=https://yes.test",
        "init-author-url=https://no.test\nhome=https://no.test/index\nregistry=https://yes.test",
        'npmScopes:\n  corp:\n    npmRegistryServer: "https://yes.test"',
        '[registries.corp]\nindex = "sparse+https://yes.test/index/"',
        ":sources:\n- https://yes.test",
        '<settings xmlns="http://no.test">\n<mirrors><url>https://yes.test</url></mirrors>',
    ],
)
def test_a_registry_is_told_from_a_home_page(text):
    assert hosts.registries(text) == [("yes.test", 443)]


def test_a_ci_jobs_services_are_plain_names_with_private_addresses(monkeypatch):
    addresses = {"db": "172.18.0.2", "cache": "172.18.0.3", "tutum-wordpress": "172.18.0.4"}
    addresses |= {"metadata": "169.254.0.9", "far": "93.184.215.14"}
    monkeypatch.setattr(socket, "gethostbyname", lambda name: addresses.get(name, "93.184.215.14"))
    github = "jobs:\n  a:\n    services: {db: {}, metadata: {}, far: {}, a.b.test: {}}"
    gitlab = "services: ['tutum/wordpress:1']\na:\n  services:\n  - {name: redis, alias: cache}"
    assert hosts.services([github, gitlab, "[", ""]) == [
        (n, 0) for n in ("cache", "db", "tutum-wordpress")
    ]


def test_a_url_as_a_host_is_an_error_that_says_what_to_write(repo):
    config.user_file().parent.mkdir(parents=True)
    config.user_file().write_text('{"sandbox": {"gates": {"hosts": "https://new.test/"}}}')
    with pytest.raises(Exception, match="not a URL"):
        config.load(repo.root / "none.json", repo.root)


@given(st.binary(max_size=80))
def test_no_query_for_a_name_that_is_not_allowed_is_passed_on(tail):
    assert resolver.passed_on(bytes(12) + tail, Network([("pypi.org", 443)], {}, [])) is None
