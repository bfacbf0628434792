import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from ship import config
from ship.errors import ShipError
from ship.project import Project
from ship.settings import Settings
from ship.workspace import landlock
from ship.workspace.process import run
from ship.workspace.sandbox import Extras, Purpose, confine, require_sandbox


def since(abi):
    return pytest.mark.skipif(landlock.version() < abi, reason=f"needs Landlock ABI {abi}")


pytestmark = since(3)
with_mounts = pytest.mark.skipif(
    subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode,
    reason="needs a mount namespace",
)
REFUSAL = "denied|not permitted|Read-only"
either_way = pytest.mark.parametrize("private", [["/dev/shm"], []], ids=["mounts", "supervisor"])


@pytest.fixture
def boxed(calc, tmp_path):
    root = tmp_path / "work tree"
    calc.git("worktree", "add", "-q", "--detach", str(root))

    def make(purpose=Purpose.AGENT, settings=None, **options):
        settings = Settings.model_validate(settings or {})
        return confine(calc.project, settings, purpose, root, tmp_path / "scratch", **options)

    return make


def sh(box, command):
    return asyncio.run(run(command, box))


def works(box, command):
    ran = sh(box, command)
    assert ran.exit_code == 0, ran.output
    return ran.output.strip()


def denied(box, command):
    ran = sh(box, command)
    return ran.exit_code != 0 and re.search(REFUSAL, ran.output)


def put(path, text="canary"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_it_writes_to_its_worktree_scratch_and_caches(boxed):
    works(
        boxed(),
        'mkdir d && echo 1 >d/a && mv d/a "$TMPDIR" && mktemp && echo 1 >"$XDG_CACHE_HOME/a"'
        " && echo 1 >/dev/null && echo 1 >/dev/stderr"
        " && python -c 'import multiprocessing, pty; multiprocessing.Lock(); pty.openpty()'",
    )


def test_shell_and_file_tools_write_nowhere_else(boxed, calc, home, tmp_path):
    box = boxed()
    (box.root / "link").symlink_to(calc.root)
    for path in (
        calc.root / "calc.py",
        calc.root / ".git/hooks/pre-commit",
        calc.root / ".git/config",
        home / ".gitconfig",
        tmp_path / "beside",
        box.root / "link/calc.py",
        box.root / "../beside",
        box.shell_prefix(),
        Path(box.env["PATH"].split(":")[0], "git"),
    ):
        assert denied(box, f"echo 1 >>'{path}'"), path
        assert not box.may_write(path)
    assert box.may_write(Path("new/file.py"))


def test_a_reader_cannot_write_to_the_worktree(boxed):
    box = boxed(Purpose.READER)
    assert denied(box, "touch a") and not box.may_write(box.root / "a")
    assert box.may_read(box.root)
    works(box, "cat calc.py && git status && mktemp")


def test_an_extra_path_that_became_a_link_opens_nothing(boxed, home):
    reports = boxed().scratch / "reports"
    reports.symlink_to(home)
    assert denied(boxed(extras=Extras(writable=[reports])), f"touch {home}/a")


def test_nothing_of_the_users_is_readable_by_any_way(boxed, calc, home, tmp_path):
    names = ".ssh/id_ed25519 .config/tool/settings .netrc .cargo/credentials.toml Documents/tax.txt"
    files = [put(home / name) for name in names.split()]
    files += [put(calc.root / ".env"), put(tmp_path / "other/.env"), put(config.user_file(), "{}")]
    files += [put(calc.project.state / "logs/run.log"), put(calc.root / ".git/modules/sub/config")]
    box = boxed()
    (box.root / "link").symlink_to(files[0])
    for path in (*files, box.root / "link", Path(f"/proc/self/root{files[0]}")):
        assert denied(box, f"cat '{path}'"), path
        assert not box.may_read(path)
    assert sh(box, f"ln {files[0]} hard").exit_code
    for folder in (home, home / "Documents", calc.root):
        assert denied(box, f"ls {folder}") and not box.may_read(folder)


def test_a_toolchain_on_the_path_is_readable_and_what_lies_beside_it_is_not(
    boxed, calc, home, monkeypatch
):
    def program(path, data):
        put(path, f"#!/bin/sh\ncat {put(data, 'data')}\n").chmod(0o755)
        return path

    program(home / "tools/one-1.0/bin/one", home / "tools/one-1.0/lib/data")
    linked = program(home / "apps/two/bin/two", home / "apps/two/libexec/data")
    put(home / ".local/lib/a")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/two").symlink_to(linked)
    program(home / ".cloud/bin/cloud", home / ".cloud/bin/data")
    program(home / "code/app/bin/app", home / "code/app/bin/data.sh")
    put(home / "code/app/lib/a")
    (home / "code/.git").mkdir()
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(home / ".local"))
    beside = ".cloud/token .local/share/keyrings/a notes.txt"
    beside += " code/app/.env.local code/app/bin/secrets.yaml"
    private = [*(put(home / name) for name in beside.split()), put(calc.root / ".env")]
    folders = "tools/one-1.0/bin .local/bin .cloud/bin code/app/bin ."
    path = [*(str(home / name) for name in folders.split()), str(calc.root), os.environ["PATH"]]
    monkeypatch.setenv("PATH", ":".join(path))
    monkeypatch.setenv("PYTHONPATH", f"{home}:{calc.root}:{home.parent}")
    monkeypatch.setenv("SSL_CERT_FILE", str(put(home / "certs/ca.pem", "data")))
    box = boxed()
    assert works(box, 'one; two; cloud; app; cat "$SSL_CERT_FILE"') == "data" * 5
    assert [path for path in private if not denied(box, f"cat {path}")] == []


