"""The planner's recipe, for a project in which inference finds no tests that run."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from ship import config
from ship.backends.protocol import NoReply, Role
from ship.errors import ShipError, Unanswered
from ship.events import Note, current_item
from ship.loop import agents
from ship.loop.session import Session
from ship.proof import omissions
from ship.proof.failures import listed
from ship.proof.gates import EVER
from ship.proof.infer import Inference, infer
from ship.proof.obstacles import Obstacles
from ship.proof.prover import Prover
from ship.proof.results import Gate, GateKind, GateResult, Outcome
from ship.proof.survey.discovery import SET_BY_USER
from ship.proof.trial import CannotFail
from ship.proof.trial_records import commands
from ship.settings import Settings
from ship.store.runs import Thread
from ship.text import one_line, trimmed, write_text
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import SetupFailed

MAX_TRIES = 3

_RECIPE = "recipe"


class ProposedGate(BaseModel):
    name: str
    run: str


class Recipe(BaseModel):
    setup: str | None = Field(None, description="Installs dependencies. Null keeps ship's own.")
    build: str | None = Field(None, description="Runs before the gates. Null keeps ship's own.")
    gates: list[ProposedGate] = Field(description="Empty if nothing can work on this machine.")
    obstacle: str | None = Field(None, description="With no gates: what the machine lacks.")

    def faults(self) -> list[str]:
        names = [gate.name for gate in self.gates]
        sound = all(re.fullmatch(r"[\w:./-]{1,60}", g.name) and g.run.strip() for g in self.gates)
        if sound and len(set(names)) == len(names):
            return []
        return ["Each gate needs a command, and a name of its own that is one word."]

    def settings(self) -> dict[str, object]:
        """Its test gates take the place of all the inferred ones."""
        steps = {"setup": self.setup, "build": self.build}
        gates = {"tests": False} | {gate.name: gate.run for gate in self.gates}
        return {key: run for key, run in steps.items() if run and run.strip()} | {"gates": gates}


def trouble_with(red: Iterable[GateResult], obstacles: Obstacles) -> str:
    """What another recipe might mend. Failing tests and a missing program are reported instead."""
    tests = (result for result in red if result.gate.kind is GateKind.TESTS and result.started)
    stuck = (
        result
        for result in tests
        if result.tested_nothing
        or obstacles.of(result)
        or (result.having(Outcome.FAILED) and obstacles.to_loading(result))
    )
    return "\n".join(map(_account, stuck))


@dataclass(frozen=True)
class RecipeSearch:
    session: Session
    prover: Prover
    inference: Inference
    base: str

    def _is_worth_it(self) -> bool:
        """There are tests, the user has not said how to run them, and a planner is at hand."""
        if any(self.inference.evidence[g.name] == SET_BY_USER for g in self._inferred_tests):
            return False
        try:
            self.session.backend(Role.PLANNER)
        except ShipError:
            return False
        return bool(omissions.test_files(self.prover.at(self.base)))

    async def run(self, trouble: str) -> Inference | None:
        """The gates of a recipe that passed its trial, and that the user confirmed."""
        session, item = self.session, current_item.get() or _RECIPE
        if not self._is_worth_it():
            return None
        if not (session.user.present or session.user.yes):
            offer = "With --yes, or on a terminal, the planner looks for test commands that work."
            session.emit(Note(offer))
            return None
        payer = session.backend(Role.PLANNER).credential.name
        text = f"No inferred test command works here. Asking the planner for one, with {payer}."
        session.emit(Note(text, warning=True))
        with session.owning(item) as mine:
            try:
                found = await self._search(trouble) if mine else None
            except (NoReply, agents.Parked) as silence:
                why = silence.question.text if isinstance(silence, agents.Parked) else silence
                session.emit(Note(f"The planner gave no recipe. {why}", warning=True))
                found = None
            finally:
                session.worktrees.follow(session.rules)
                self.prover.use(self.inference)
                if mine and item == _RECIPE:
                    self._close()
        return await self._keep(found) if found else None

    @property
    def _inferred_tests(self) -> list[Gate]:
        return [gate for gate in self.inference.gates if gate.kind is GateKind.TESTS]

    async def _search(self, trouble: str) -> Recipe | None:
        session, refusals = self.session, list[tuple[Recipe, str]]()
        session.store.save_thread(current_item.get(), _RECIPE, Thread())
        for attempt in range(1, MAX_TRIES + 1):
            facts = {"inference": self.inference, "trouble": trouble, "refusals": refusals}
            render = session.rules.bundle.render
            async with session.worktrees.lease(self.base, Purpose.READER) as worktree:
                task = agents.Task(
                    Role.PLANNER,
                    Recipe,
                    worktree.sandbox(Purpose.READER),
                    thread=_RECIPE,
                    turn=str(attempt),
                    opening=render("agents/recipe-start.md", **facts),
                    follow_up=render("agents/recipe-next.md", **facts),
                    instructions=_RECIPE,
                    faults=Recipe.faults,
                )
                recipe = await agents.call(session, task)
            if not recipe.gates:
                why = one_line(recipe.obstacle or "", 600)
                session.emit(Note(f"The planner sees no recipe that can work. {why}", warning=True))
                return None
            if not (refusal := await self._refusal(recipe)):
                return recipe
            refusals.append((recipe, refusal))
            first_line = refusal.partition("\n")[0]
            session.emit(Note(f"Recipe {attempt} of {MAX_TRIES} is refused. {first_line}"))
        return None

    def _settings_with(self, recipe: Recipe) -> Settings:
        return config.with_recipe(self.session.settings, Settings.model_validate(recipe.settings()))

    async def _inference_of(self, recipe: Recipe) -> Inference:
        session, settings = self.session, self._settings_with(recipe)
        async with session.worktrees.lease(self.base, Purpose.READER) as worktree:
            return infer(worktree.path, replace(session.rules, settings=settings))

    async def _refusal(self, recipe: Recipe) -> str:
        """Why the recipe does not count. Nothing, if it does."""
        inference = await self._inference_of(recipe)
        self.session.worktrees.follow(
            replace(self.session.rules, settings=self._settings_with(recipe))
        )
        prover, names = self.prover, {gate.name for gate in recipe.gates}
        own = tuple(gate for gate in inference.gates if gate.name in names)
        if not any(gate.kind is GateKind.TESTS for gate in own):
            return "It has no test gate. Name one `tests`."
        on_trial = replace(
            inference, gates=own, inferred=frozenset(names), from_ci=frozenset(), candidates={}
        )
        try:
            tried = await prover.trial(on_trial, self.base, lambda _: True, names)
        except SetupFailed as error:
            return error.cause
        if tried.blind:
            return CannotFail(tried, tried.blind[0]).cause
        results = await prover.gates.results(self.base, own, EVER)
        if red := [result for result in results if not result.passed]:
            return "\n".join(map(_account, red))
        if lost := await self._omitted([r for r in results if r.gate.kind is GateKind.TESTS]):
            return (
                f"It leaves out tests, or ship cannot see them run: {listed(lost, 20)}.\n"
                "A runner that ship does not know can write JUnit XML to $SHIP_REPORT."
            )
        return ""

    async def _omitted(self, proposed: list[GateResult]) -> list[str]:
        """Under the recipe's set-up, the inferred commands may now show what CI runs."""
        gates, inferred = self.prover.gates, list[GateResult]()
        is_ci = self.inference.follows_ci
        for gate in self._inferred_tests:
            for choice, command in enumerate(commands(self.inference, gate)):
                (result,) = await gates.results(self.base, [command], EVER)
                if result.cases:
                    is_ci &= choice == 0
                    break
            inferred.append(result)
        sides = self.prover.at(self.base)
        return await omissions.omitted(gates, sides, proposed, inferred, inferred_is_ci=is_ci)

    async def _keep(self, recipe: Recipe) -> Inference:
        session, text = self.session, json.dumps(recipe.settings(), indent=2)
        session.emit(Note(f"The planner's recipe passed its trial:\n{text}", item=""))
        if not await session.user.confirm("Use this recipe from now on?"):
            raise Unanswered(
                "The planner's recipe was not confirmed.",
                "Put the commands that you want in .ship/config.json, then run ship again.",
            )
        superseded = json.dumps({"commands": self.inference.ci_commands})
        write_text(config.superseded_file(session.project.state), superseded)
        write_text(file := config.recipe_file(session.project.state), text + "\n")
        session.emit(Note(f"Kept in {file}. To share it, copy it to .ship/config.json.", item=""))
        session.amend(**dict(self._settings_with(recipe)))
        session.worktrees.follow(session.rules)
        return await self._inference_of(recipe)

    def _close(self) -> None:
        """Its spending belongs to no item that a summary would show."""
        store = self.session.store
        spending = store.spending(item=_RECIPE)
        usd, tokens = sum(p.usd or 0 for p in spending), sum(p.tokens for p in spending)
        price = f", ${usd:.2f}" if usd else ""
        self.session.emit(Note(f"The planner used {tokens:,} tokens{price}."))
        if self.session.scope is None:
            store.end_run(self.session.run_of(_RECIPE))
        store.forget(_RECIPE)


def _account(result: GateResult) -> str:
    gate, output = result.gate, trimmed(result.output, 3000)
    return f"The `{gate.name}` gate is red: {result.problem}.\n$ {gate.run}\n{output}"
