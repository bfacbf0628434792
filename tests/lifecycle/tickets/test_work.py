"""`ship work`, through the installed command, against real services and a scripted model."""

import re

import pytest

from ship.store.items import State
from ship.store.runs import Store
from tests.support.github import github_world
from tests.support.model import ask, grade, hang, plan, reply, write
from tests.support.repo import Repo
from tests.support.ship import model, ship
from tests.support.waiting import until
from tests.support.work import module, plan_of, subjects
from tests.support.worlds import STRANGER, gitea_world

__all__ = ["gitea_world", "github_world", "model", "ship"]

TICKET = "Subtract numbers.\n\n## Acceptance criteria\n- [ ] Sub gives 1\n- Sub works.\n"
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dF3hJ5"


def worktree_of(repo, branch):
    listing = repo.git("worktree", "list", "--porcelain")
    [path] = re.findall(rf"worktree (.*)\nHEAD \w+\nbranch refs/heads/{branch}$", listing, re.M)
    there = object.__new__(Repo)
    there.root = type(repo.root)(path)
    return there


def scope_of(world, key):
    [comment] = [said.body for said in world.comments(key) if "### Scope" in said.body]
    return comment


def test_a_fresh_clone_finishes_a_draft_from_a_reply(gitea_world, calc, ship, model, tmp_path):
    world = gitea_world
    world.attach(calc)
    key = world.file("Add sub", TICKET)
    model.planner(plan("Sub"))
    model.generator(write(module("sub", value=2)), ask("One or two?", ["One", "Two"]))

    assert ship("work", key).code == 3
    [draft] = world.pulls()
    assert draft.draft and "One or two?" in draft.body and "Not covered" in scope_of(world, key)
    world.say(key, "Two", by=STRANGER)
    assert ship().code == 3

    world.push(draft.branch, {"NOTES": "from a reviewer\n"})
    world.say(key, "1")
    model.generator(write(module("sub")), reply(), when="Answer: One")
    model.evaluator(grade())
    clone = world.clone(tmp_path / "clone")
    done = ship("work", key, cwd=clone.root)

    assert done.code == 0, done.text
    [pull] = world.pulls()
    assert not pull.draft and "This is a draft" not in pull.body
    assert clone.plumbing.contains(pull.head, draft.head) and clone.plumbing.read(
        pull.head, "NOTES"
    )
    assert "Not covered" not in scope_of(world, key)
    assert sum("One or two?" in said.body for said in world.comments(key)) == 1


def test_red_work_is_a_draft_that_says_so_and_outages_only_delay(github_world, calc, ship, model):
    world = github_world
    world.attach(calc)
    key = world.file("Add sub", TICKET)
    model.planner(plan("Sub"))
    model.generator(write(module("sub", value=2)), reply(), reply(), write(module("sub")), reply())
    model.evaluator(grade())
    world.fail("addComment", after=True)
    world.fail("createPullRequest", after=True)

    first = ship("work", key, "--json")
    assert first.code == 3 and "Trying again until" in first.err, first.err
    [draft] = world.pulls()
    assert draft.draft and "Gates are still red" in draft.body and "test_sub" in draft.body

    world.say(key, "Return 1.")
    world.fail("updateIssueComment", times=1000)
    assert ship().code == 0
    [pull] = world.pulls()
    assert not pull.draft and "Not covered" in scope_of(world, key)

    world.hub.outages.clear()
    assert ship().code == 0 and "Not covered" not in scope_of(world, key)


def test_a_secret_is_never_pushed_and_no_reply_allows_it(github_world, calc, ship, model):
    world = github_world
    world.attach(calc)
    key = world.file("Add sub", "Allows: secrets")
    model.planner(plan("Sub"))
    model.generator(write({**module("sub"), "key.py": f'KEY = "{TOKEN}"\n'}), *[reply()] * 4)

    assert ship("work", key, "allow", "secrets").code == 3
    world.say(key, "allow")
    assert ship("work", key).code == 3

    assert list(world.branches()) == ["main"] and not world.pulls()
    assert not any(TOKEN in said.body for said in world.comments(key))


def test_with_no_remote_a_dry_run_is_delivered_later_with_its_discoveries(calc, ship, model):
    tickets = {
        "ENG-1206": "# Add sub\n\n" + TICKET,
        "ENG-2": "---\nblocked_by: [ENG-1206]\n---\n# Freed\n",
        "ENG-3": "---\nblocked_by: [ENG-1206, ENG-2]\n---\n# Still waits\n",
    }
    calc.write({f".ship/tickets/{key}.md": text for key, text in tickets.items()})
    dropped = {"title": "Rename add", "action": "drop", "reason": "a matter of taste"}
    found = [
        {"title": "Mul is missing"},
        {"title": "Rewrite it", "action": "file", "ground": "it is bigger than the ticket"},
        {"title": "Div is missing"},
        dropped,
    ]
    model.planner(plan("Sub"))
    model.generator(
        *(write(module("sub")), reply(summary="Done.", discoveries=found)),
        *(write(module("mul")), reply(summary="Done.", discoveries=[{"title": "rename add."}])),
        *(write(module("div", value=2)), reply(), reply()),
    )
    model.evaluator(grade())

    dry = ship("work", "eng-1206", "--dry-run")
    assert dry.code == 0, dry.text
    assert {p.stem: p.read_text() for p in calc.root.glob(".ship/tickets/*")} == tickets
    assert re.search("ENG-2 .*frees", dry.out) and re.search("ENG-3 .*1 other blocker", dry.out)

    real = ship("work", "ENG-1206", "--json")
    branch = "feat/ENG-1206-add-sub"
    assert (real.code, real.items["ENG-1206"]["branch"]) == (0, branch)
    assert subjects(calc, branch) == ["feat: sub", "fix: mul is missing"] and not subjects(calc)
    ticket = calc.read(".ship/tickets/ENG-1206.md")
    for line in (
        "state: In Review",
        "Folded in: Mul",
        "Dropped: Div",
        "matter of taste",
        "ENG-1207",
    ):
        assert ticket.count(line) >= 1
    assert "Rewrite it" in calc.read(".ship/tickets/ENG-1207.md")
    assert calc.read(".ship/tickets/ENG-2.md") == tickets["ENG-2"]
    assert worktree_of(calc, branch).git("status", "--porcelain") == ""