@pytest.mark.parametrize(
    "change",
    [
        "chmod 777 {}",
        "touch -d 2001-01-01 {}",
        "chown 1 {}",
        "ln -s {} link && chmod 777 link",
        "python -c 'import os; os.fchmod(os.open(\"{}\", os.O_RDONLY), 0o777)'",
        "python -c 'import os; os.utime(os.open(\"{}\", os.O_RDONLY), (1, 1))'",
        'python -c \'import os; os.chmod("/proc/self/fd/%d" % os.open("{}", os.O_PATH), 0o777)\'',
        'python -c \'import os; os.setxattr("{}", "user.a", b"1")\'',
    ],
)
@either_way
def test_mode_and_times_change_only_where_it_can_write(boxed, calc, change, private):
    def stamp(path):
        return path.stat().st_ctime_ns

    theirs = calc.root / "calc.py"
    box = boxed(Purpose.GATES, {"sandbox": {"gates": {"read": "calc.py"}}})
    box, before = replace(box, private=private), stamp(theirs)
    assert denied(box, change.format(theirs)) and stamp(theirs) == before
    if os.geteuid() == 0 or "chown" not in change:
        before = stamp(box.root / "calc.py")
        works(box, "rm -f link; " + change.format("calc.py"))
        assert stamp(box.root / "calc.py") > before


@either_way
def test_tools_that_keep_modes_and_times_do_so(boxed, private):
    shown = sh(
        replace(boxed(), private=private),
        "mkdir a && echo 1 >a/f && chmod 751 a/f && ln -s f a/l && touch -hd @5 a/l"
        " && touch -d @7 a/f && cp -a a b && mkdir c && tar c b | tar xp -C c"
        " && stat -c '%a %Y' c/b/f c/b/l",
    ).output
    assert shown == "751 7\n777 5\n"


def test_the_environment_of_other_processes_is_unreadable(boxed):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"A": "b"}) as other:
        assert denied(boxed(), f"cat /proc/{other.pid}/environ")
    assert not boxed().may_read(Path("/proc/self/environ"))
    assert not boxed().may_read(Path("/proc/self/cwd/a"))


