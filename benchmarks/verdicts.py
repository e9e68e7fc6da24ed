"""How often a verdict is given where the truth is known: python -m benchmarks.verdicts [TABLES]

Each simulated table has y = x1 + x2 + ... + noise, and model n is a straight line in x_n alone. All are equally good,
unless the first input is given more weight, so that the second model has twice the first's MSE.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from harness.evaluation.comparisons import Estimate, Losses, holm, ratio
from harness.report.markdown import percent, table

NOISE = 0.3


@dataclass(frozen=True)
class Scenario:
    cases: int = 300
    rows_a_case: int = 1  # a case's rows have nearly the same inputs
    heavy_tails: bool = False  # the inputs, and so the errors, are Student's t with 3 degrees of freedom
    useless_inputs: int = 0  # each model also fits this many, and all see every x: only the training sample parts them
    seed_noise: float = 0  # each fit's errors are scaled by a factor whose log has this deviation
    seeds: int = 5
    folds: int = 5
    out_of_fold: bool = True  # or the test cases alone
    models: int = 2
    rival: int = 1  # with more than two models: the place, by validation error, of the one that the best is set against
    gap: float = 1  # the second model's true MSE over the first's


SCENARIOS = {
    "300 rows": Scenario(),
    "30 rows, 3 of them test rows": Scenario(cases=30),
    "5,000 rows, test rows alone": Scenario(cases=5000, seeds=3, folds=9, out_of_fold=False),
    "20 test rows alone": Scenario(cases=200, out_of_fold=False),
    "40 cases of 20 rows": Scenario(cases=40, rows_a_case=20),
    "heavy-tailed errors": Scenario(heavy_tails=True),
    "heavy tails, 30 rows": Scenario(cases=30, heavy_tails=True),
    "parted by the training sample": Scenario(cases=100, useless_inputs=10),
    "noisy seeds": Scenario(seed_noise=0.1),
    "2 noisy seeds": Scenario(cases=2000, seed_noise=0.1, seeds=2, folds=9),
    "best and runner-up of 8": Scenario(models=8),
    "best and worst of 8": Scenario(models=8, rival=7),
}


def simulated_losses(scenario: Scenario, rng: np.random.Generator) -> list[Losses]:
    """Each model's losses on one new table, a tenth of whose cases are for testing."""
    count, models = scenario.cases, scenario.models
    case = np.repeat(np.arange(count), scenario.rows_a_case)
    x = rng.standard_t(3, (count, models)) / 3**0.5 if scenario.heavy_tails else rng.normal(size=(count, models))
    x = (x[case] + 0.1 * rng.normal(size=(len(case), models))) / 1.01**0.5
    first_weight = (1 + (scenario.gap - 1) * (models - 1 + NOISE**2)) ** 0.5
    y = x.sum(1) + (first_weight - 1) * x[:, 0] + NOISE * rng.normal(size=len(case))
    tested = count // 10
    fold = np.where(np.arange(count) < tested, -1, np.arange(count) % scenario.folds)
    found = []
    for model in range(models):
        useless = rng.normal(size=(len(y), scenario.useless_inputs))
        design = np.column_stack([np.ones(len(y)), x if scenario.useless_inputs else x[:, model], useless])
        losses = np.empty((scenario.seeds, count))
        for seed in range(scenario.seeds):
            trained = ((fold >= 0) & (fold != seed))[case]
            errors = design @ np.linalg.lstsq(design[trained], y[trained])[0] - y
            errors *= np.exp(scenario.seed_noise * rng.normal())
            losses[seed] = np.bincount(case, np.where(trained, np.nan, errors**2))
        others = losses[:, tested:] if scenario.out_of_fold else losses[:, :0]
        found.append(Losses(losses[:, :tested].sum(1), losses[:, :tested], others))
    return found


def comparison(scenario: Scenario, rng: np.random.Generator) -> Estimate:
    losses = simulated_losses(scenario, rng)
    if scenario.models == 2:
        return ratio(losses[0], losses[1], scenario.folds)
    best, *others = sorted(losses, key=lambda model: np.nansum(model.out_of_fold))
    return holm([ratio(best, other, scenario.folds) for other in others], picked=True)[scenario.rival - 1]


def share_of(verdicts: set[str], scenario: Scenario, tables: int) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([comparison(scenario, rng).verdict in verdicts for _ in range(tables)]))


def main(tables: int) -> None:
    rows = []
    for name, scenario in SCENARIOS.items():
        has_gap = scenario.models == 2 and not scenario.useless_inputs
        found = share_of({"better"}, replace(scenario, gap=2), tables) if has_gap else None
        rows.append([name, percent(share_of({"better", "worse"}, scenario, tables)), percent(found)])
    print(table([f"{tables:,} tables each", "Equal models get a verdict", "A 2× gap is found"], rows))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
