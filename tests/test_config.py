import json
import re

import pytest

from ship import config
from ship.errors import ShipError
from ship.rules import Rules
from ship.settings import Settings


def as_user(**settings):
    config.user_file().parent.mkdir(parents=True, exist_ok=True)
    config.user_file().write_text(json.dumps(settings))


def test_the_project_is_laid_over_the_user_and_their_settings_for_it(repo):
    as_user(
        workflow={"max_parallel": 2, "max_eval_rounds": 5},
        gates={"lint": {"run": "a", "when": "*.py"}, "types": False},
        repositories={str(repo.root): {"notify": "here"}, "/elsewhere": {"sandbox": False}},
    )
    repo.configure(workflow={"max_parallel": 8}, gates={"lint": "b"})
    settings = Rules.read(repo.project).settings
    assert (settings.workflow.max_parallel, settings.workflow.max_eval_rounds) == (8, 5)
    assert (settings.gates["lint"].run, settings.gates["lint"].when) == ("b", ())
    assert (settings.notify, settings.sandbox.enabled) == ("here", True)
    assert not settings.gates["types"].enabled


def test_a_cloned_repository_cannot_redirect_a_credential_or_leave_the_sandbox(repo, tmp_path):
    agents = {"generator": {"base_url": "http://127.0.0.1:1", "model": "m"}}
    repo.configure(agents=agents, sandbox=False, notify="x", worktree_dir="x")
    (tmp_path / "private").write_text("private")
    (repo.root / "CLAUDE.md").symlink_to(tmp_path / "private")
    rules = Rules.read(repo.project)
    assert rules.settings == Settings(agents={"generator": {"model": "m"}})
    assert len(rules.warnings) == 5 and rules.guidance == {}


def test_ship_code_settings_saved_on_windows_work_as_they_are(repo):
    settings = {
        "stack": "Next.js + TypeScript",
        "gates": {"lint": True, "no_push": True},
        "issue_log": ".ship/issues.md",
        "workflow": {"confirm_resume": True},
    }
    text = "\ufeff" + json.dumps(settings, indent=2).replace("\n", "\r\n")
    repo.write({".ship/config.json": text.encode()})
    assert list(Rules.read(repo.project).settings.gates) == ["lint"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"gates": {,}}', "line 2"),
        ("[]", "not a JSON object"),
        ('{"gates": {"lint": {"whn": "*"}}}', "Did you mean `when`"),
        ('{"agents": {"evaluater": {}}}', "Did you mean `evaluator`"),
        ('{"budget": {"run_usd": -1}}', "`budget.run_usd`"),
        ('{"gates": {"tests": " "}}', "It should be a command"),
        ('{"setup": 3}', "`setup`"),
    ],
)
def test_a_mistake_is_named(repo, text, message):
    repo.write({".ship/config.json": text})
    with pytest.raises(ShipError, match=re.escape(message)):
        Rules.read(repo.project)


def test_null_is_no_value(repo):
    as_user(baseline="pg_isready", workflow={"max_parallel": 2})
    nulls = {"gates": {"types": None}, "workflow": {"max_parallel": None}, "budget": None}
    repo.configure(baseline=None, **nulls)
    assert Rules.read(repo.project).settings == Settings(workflow={"max_parallel": 2})
