from ship.cli.building import Allow, AllowRedBase, Branch, Waive, carry_out, guards
from ship.cli.options import Detach, Id, Json, NoInput, Yes
from ship.cli.terminal import Terminal
from ship.lifecycle.proceed import retry
from ship.loop.run import Options


def command(
    id: Id,
    branch: Branch = None,
    allow: Allow = None,
    waive: Waive = None,
    allow_red_base: AllowRedBase = False,
    detach: Detach = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Build a blocked item afresh, from its brief as it is now."""
    options = Options(
        branch=branch, allow=guards(allow), waive=tuple(waive or ()), allow_red_base=allow_red_base
    )
    carry_out(Terminal(json, yes, no_input), lambda s: retry(s, id, options), detach=detach)