@since(6)
def test_it_cannot_signal_what_it_did_not_start(boxed):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert denied(boxed(), f"kill -0 {other.pid}")
        assert denied(boxed(), f"ulimit -n 99 && prlimit --pid {other.pid} --nofile=9")


@pytest.mark.parametrize("enabled", [True, False])
def test_tokens_are_dropped_and_ordinary_variables_stay(boxed, monkeypatch, enabled):
    gone = "ANTHROPIC_API_KEY GH_TOKEN JIRA_API_TOKEN AWS_ACCESS_KEY_ID SSH_AUTH_SOCK GIT_DIR MINE"
    kept = "DATABASE_URL TOKENIZERS_PARALLELISM AWS_REGION GIT_AUTHOR_NAME KEYBOARD"
    settings = {"sandbox": {"enabled": enabled, "hide_env": "MINE"}}
    for name in f"{gone} {kept}".replace("GIT_DIR", "").split():
        monkeypatch.setenv(name, "value")
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("UV_INDEX", "https://me:pw@index.example/simple")
    box = boxed(settings=settings)
    shown = subprocess.check_output([box.shell_prefix(), "env"], text=True, cwd=box.root)
    env = dict(line.partition("=")[::2] for line in shown.splitlines())
    assert not env.keys() & gone.split() and env.keys() >= set(kept.split())
    assert env["UV_INDEX"] == "https://index.example/simple"


def test_a_login_inside_a_variable_stays_only_for_a_service_that_it_can_reach(boxed, monkeypatch):
    stripped = {
        "GIT_CONFIG_VALUE_0": "Authorization: Basic canary",
        "BUNDLE_GEMS__CORP__TEST": "me:canary",
        "MAVEN_OPTS": "-Xmx1g -Dhttp.proxyPassword=canary",
        "JDBC_URL": "jdbc:postgresql://db.corp.test/a?password=canary",
        "OTEL_HEADERS": "api-key=canary",
        "REDIS_URL": "redis://:canary@cache.corp.test:6379",
    }
    kept = {"A_URL": "postgres://me:pw@localhost/a", "B_URL": "postgres://me:pw@db.test/a"}
    for name, value in (stripped | kept).items():
        monkeypatch.setenv(name, value)
    env = boxed(Purpose.GATES, {"sandbox": {"gates": {"hosts": "db.test"}}}).env
    assert (
        "canary" not in str(env) and "-Xmx1g" in env["MAVEN_OPTS"] and kept.items() <= env.items()
    )


def test_an_ignored_file_in_a_stash_is_unreadable(boxed, calc):
    put(calc.root / ".env")
    calc.git("stash", "--all")
    box = boxed()
    assert "canary" not in sh(box, "git show stash^3:.env").output
    assert "error" not in works(box, "git log --all --oneline && git show && git status")


def test_a_missing_file_that_the_checkout_ignores_gets_a_hint(boxed, calc):
    put(calc.root / ".env")
    put(calc.root / ".git/info/exclude", ".env")
    box = boxed(Purpose.GATES)
    assert ".worktreeinclude" in sh(box, "cat .env").hint
    assert sh(box, "rm calc.py; cat calc.py").hint == ""


def test_the_shell_prefix_confines_and_can_reopen_its_output(boxed, home, tmp_path):
    box = boxed()
    with (tmp_path / "out").open("w") as out:
        command = [box.shell_prefix(), f"echo hi >/dev/stdout; touch {home}/a"]
        assert subprocess.run(command, cwd=box.root, stdout=out).returncode == 1
    assert (tmp_path / "out").read_text() == "hi\n" and not (home / "a").exists()


def test_git_stages_without_touching_the_repository(boxed, calc):
    box = boxed()

    def repository():
        return {p: p.read_bytes() for p in (calc.root / ".git").rglob("*") if p.is_file()}

    before = repository()
    status = works(
        box,
        "echo 1 >new && git add -A && git mv calc.py sums.py && git rm -q .gitignore"
        " && echo 2 >>new && git restore new && git log --oneline >/dev/null"
        ' && git diff --cached >/dev/null && cd / && git -C "$OLDPWD/tests" status --porcelain',
    )
    assert status.splitlines() == ["D  .gitignore", "A  new", "R  calc.py -> sums.py"]
    for command in (
        "git commit -m x",
        "git branch x",
        "git update-ref -d refs/heads/main",
        "git config core.hooksPath x",
        f"git -C {calc.root} commit --allow-empty -m x",
    ):
        assert sh(box, command).exit_code, command
    assert repository() == before


