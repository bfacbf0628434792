"""Finding a ticket's work where this clone has no record of it: on the remote and the ticket."""

from collections.abc import Sequence

from ship.lifecycle import marks
from ship.lifecycle.delivery import Delivery, Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import body, names, own_branch, questions, scope
from ship.lifecycle.tickets.briefing import decision
from ship.services.remote import Comment


async def recall(desk: Desk, delivery: Delivery, comments: Sequence[Comment]) -> Delivery:
    """A new delivery, with whatever another clone has done for it."""
    answered = [one for one in questions.exchanges(comments) if one.answer]
    decisions = (decision(one.question.text, one.answer or "") for one in answered)
    delivery = delivery.but(decisions=tuple(decisions))
    for one in comments:
        if marks.shared_marker(one) == scope.MARKER:
            delivery = scope.recalled(desk.session.store, delivery, one.body)
    if not (found := await _branch(desk, delivery)):
        return delivery
    git, (name, tip, pushed) = desk.session.git, found
    start = git("merge-base", delivery.start, tip)
    delivery = delivery.but(branch=name, start=start, pushed=tip if pushed else None)
    if desk.forge and (pulls := await desk.forge.find(branch=name, open_only=False)):
        delivery = delivery.but(pull=pulls[0].number, url=pulls[0].url)
        pull = (await desk.forge.pulls([pulls[0].number])).get(pulls[0].number)
        # A draft that someone marked ready still has ship's warning, and has yet to be proved.
        if (
            pull
            and (delivery.manner.draft_only or not pull.draft)
            and not pull.body.startswith(body.DRAFT)
        ):
            return delivery.but(stage=Stage.OPEN)
    return delivery


async def _branch(desk: Desk, delivery: Delivery) -> tuple[str, str, bool] | None:
    """A name proves nothing: the branch has to hold a commit that ship made for this ticket."""
    git, pattern = desk.session.git, desk.session.settings.branch_pattern
    for name in sorted(await own_branch.heads(desk), reverse=True):
        if names.could_be(name, pattern, delivery.ticket or delivery.id):
            pushed = await desk.fetch_own(name)
            tip = pushed or git.tip_of(name)
            if tip and delivery.id in own_branch.makers(git, delivery.start, tip):
                return name, tip, bool(pushed)
    return None
