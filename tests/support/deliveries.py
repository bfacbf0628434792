"""Work as `ship work` leaves it, for tests that begin after the first build."""

from ship.lifecycle.delivery import Delivery, ScopeItem, Stage
from ship.store.items import Item, State, id_of
from ship.store.runs import Store
from tests.support.work import module
from tests.support.worlds import ME, ForgeWorld

QUICKLY = {"settle_seconds": 0, "poll_seconds": 0.3}
NO_ACCOUNT = {"ANTHROPIC_API_KEY": None}


def handed_over(world, repo, *keys):
    """A branch for each key that offers `one`, and on a forge its pull request's number."""
    base, store, on_forge = repo.head, Store(repo.project.state), isinstance(world, ForgeWorld)
    repo.git("switch", "-q", "--detach")
    head = repo.commit(module("one"))
    repo.git("switch", "-q", "main")
    for key in keys:
        repo.git("branch", f"ship/{key}", head)
    if on_forge:
        world.publish(repo, *(f"ship/{key}" for key in keys))
    numbers = [world.open_pull(f"ship/{key}", by=ME) if on_forge else None for key in keys]
    for key, number in zip(keys, numbers, strict=True):
        Delivery(
            id=id_of(key),
            title="Offer one",
            ticket=None if key.startswith("quick") else key,
            branch=f"ship/{key}",
            base_branch="main",
            start=base,
            stage=Stage.OPEN,
            pushed=head if on_forge else None,
            pull=number,
            url=world.pull(number).url if on_forge else "",
            scope=(ScopeItem(text="It gives 1.", covered_by=("test_one",)),),
        ).save(store)
        store.save(Item(id_of(key), "Offer one", State.IN_REVIEW, head=head))
    return numbers
