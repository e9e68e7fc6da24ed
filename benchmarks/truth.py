"""Whether the stated errors and intervals are true: python -m benchmarks.truth [FOLDER [SECONDS]]

With no folder, it simulates. A folder has a folder for each problem, with `train.parquet`, `test.parquet`, and
`case.json`, which lists the `inputs` and `outputs`. `harness.fit` is told nothing else. If it sets `between_lines`,
the test rows lie between a grid's lines, and are compared with that figure.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

import harness
from benchmarks.common import Row
from harness.evaluation.assessment import Assessment
from harness.evaluation.blending import blend
from harness.evaluation.headline import LEVEL, OutputError
from harness.evaluation.intervals import Calibration, HeldOut
from harness.evaluation.moments import mixed, rms
from harness.evaluation.placing import nearness_of_new
from harness.evaluation.ranking import geometric_mean

TABLES, FOLDS, NEW_CASES = 100, 5, 400


def judged(stated: OutputError, y: np.ndarray, predicted: np.ndarray, low: np.ndarray, high: np.ndarray) -> Row:
    """One output's figures, from its values on new cases."""
    real = rms(predicted - y).item()
    return {
        "stated": stated.rmse,
        "real": real,
        "stated/real": stated.rmse / real,
        "in range": stated.low <= real <= stated.high,
        "coverage": np.mean((low <= y) & (y <= high)),
        "score": real / y.std(),
    }


def totals(outputs: pd.DataFrame) -> dict[str, float]:
    return {
        "stated/real": geometric_mean(outputs["stated/real"]),
        "within 2x": outputs["stated/real"].between(0.5, 2).mean(),
        "under a quarter": (outputs["stated/real"] < 0.25).mean(),
        "in range": outputs["in range"].mean(),
        "coverage": outputs["coverage"].mean(),
        "covered under 75 %": (outputs["coverage"] < 0.75).mean(),
    }


def problem(folder: Path, seconds: float) -> pd.DataFrame:
    """A row for each output."""
    roles = json.loads((folder / "case.json").read_text())
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    model = harness.fit(train, inputs=roles["inputs"], outputs=roles["outputs"], seconds=seconds, quiet=True)
    x = test[roles["inputs"]]
    frames = [test, model.predict(x), *model.interval(x, LEVEL)]
    expected = model.expected
    if roles.get("between_lines") and np.isfinite(expected.between_lines).all():
        expected = expected.for_full_grid("runs")
    rows = [
        {"problem": folder.name, "output": name, **judged(stated, *(frame[name].to_numpy() for frame in frames))}
        for name, stated in expected.outputs.items()
    ]
    return pd.DataFrame(rows).assign(outside=model.outside(x).mean())


def _wave(x: np.ndarray) -> np.ndarray:
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2


def _stall(x: np.ndarray) -> np.ndarray:
    return x[:, 0] - 0.4 * np.tanh(25 * (x[:, 0] - 0.8 + 0.2 * x[:, 1]))


