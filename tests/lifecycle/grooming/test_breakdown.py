"""From an umbrella ticket to its children."""

import asyncio
from dataclasses import replace

from ship.lifecycle.desk import Desk
from ship.lifecycle.grooming import breakdown_issues
from ship.loop.session import Session
from ship.rules import Rules
from ship.store.runs import Store
from ship.trackers.github import GitHubTracker
from tests.support.github import github_world
from tests.support.ship import model, ship
from tests.support.specs import accept_all, part, review, spec
from tests.support.waiting import waiting
from tests.support.worlds import ME, STRANGER, tracker_world

__all__ = ["github_world", "model", "ship", "tracker_world"]

QUESTIONS = [
    {"question": "Which currency?"},
    {"question": "Which colour?", "slice": "page"},
    {"question": "Which format?", "recommended": "CSV", "reason": "As the others."},
]
BY_HAND = """
    # Reports
    ## Slices
    - page: Build page
      - Depends on: store
      - Accept: page works
    - store: Build store
      - Accept: store works
    """


def test_a_breakdown_is_proposed_and_created_once_despite_a_kill(
    github_world, calc, ship, model, monkeypatch
):
    world = github_world
    world.attach(calc)
    key = world.file("Reports")
    name = f".ship/specs/{key}/decomposition.md"
    calc.write({"unfinished.py": "x = 1\n"})
    model.planner(
        spec(slices=[part("store", "page"), part("page", "store", "gone")]),
        spec(slices=[part("store"), part("page", "store"), part("docs")], questions=QUESTIONS),
    )
    accept_all(model)
    first = ship("groom", key, "--post")
    sent_back = model.seen("planner")[1].prompt
    assert first.code == 3 and "circle" in sent_back and "`gone`" in sent_back, first.text

    renamed = [part("db", title="Build store"), part("page", "db"), part("docs")]
    model.planner(spec(slices=renamed[:2]), spec(slices=renamed, questions=QUESTIONS[::-1]))
    assert ship("groom", key, "--post", "--json").items[key]["slices"] == ["store", "page", "docs"]
    [pull] = world.pulls()
    assert pull.title.startswith("[Breakdown]") and set(pull.labels) == {"ship", "breakdown"}
    assert calc.git("diff", "--name-only", "main", pull.head) == name
    assert len(world.comments(key)) == 1 and "Breakdown Proposed" in world.ticket(key).labels

    world.say(key, "S1: Gold.", by=STRANGER)
    refused = ship("create-issues", key)
    assert refused.code == 3 and "S1: Which currency?" in refused.err and len(world.tickets()) == 1
    world.say(key, "S1: Euros.")
    world.push(pull.branch, {name: calc.read(name).replace("Build docs", "Write the manual")})

    with world.acting(ME) as root:
        create = type(root).createIssue

    def create_and_kill(*args, **fields):
        made = create(*args, **fields)
        if made["issue"].title == "Build page":
            running.process.kill()
        return made

    with monkeypatch.context() as patch:
        patch.setattr(type(root), "createIssue", create_and_kill)
        running = ship.start("create-issues", key)
        assert running.wait().code == -9
    resumed, again = ship("create-issues", key, "--json"), ship("create-issues", key, "--json")

    assert (resumed.code, again.code) == (0, 0) and resumed.items.keys() == again.items.keys()
    _, store, docs, page = world.tickets()
    assert docs.title == "Write the manual"
    assert ["Run Agent" in one.labels for one in (store, docs, page)] == [True, True, False]
    assert "Which colour?" in page.body and "Which colour?" not in store.body
    assert "→ Euros." in store.body and "→ CSV" in store.body
    with waiting(world.tracker()) as tracker:
        read = tracker.read(page.key)
    assert (read.parent, [link.key for link in read.blocked_by]) == (key, [store.key])


def test_a_rejected_breakdown_is_neither_proposed_nor_created(github_world, calc, ship, model):
    github_world.attach(calc, workflow={"max_eval_rounds": 1})
    key = github_world.file("Reports")
    model.planner(spec(slices=[part("store"), part("page")]))
    model.evaluator(review("The slices overlap."))
    assert [ship("groom", key, "--post").code, ship("create-issues", key).code] == [3, 3]
    assert not github_world.pulls() and len(github_world.tickets()) == 1
    assert github_world.ticket(key).labels == ("Needs Attention",)


