"""A gate, with all that can be learned from its name and its command."""

import re

from ship.errors import ShipError
from ship.proof.results import Gate, GateKind
from ship.proof.survey.findings import Survey
from ship.proof.survey.tree import joined
from ship.settings import GateSetting

_WORDS = {
    GateKind.LINT: r"lint(er|ing)?",
    GateKind.TYPES: r"types?|typecheck(ing)?|typing",
    GateKind.TESTS: r"tests?|unit(tests?)?|specs?",
}


def described(survey: Survey, name: str, setting: GateSetting, run: str) -> Gate:
    cwd = joined(".", setting.cwd)
    if cwd.partition("/")[0] in ("", ".."):
        raise ShipError(
            f"The gate `{name}` would run outside the repository, in {setting.cwd}.",
            "Give `cwd` as a folder inside it, counted from its root.",
        )
    steps = survey.wrappers.steps(run, cwd)
    leaves = [step.call for step in steps if step.leaf]
    runners = [found for call in leaves if (found := survey.runner(call))]
    tools = survey.tools(leaves)
    kinds = [GateKind.TESTS] if runners else [tool.kind for _, tool in tools]
    kind = GateKind(setting.kind or kind_named(name) or next(iter(kinds), GateKind.OTHER))
    runners = runners if kind is GateKind.TESTS else []
    here = [package.stack for package in survey.by_folder.get(cwd, ())]
    stacks = [*(stack for stack, _ in (*runners, *tools)), *(here if len(here) == 1 else ())]
    stack = next(iter(stacks), None)
    alone = kind is GateKind.TESTS and survey.shares_a_server(cwd, stack)
    return Gate(
        name=name,
        kind=kind,
        run=run,
        cwd=cwd,
        when=setting.when,
        stack=stack,
        runner=setting.runner or next((runner for _, runner in runners), None),
        programs=survey.programs(steps, cwd),
        exclusive=setting.exclusive if "exclusive" in setting.model_fields_set else alone,
        timeout_seconds=setting.timeout_seconds,
    )


def kind_named(name: str) -> GateKind | None:
    """`tests:lint-rules` is a package's tests, and `test-types` checks types."""
    words = re.findall("[a-z]+", name.partition(":")[0].lower())
    return next((k for k in _WORDS for word in words if re.fullmatch(_WORDS[k], word)), None)