@dataclass(frozen=True)
class Scenario:
    cases: int
    function: Callable[[np.ndarray], np.ndarray] = _wave
    noise: float = 0  # shared by a case's rows
    rows_a_case: int = 1  # they sweep the first input
    designed: bool = False  # whether the table's runs are Sobol points; new ones are random

    def draw(
        self, cases: int, rng: np.random.Generator, designed: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        case = np.repeat(np.arange(cases), self.rows_a_case)
        x = np.column_stack([rng.random(len(case)), rng.random(cases)[case]])
        if designed:
            x = rng.permutation(qmc.Sobol(2, seed=rng).random(cases))
        return x, (self.function(x) + self.noise * rng.normal(size=cases)[case])[:, None], case


SCENARIOS = {
    "8 noisy runs": Scenario(8, noise=0.1),
    "100 noisy runs": Scenario(100, noise=0.1),
    "20 exact runs": Scenario(20),
    "100 exact runs": Scenario(100),
    "16 exact Sobol runs": Scenario(16, designed=True),
    "128 noisy Sobol runs": Scenario(128, noise=0.1, designed=True),
    "30 runs through stall": Scenario(30, _stall),
    "200 runs through stall": Scenario(200, _stall),
    "12 noisy sweeps of 12 rows": Scenario(12, _stall, 0.05, 12),
}


def _candidates(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Kernel ridge regressions of several widths and ridges: [candidates, rows of `at`, 1]."""
    among, across = (np.linalg.norm(points[:, None] - x, axis=2) for points in (x, at))

    def predict(width: float, ridge: float) -> np.ndarray:
        kernel, new = ((1 + distance / width) * np.exp(-distance / width) for distance in (among, across))
        return y.mean() + new @ np.linalg.solve(kernel + ridge * np.eye(len(x)), y - y.mean())

    return np.stack([predict(width, ridge) for width in (0.3, 1.5) for ridge in (1e-6, 1e-3, 0.03)])


def simulated(scenario: Scenario, refitted: bool, rng: np.random.Generator) -> Row:
    """One new table, taken through blending, the headline and calibration as a study's is."""
    x, y, case = scenario.draw(scenario.cases, rng, scenario.designed)
    new_x, new_y, _ = scenario.draw(int(NEW_CASES / scenario.rows_a_case**0.5), rng)
    fold = np.where(case < max(1, scenario.cases // 10), -1, case % FOLDS)
    known, test = np.flatnonzero(fold >= 0), np.flatnonzero(fold < 0)
    at = x if refitted else np.vstack([x, new_x])
    trained = [(fold >= 0) & (fold != seed) for seed in range(FOLDS)]
    each = np.stack([_candidates(x[rows], y[rows], at) for rows in trained], axis=1)
    out_of_fold = each[:, fold[known], known]
    chosen = blend(out_of_fold - y[known], case[known], most=4)
    held_out = HeldOut(known, *mixed(out_of_fold, chosen.weights), chosen.optimism)
    assessment = Assessment(y, case, test, held_out, *mixed(each[:, :, test], chosen.weights))

    held_out = assessment.held_out(refitted)
    rows = held_out.rows
    calibration = Calibration.calibrate(held_out, x[rows], y[rows], case[rows], np.zeros(1))
    members = _candidates(x, y, new_x) if refitted else each[:, :, len(x) :].mean(1)
    predicted, disagreement = mixed(members, chosen.weights)
    low, high = calibration.bounds(predicted, calibration.half_width(new_x, predicted, disagreement, LEVEL))
    conditions = x if scenario.rows_a_case == 1 else x[:: scenario.rows_a_case, 1:]
    stated = assessment.headline(["y"], "runs", refitted, nearness_of_new(conditions))
    return judged(stated.outputs["y"], new_y, predicted, low, high)


def simulate(scenario: Scenario, refitted: bool, tables: int) -> pd.DataFrame:
    return pd.DataFrame([simulated(scenario, refitted, np.random.default_rng(seed)) for seed in range(tables)])


def main(folder: str | None = None, seconds: str = "60") -> None:
    show = {"float_format": "{:.3g}".format}
    if folder is None:
        found = {
            (name, "refit" if refitted else "mean of folds"): totals(simulate(scenario, refitted, TABLES))
            for name, scenario in SCENARIOS.items()
            for refitted in (True, False)
        }
        print(pd.DataFrame(found).T.to_string(**show))
        return
    outputs = pd.concat([problem(path.parent, float(seconds)) for path in sorted(Path(folder).glob("*/case.json"))])
    by_problem = outputs.groupby("problem")[["score", "outside"]].mean()
    overall = {
        "outside": by_problem["outside"].mean(),
        "most outside": by_problem["outside"].max(),
        "score": geometric_mean(by_problem["score"]),
    }
    print(outputs.to_string(index=False, **show), by_problem.to_string(**show), sep="\n\n", end="\n\n")
    kinds = outputs.groupby(outputs["problem"].str.replace(r"_\d+$", "", regex=True))
    if kinds.ngroups < len(by_problem):  # numbered problems are draws of one kind
        print(pd.DataFrame({kind: totals(some) for kind, some in kinds}).T.to_string(**show), end="\n\n")
    print(pd.Series(totals(outputs) | overall).to_string(**show))


if __name__ == "__main__":
    main(*sys.argv[1:])
