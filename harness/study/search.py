"""One model's search. Optuna proposes its configurations, hears how they did, and prunes."""

import json
import logging
import math
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import optuna
from optuna.trial import TrialState

from harness.study.plan import Configuration, Fit, Plan
from harness.study.store import Store
from search_spaces.space import Choice, Range, Space
from trainables.errors import UserError
from trainables.hashing import digest

_REJECTIONS = 6
_MISSES = 30  # proposals in a row that are repeats or cannot be trained, after which the space counts as exhausted


@dataclass(eq=False)
class Candidate:
    """One Optuna trial: a choice of settings, with its fits under every condition and seed."""

    search: "Search"
    number: int
    trial: optuna.Trial
    choice: Choice
    configurations: list[Configuration]
    fits: list[Fit]
    steps: int | None  # what a timed search gave it
    remembered: bool  # proposed by an earlier run
    values: list[float] | None = None
    reported: set[int] = field(default_factory=set)  # the rungs at which the pruner has seen it

    @property
    def cost(self) -> float:
        return sum(fit.config.cost for fit in self.fits)

    @property
    def may_win(self) -> bool:
        return self.search.plan.may_win(self.configurations[0])

    @property
    def refit(self) -> Fit:
        return Fit(self.configurations[0], 0, refit=True)

    @property
    def objective(self) -> float:
        """Infinite unless all its fits have ended well."""
        return self.values[0] if self.values else math.inf


def search_key(plan: Plan, space: Space) -> str:
    """More trials, seconds or seeds extend a search, and leave its key as it is."""
    conditions = [(plan.condition_keys[name], data.condition.train) for name, data in plan.datasets.items()]
    how = plan.spec.search.model_dump(exclude={"trials", "seconds"}) | {"timed": bool(plan.spec.search.seconds)}
    return digest(conditions, space.name, space.family, space.options, how)


def _new_optuna_study(objectives: int) -> optuna.Study:
    """Without the line that Optuna logs for it, and without a change to the caller's logging."""
    logger, silence = logging.getLogger("optuna.storages._in_memory"), logging.Filter("no such logger")
    logger.addFilter(silence)
    try:
        pruner = optuna.pruners.MedianPruner(n_startup_trials=4)
        return optuna.create_study(directions=["minimize"] * objectives, pruner=pruner)
    finally:
        logger.removeFilter(silence)