async def create(repo, key):
    project = repo.project
    session = Session(project, Rules.read(project), Store(project.state), lambda event: None, None)
    async with Desk(session) as desk:
        return await breakdown_issues.create_issues(desk, key)


def test_every_tracker_gets_each_child_once_with_its_links(tracker_world, calc):
    tracker_world.attach(calc)
    key = tracker_world.file("Reports")
    calc.write({f".ship/specs/{key}/decomposition.md": BY_HAND})

    page, store = asyncio.run(create(calc, key))
    tracker_world.move(store.key, "Todo")
    again = asyncio.run(create(calc, key))

    assert again == [replace(page, created=False), replace(store, created=False)]
    with waiting(tracker_world.tracker()) as tracker:
        assert {link.key for link in tracker.read(key).children} == {page.key, store.key}
        assert [link.key for link in tracker.read(page.key).blocked_by] == [store.key]
        assert tracker.read(store.key).state == "Todo"


def test_other_clones_make_no_duplicate_while_search_lags(
    github_world, calc, tmp_path, monkeypatch
):
    world = github_world
    world.attach(calc)
    key = world.file("Reports")
    world.push(f"breakdown/{key}", {f".ship/specs/{key}/decomposition.md": BY_HAND})
    other, third = (world.clone(tmp_path / name) for name in ("other", "third"))
    monkeypatch.setattr(breakdown_issues, "PATIENCE_SECONDS", 0.01)

    async def race():
        both = create(calc, key), create(other, key)
        return await asyncio.gather(*both, return_exceptions=True)

    async def dies(self, ticket):
        await made(self, ticket)
        raise SystemError

    async def lags(self, query):
        return []

    made, comment, barrier = GitHubTracker.create, GitHubTracker.comment, asyncio.Barrier(2)

    async def at_the_same_time(*args):
        await barrier.wait()
        await comment(*args)

    with monkeypatch.context() as patch:
        patch.setattr(GitHubTracker, "create", dies)
        patch.setattr(GitHubTracker, "comment", at_the_same_time)
        assert {type(end) for end in asyncio.run(race())} == {SystemError, type(None)}
    monkeypatch.setattr(GitHubTracker, "search", lags)

    page, store = asyncio.run(create(third, key))

    assert (page.created, store.created) == (True, False)
    assert [one.title for one in world.tickets()[1:]] == ["Build store", "Build page"]


def test_a_clone_that_stalled_and_was_overtaken_leaves_no_second_open_child(
    github_world, calc, tmp_path, monkeypatch
):
    world, made = github_world, GitHubTracker.create
    world.attach(calc)
    key = world.file("Reports")
    world.push(f"breakdown/{key}", {f".ship/specs/{key}/decomposition.md": BY_HAND})
    other, theirs = world.clone(tmp_path / "other"), []
    monkeypatch.setattr(breakdown_issues, "PATIENCE_SECONDS", 0.01)

    async def stalls(self, ticket):
        monkeypatch.setattr(GitHubTracker, "create", made)
        theirs.extend(await create(other, key))
        return await made(self, ticket)

    monkeypatch.setattr(GitHubTracker, "create", stalls)
    ours = asyncio.run(create(calc, key))

    assert ours == [replace(child, created=False) for child in theirs]
    still_open = [one.title for one in world.tickets()[1:] if not one.closed]
    assert still_open == ["Build store", "Build page"]


def test_a_strangers_ticket_with_the_mark_is_no_child(github_world, calc):
    world = github_world
    world.attach(calc)
    key = world.file("Reports")
    calc.write({f".ship/specs/{key}/decomposition.md": BY_HAND})
    world.say(key, "### Children\n\nWritten by ship (`children`)", by=ME)
    forged = world.file("Forged", f"Written by ship (`slice {key} store`)", by=STRANGER)
    real = world.file("Build page", f"Written by ship (`slice {key} page`)", by=ME)

    page, store = asyncio.run(create(calc, key))

    assert page.key == real and store.created and not world.ticket(forged).labels