def test_a_token_in_the_repositorys_settings_is_hidden_and_git_still_works(boxed, calc):
    calc.git("remote", "add", "origin", "https://me:canary@forge.example/me/calc")
    calc.git("config", "http.extraheader", "Authorization: basic canary")
    box, settings = boxed(), calc.root / ".git/config"
    assert denied(box, f"cat {settings}") and not box.may_read(settings)
    shown = works(box, "touch new && git add new && git status -s && git log main && git config -l")
    assert "A  new" in shown and "https://forge.example/me/calc" in shown and "canary" not in shown
    works(box, "git init -q inner && cd inner && git commit --allow-empty -qm a")


def test_a_token_in_an_included_file_is_unreadable_and_the_other_settings_hold(boxed, calc, home):
    included = "[http]\nextraheader = Authorization: basic canary\n[alias]\n{} = status\n"
    files = [
        put(home / "work.inc", included.format("a")),
        put(home / "ci.inc", included.format("b")),
    ]
    calc.git("config", "--global", "include.path", "work.inc")
    calc.git("config", "--global", "core.excludesFile", str(put(home / "ignored", "*.swp")))
    calc.git("config", f"includeIf.gitdir:{calc.root}/.git.path", str(files[1]))
    box = boxed()
    assert all(denied(box, f"cat {path}") for path in files)
    shown = works(box, "touch x.swp; git a -s && git b -s && git config -l && cat ~/.gitconfig")
    assert "user.name=Tester" in shown and "canary" not in shown and "x.swp" not in shown


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".yarnrc.yml", "npmRegistryServer: https://mirror.example\nnpmAuthToken: canary\n"),
        (
            ".bunfig.toml",
            'a = "mirror"\nregistry = { url = "https://a.example", token = "canary" }',
        ),
        (".yarnrc", 'registry "https://mirror.example"\n"//mirror.example/:_authToken" "canary"'),
        (".yarnrc.yml", "npmAuthToken: >-\n  canary\nnpmRegistryServer: https://mirror.example"),
        (".npmrc", 'registry=https://mirror.example\nkey="canary"'),
        (".config/mise/config.toml", '[env]\nSK = "canary"\n[tools]\nmirror = "1"'),
        (".pip/pip.conf", "[global]\nindex-url = http://canary@mirror.example/simple"),
        (".cargo/config.toml", '[env]\nSHOP_KEY = "canary"\nA = "mirror"'),
        (".bundle/config", 'BUNDLE_PATH: "mirror"\nBUNDLE_GEMS__EXAMPLE__COM: "me:canary"\n'),
        (".m2/settings.xml", "<s><mirror/><servers>\n<password>canary</password>\n</servers></s>"),
        (".config/pip/pip.conf", "[global]\nindex-url = https://me:canary@mirror.example/simple"),
    ],
)
def test_a_tools_settings_are_in_its_home_without_their_secrets(boxed, home, name, text):
    put(home / name, text)
    shown = works(box := boxed(), f"cat ~/{name}")
    assert "mirror" in shown and "canary" not in shown + sh(box, f"cat {home / name}").output
    assert not box.may_read(home / name)


def test_repositories_that_tests_make_are_ordinary(boxed):
    made = "git init -q inner && cd inner && touch a && git add a && git commit -qm a"
    assert works(boxed(), f"{made} && {shutil.which('git')} ls-tree --name-only HEAD") == "a"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_mirror_is_kept_without_its_token(boxed, home):
    put(home / ".npmrc", "registry=https://npm.example/\n//npm.example/:_authToken=canary\n")
    shown = works(boxed(), "npm config get registry; cat ~/.npmrc")
    assert shown.startswith("https://npm.example/") and "canary" not in shown