class Search:
    """Optuna's study lives in memory. The store keeps the proposals, and a later run replays them."""

    def __init__(self, plan: Plan, space: Space, store: Store, learned: Sequence[Choice] = ()) -> None:
        """`learned` has the choices that did best before the table grew."""
        self.plan, self.space, self.store, self.spec = plan, space, store, plan.spec.search
        self.key = search_key(plan, space)
        self.study = _new_optuna_study(2 if self.spec.pareto else 1)
        self.on_grid = space.name in plan.grids
        self.remembered = deque(store.proposals(self.key))
        self.listed = deque(plan.grids[space.name] if self.on_grid else [space.first[0], *learned, *space.first[1:]])
        self._ended_before = store.note(f"ended {self.key}", 0)
        self.candidates: dict[str, Candidate] = {}
        self.closed, self.rejected = False, 0
        self.refusal: UserError | None = None

    @cached_property
    def first(self) -> Configuration:
        """What the model tries first."""
        return self.plan.configurations(self.space, self.space.first[0])[0]

    @property
    def exhausted(self) -> bool:
        if self.closed or len(self.candidates) >= (self.spec.trials or math.inf):
            return True
        return self.on_grid and not self.listed and not self.remembered

    @property
    def best(self) -> float:
        return min((candidate.objective for candidate in self.candidates.values()), default=math.inf)

    def mark_ended(self) -> None:
        if len(self.candidates) > self._ended_before:
            self.store.set_note(f"ended {self.key}", len(self.candidates))

    def has_ended_before(self, candidate: Candidate) -> bool:
        """Whether it belongs to a run that got to the end of its search."""
        return candidate.number < self._ended_before

    def propose(self) -> Candidate | None:
        """The next new configuration that can be trained. It counts once it is `accept`ed."""
        misses = 0
        while not self.exhausted and misses < _MISSES:
            remembered = self.remembered.popleft() if self.remembered else None
            given = remembered["choice"] if remembered else self.listed.popleft() if self.listed else None
            trial, choice = self._ask(given, misses)
            misses += given is None
            try:
                candidate = self._candidate(trial, choice, remembered)
            except UserError as error:
                self.refusal = error
                self.study.tell(trial, state=TrialState.FAIL)
                continue
            if candidate.configurations[0].label not in self.candidates:
                return candidate
            self.study.tell(trial, state=TrialState.FAIL)
        self.closed = True
        return None

    def accept(self, candidate: Candidate) -> None:
        self.candidates[candidate.configurations[0].label] = candidate
        if not candidate.remembered and (not self.on_grid or self.spec.seconds):
            self.store.add_proposal(self.key, {"choice": candidate.choice, "steps": candidate.steps})

    def reject(self, candidate: Candidate) -> None:
        """It would not finish in time. After a few such, the search is over."""
        self.rejected += 1
        self.closed |= self.rejected >= _REJECTIONS
        self.study.tell(candidate.trial, state=TrialState.FAIL)

    def _ask(self, given: Choice | None, misses: int) -> tuple[optuna.Trial, Choice]:
        if given is not None:
            self.study.enqueue_trial({key: self._encoded(key, value) for key, value in given.items()})
        else:
            # The seed follows the count so far: a fixed one would propose the same points again after a restart.
            seed = int(digest(self.spec.seed, self.space.name, len(self.candidates), self.rejected, misses)[:8], 16)
            # In a small space TPE keeps proposing its favourite, so after a few repeats chance takes over.
            self.study.sampler = optuna.samplers.RandomSampler(seed)
            if self.spec.sampler == "tpe" and misses < 3:
                self.study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=6, constant_liar=True)
        trial = self.study.ask()
        choice: Choice = {}
        for key, option in self.space.options.items():
            if not self.space.schema.applies(key, choice):
                continue
            if not isinstance(option, Range):
                choice[key] = json.loads(trial.suggest_categorical(key, [json.dumps(value) for value in option]))
            elif option.whole:
                choice[key] = trial.suggest_int(key, int(option.low), int(option.high), log=option.log)
            else:
                choice[key] = option.rounded(trial.suggest_float(key, option.low, option.high, log=option.log))
        if given is None:  # Optuna must know the rounded values, as it will when a later run replays them
            self.study.tell(trial, state=TrialState.FAIL)
            return self._ask(choice, misses)
        return trial, choice

    def _encoded(self, key: str, value: Any) -> Any:
        return value if isinstance(self.space.options[key], Range) else json.dumps(value)

    def _candidate(self, trial: optuna.Trial, choice: Choice, remembered: dict[str, Any] | None) -> Candidate:
        steps = remembered["steps"] if remembered else self.plan.timed_steps(self.space.settings(choice))
        configurations = [
            replace(one, trial=len(self.candidates)) for one in self.plan.configurations(self.space, choice, steps)
        ]
        if not self.on_grid:
            self.plan.check(configurations)
        fits = [fit for config in configurations for fit in self.plan.fits(config)]
        return Candidate(self, len(self.candidates), trial, choice, configurations, fits, steps, remembered is not None)

    def should_prune(self, candidate: Candidate, rung: int, value: float) -> bool:
        candidate.trial.report(value, rung)
        candidate.reported.add(rung)
        return math.isinf(value) or candidate.trial.should_prune()

    def tell(self, candidate: Candidate, value: float | None, parameters: float) -> None:
        """`value` is None for a pruned candidate, and infinite if a fit diverged or failed."""
        if value is None:
            self.study.tell(candidate.trial, state=TrialState.PRUNED)
            return
        candidate.values = [value, parameters] if self.spec.pareto else [value]
        self.study.tell(candidate.trial, candidate.values)

    def importances(self) -> dict[str, float]:
        """PED-ANOVA, which copes with settings that apply only sometimes. Empty if the trials are too few to say."""
        trials = [
            trial for trial in self.study.get_trials(False) if trial.values and trial.state == TrialState.COMPLETE
        ]
        keys = [key for key in self.space.searched if any(key in trial.params for trial in trials)]
        if self.on_grid or len(trials) < 8 or len(keys) < 2:
            return {}
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
        with warnings.catch_warnings(action="ignore"):  # of settings that no good trial has
            found = optuna.importance.get_param_importances(
                self.study, evaluator=evaluator, params=keys, target=lambda trial: trial.values[0]
            )
        return {key: float(value) for key, value in found.items()}