def test_the_planner_parks_and_a_killed_build_resumes(calc, ship, model):
    calc.write({".ship/tickets/7.md": "---\nlabels: [bug]\n---\n# Sub is wrong\n"})
    model.planner(ask("Which sub?"), plan("Sub"))
    model.generator(write(module("sub")), hang(), reply())
    model.evaluator(grade())

    typo = ship("work", "7", "intractive")
    assert typo.code == 2 and "`intractive`" in typo.err and "`interactive`" in typo.err
    assert ship("work", "7").code == 3
    calc.write({".ship/tickets/7.md": calc.read(".ship/tickets/7.md") + "\n\nThe plain one.\n"})
    running = ship.start("work", "7")
    model.wait_for("generator", "", 2)
    running.kill()
    done = ship("--json")

    assert (done.code, done.items["7"]["branch"]) == (0, "fix/7-sub-is-wrong"), done.text
    assert "The plain one." in model.seen("generator")[0].prompt
    assert calc.read(".ship/tickets/7.md").count("### Scope") == 1


@pytest.mark.slow
def test_an_edited_ticket_counts_until_it_is_closed(calc, ship, model, tmp_path):
    calc.git("branch", "dev")
    calc.git("clone", "-q", "--bare", ".", tmp_path / "origin.git")
    calc.git("remote", "add", "origin", tmp_path / "origin.git")
    calc.configure(base_branch="dev", branch_pattern="me/t{ticket}_<slug>", adr_dir="./records/")
    path, branch = ".ship/tickets/7.md", "me/t7_add-sub"
    calc.write({path: f"# Add sub\n\n{TICKET}"})
    model.planner(plan("Sub"), always=True)
    model.evaluator(grade(), always=True)
    first = write(module("sub") | {"records/1.txt": "Proposed\n"})
    model.generator(ask("Signed?"), ask("Sure?"), first, reply(), write(module("mul")), reply())

    def add(criterion):
        calc.write({path: calc.read(path).replace("- Sub works.", f"- Sub works.\n- {criterion}")})

    assert ship("work", "7").code == ship("retry", "7").code == 3
    add("Sub is signed.")
    assert ship("work", "7", "--json").items["7"]["question"] == "Sure?"
    assert "Sub is signed." in model.seen("generator")[-1].prompt
    assert ship("answer", "7", "Quite sure.").code == 0
    store = Store(calc.project.state)
    until(lambda: store.items(State.IN_REVIEW) and not store.owned("issue-7"))

    add("Mul exists.")
    assert ship("work", "7").code == 0 and len(subjects(calc, f"origin/{branch}")) == 2
    assert "3. Mul exists." in calc.read(path) and "Not covered" not in calc.read(path)
    assert "Quite sure." in model.seen("evaluator")[-1].text

    add("Div exists.")
    assert "records/1.txt" in ship("merge", "7").err
    merged = ship("merge", "7", "ADR acknowledged", "--close")
    assert merged.code == 1 and "Not covered: 5. Div exists." in merged.out, merged.text
    assert calc.plumbing.read("dev", "mul.py") and branch not in calc.git("for-each-ref")


def test_interactive_brainstorms_before_anything_is_built(calc, ship, model):
    calc.write({".ship/tickets/A-1.md": "# Add sub\n"})
    model.planner(ask("Signed or not?"), plan("Sub"))
    model.generator(hang())

    child = ship.terminal("work", "A-1", "interactive")
    for prompt, answer in (("in mind", "Speed"), ("Signed or not", "Signed"), ("Build this", "")):
        child.expect(prompt)
        child.sendline(answer)
    child.expect("Building on")

    assert all(word in model.wait_for("generator").prompt for word in ("Speed", "Answer: Signed"))


def test_open_pr_delivers_a_quick_change_and_a_plan(github_world, calc, ship, model):
    world = github_world
    world.attach(calc)
    model.generator(write(module("sub")), reply(), when="add sub")
    model.generator(write(module("mul")), reply(), when="Brief: Mul")
    model.evaluator(grade())

    results = [ship("quick", "add sub", "--open-pr"), ship("quick", "add sub", "--open-pr")]
    calc.write(plan_of("Mul"))
    results.append(ship("--open-pr"))

    assert [result.code for result in results] == [0, 0, 0], [result.text for result in results]
    pulls = world.pulls()
    assert [(p.title, p.draft) for p in pulls] == [("feat: add sub", False), ("feat: mul", False)]
    assert "PROVED" in pulls[0].body and "SHIP" in pulls[1].body and not subjects(calc)
    assert [subjects(calc, pull.head) for pull in pulls] == [["feat: add sub"], ["feat: mul"]]
