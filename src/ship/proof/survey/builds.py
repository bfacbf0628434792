"""The build that a package's own scripts run before they test, where CI names none."""

from collections.abc import Iterable, Iterator

from ship.proof.results import Gate, GateKind
from ship.proof.survey.ci.patterns import fits
from ship.proof.survey.findings import Survey
from ship.proof.survey.shell import Call
from ship.proof.survey.wrappers import Step
from ship.workspace.preparation import BuildStep


def scripted_builds(survey: Survey, gates: Iterable[Gate]) -> Iterator[BuildStep]:
    """As in `"ci": "npm run build && npm test"`. A gate that builds for itself needs none."""
    tests = (gate for gate in gates if gate.kind is GateKind.TESTS)
    for folder, run in {gate.cwd: gate.run for gate in tests}.items():
        if _build_before_tests(survey, survey.wrappers.steps(run, folder)):
            continue
        path, book = survey.wrappers.book("npm", folder)
        for name in book:
            steps = survey.wrappers.expanded([Call(("npm", "run", name), folder)])
            if build := _build_before_tests(survey, steps[1:]):
                yield BuildStep(" ".join(build.words), build.cwd, f"`{name}` in {path}")
                break


def _build_before_tests(survey: Survey, steps: list[Step]) -> Call | None:
    builds = []
    for step in steps:
        if fits(survey.patterns.builds, step.call):
            builds.append(step.call)
        elif builds and step.leaf and survey.runner(step.call):
            return builds[0]
    return None