@pytest.mark.parametrize(
    ("program", "command"),
    [
        ("cargo", "cargo new -q --vcs none made && cd made && cargo check -q --offline"),
        ("go", "go mod init made && echo 'package made' >a.go && go build ./..."),
    ],
)
def test_toolchains_work(boxed, program, command):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    works(boxed(Purpose.GATES), command)


def test_a_grant_serves_only_its_purpose(boxed, home, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "granted-value")
    put(home / ".netrc")
    (home / "out").mkdir()
    grant = {"env": "NPM_TOKEN", "read": "~/.netrc", "write": "~/out"}
    settings = {"sandbox": {"setup": grant}}
    command = "echo $NPM_TOKEN; cat ~/.netrc; echo >~/out/a"
    assert works(boxed(Purpose.SETUP, settings), command) == "[masked]\ncanary"
    for box in (
        boxed(Purpose.GATES, settings),
        boxed(Purpose.AGENT, settings),
        boxed(Purpose.SETUP, settings, grants=False),
    ):
        assert "NPM_TOKEN" not in box.env and len(re.findall(REFUSAL, sh(box, command).output)) == 2


def test_the_docker_socket_needs_its_grant(boxed, monkeypatch):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as engine:
        engine.bind(f"{folder}/docker.sock")
        engine.listen()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/docker.sock")
        connect = f"python -c 'import socket as s; s.socket(1).connect(\"{folder}/docker.sock\")'"
        assert '"docker": true' in sh(boxed(Purpose.GATES), f"{connect} 2>&-").hint
        works(boxed(Purpose.GATES, {"sandbox": {"gates": {"docker": True}}}), connect)


def test_a_write_grant_opens_only_the_sockets_that_it_makes_there(boxed):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as agent:
        agent.bind(f"{folder}/agent")
        agent.listen()
        box = boxed(Purpose.GATES, {"sandbox": {"gates": {"write": folder}}})
        connect = "import socket as s, sys; {}s.socket(1).connect(sys.argv[1])"
        serve = "a = s.socket(1); a.bind(sys.argv[1]); a.listen(); "
        assert denied(box, f"python -c '{connect.format('')}' {folder}/agent")
        works(box, f"python -c '{connect.format(serve)}' {folder}/own")


@with_mounts
@pytest.mark.skipif(not shutil.which("yarn"), reason="needs yarn")
def test_a_tool_that_looks_above_the_worktree_finds_the_copy(calc, home):
    put(home / ".npmrc", "//npm.example/:_authToken=canary\n")
    root = put(home / "trees/a/package.json", '{"scripts": {"t": "echo ran"}}').parent
    box = confine(calc.project, Settings(), Purpose.GATES, root, home / "scratch")
    assert "ran" in works(box, "yarn run t")


def test_it_reaches_the_users_servers_on_loopback(boxed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        works(
            boxed(), f'python -c "import socket as s; s.create_connection({server.getsockname()})"'
        )


@pytest.mark.parametrize("purpose", Purpose)
def test_the_printed_grant_mends_the_failure(boxed, calc, home, monkeypatch, purpose):
    put(home / ".netrc")
    command = f"cat ~/.netrc '{put(home / 'My Documents/a.txt')}' {put(calc.root / '.env')}"
    if purpose is Purpose.SETUP:
        monkeypatch.setenv("NPM_TOKEN", "granted-value")
        (home / ".tool").mkdir()
        command = f"touch {home}/.tool/a; {command}; : ${{NPM_TOKEN?}} && {command} ~/.tool/a"
    ran = sh(box := boxed(purpose), command)
    put(config.user_file(), ran.hint.splitlines()[-1])
    settings, _ = config.load(calc.root / "none.json", calc.root)
    shutil.rmtree(box.scratch)
    works(box := boxed(purpose, settings), command)
    assert box.hint(ran.output) == ""


def test_only_what_was_withheld_gets_a_hint(boxed, calc, home):
    box = boxed(Purpose.GATES)
    for output in (
        "assert 401 == 200",
        "KeyError: 'UNSET_TOKEN'",
        f"{calc.root}/.git/config: Permission denied",
        f"{box.root}/calc.py: Permission denied",
        f"{box.env['HOME']}/.absent: No such file or directory",
        f"{home}: Permission denied",
        "Cannot connect to the Docker daemon. Is the docker daemon running?",
    ):
        assert box.hint(output) == ""
    output = "permission denied while trying to connect to the Docker daemon socket"
    grant = json.loads(box.hint(output).splitlines()[-1])
    assert grant == {"repositories": {str(calc.root): {"sandbox": {"gates": {"docker": True}}}}}
    assert boxed().hint(output) == boxed(Purpose.GATES, grants=False).hint(output) == ""


def test_a_host_with_no_sandbox_stops_unless_it_is_turned_off(boxed, home, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with pytest.raises(ShipError, match="offers no sandbox"):
        require_sandbox(Settings())
    works(boxed(settings={"sandbox": False}), f"touch {home}/a")


def test_the_macos_profile_denies_first_and_then_allows(boxed, home):
    box = boxed(extras=Extras(writable=[home / 'quo"te']))
    rules = box.policy.for_seatbelt().splitlines()
    assert rules[:3] == ["(version 1)", "(allow default)", "(deny file-write*)"]
    assert f'(subpath "{box.root}")' in rules[3] and 'quo\\"te")' in rules[3]
    assert rules[4] == "(deny file-read-data)" and '(subpath "/usr")' in rules[5]
    assert rules.index("(deny network-outbound)") < rules.index(
        '(allow network-outbound (remote ip "localhost:*"))'
    )


def test_a_tool_that_insists_on_tmp_gets_a_hint(boxed):
    output = 'Unix_error(Unix.EACCES, "mkdir", "/tmp/tool")'
    assert '"write": ["/tmp"]' in boxed(Purpose.GATES).hint(output)


@with_mounts
def test_a_tool_that_ignores_tmpdir_and_home_gets_folders_of_its_own(monkeypatch):
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as top,
        tempfile.NamedTemporaryFile(dir="/tmp") as users,
    ):
        for name in [name for name, value in os.environ.items() if value.startswith("/tmp/")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", top)
        monkeypatch.setenv("PATH", os.defpath)
        subprocess.run(["git", "init", "-q", f"{top}/app"], check=True)
        project = Project.find(Path(top, "app"))
        place = (project, Settings(), Purpose.GATES, project.root, Path(top, "scratch"))
        box = confine(*place)
        works(box, f'test ! -e {users.name} && echo 1 >{users.name} && echo 2 >"$TMPDIR/a"')
        assert works(box, f'test ! -e {users.name} && cat "$TMPDIR/a"') == "2"
        assert (Path(box.env["TMPDIR"], "a").exists(), users.read()) == (True, b"")
        assert works(box, "unset HOME; echo ~") == box.env["HOME"]
        assert denied(box, "test -r /etc/passwd && : >>/etc/passwd")
        with tempfile.NamedTemporaryFile(dir="/dev/shm") as shared, ExitStack() as stack:
            _, terminal = (stack.enter_context(open(end, "rb")) for end in os.openpty())
            works(box, f"test ! -e {shared.name} -a ! -e {os.ttyname(terminal.fileno())}")
        works(box, "script -qec 'test -t 0' /dev/null && echo 1 >/dev/shm/a")


def test_a_tool_can_make_a_folder_in_its_home_and_not_in_the_users(boxed, home):
    put(home / ".config/old/settings", "mine")
    box = boxed()
    works(box, "mkdir ~/.new ~/.config/new ~/.config/old && echo >~/.config/old/settings")
    assert (home / ".config/old/settings").read_text() == "mine"
    assert not any(home.glob(".new")) and not any(home.glob(".config/new"))
