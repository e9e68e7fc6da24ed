"""Write problems for benchmarks.truth, laid out as users' tables are: python -m benchmarks.airfoil_tables FOLDER [SEED]

Each has a few inputs over random ranges, and CL, CD and CM from NeuralFoil, with AeroSandbox's model of compressibility
(both by Peter Sharpe, MIT licence). So they have stall, transition and drag rise, and every fourth has a tunnel's
noise too. Test rows are the user's next runs.
"""

import json
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

import aerosandbox
import numpy as np
import pandas as pd

TABLES_A_LAYOUT, TEST_ROWS, TEST_CASES = 20, 300, 40
OUTPUTS = ["CL", "CD", "CM"]
CONDITIONS = {"alpha": (-6, 18), "Re": (8e4, 8e6), "Mach": (0, 0.8), "n_crit": (4, 12)}
SHAPES = {"thickness": (0.07, 0.18), "camber": (0, 0.06), "aft_loading": (-0.5, 1)}
RANGES = CONDITIONS | SHAPES
_SYMMETRIC, _ITS_THICKNESS = aerosandbox.KulfanAirfoil("naca0012"), 0.12

Places = np.ndarray  # [rows, inputs], from 0 to 1 along each input's range
Layout = tuple[list[str], Places, Places]  # the inputs, the table's rows and the test rows


def solved(runs: pd.DataFrame) -> pd.DataFrame:
    """With the outputs."""
    parts = []
    for (thickness, camber, aft_loading), rows in runs.groupby(list(SHAPES)):
        half = _SYMMETRIC.upper_weights * thickness / _ITS_THICKNESS
        mean_line = 2.6 * camber * (1 + aft_loading * np.linspace(-1, 1, len(half)))
        airfoil = aerosandbox.KulfanAirfoil(upper_weights=mean_line + half, lower_weights=mean_line - half)
        aero = airfoil.get_aero_from_neuralfoil(*rows[list(CONDITIONS)].to_numpy().T)
        parts.append(rows.assign(**{name: aero[name] for name in OUTPUTS}))
    return pd.concat(parts).sort_index()


def _some(names: dict[str, tuple[float, float]], count: int, rng: np.random.Generator) -> list[str]:
    return rng.permutation([name for name in names if name != "alpha"])[:count].tolist()


def _at_each(cases: Places, points: np.ndarray) -> Places:
    return np.array([[point, *case] for case, point in product(cases, points)])


def scatter(rng: np.random.Generator) -> Layout:
    inputs = ["alpha", *_some(RANGES, rng.integers(1, 6), rng)]
    rows = rng.choice([8, 12, 20, 40, 80, 160, 320])
    return inputs, rng.random((rows, len(inputs))), rng.random((TEST_ROWS, len(inputs)))


def polars(rng: np.random.Generator) -> Layout:
    """At shared angles, which new polars have too."""
    others, angles = _some(RANGES, rng.integers(1, 4), rng), np.linspace(0, 1, rng.integers(8, 20))
    known, new = (rng.random((count, len(others))) for count in (rng.choice([6, 10, 20, 30]), TEST_CASES))
    return ["alpha", *others], _at_each(known, angles), _at_each(new, angles)


def stepped_polars(rng: np.random.Generator) -> Layout:
    """At even steps of one condition. New polars lie between the steps."""
    lines = rng.integers(5, 11)
    angles = np.linspace(0, 1, rng.integers(2 * lines, 3 * lines))
    known = _at_each(np.linspace(0, 1, lines)[:, None], angles)
    return ["alpha", *_some(CONDITIONS, 1, rng)], known, _at_each(rng.random((TEST_CASES, 1)), angles)


def any_angle(rng: np.random.Generator) -> Layout:
    """Stepped polars, where the next run is between their angles too."""
    inputs, known, _ = stepped_polars(rng)
    return inputs, known, rng.random((TEST_ROWS, len(inputs)))


def grid(rng: np.random.Generator) -> Layout:
    """The next run is between its lines."""
    inputs = ["alpha", *_some(RANGES, rng.integers(1, 3), rng)]
    lines = rng.integers(5, 16 if len(inputs) == 2 else 8) + rng.integers(-1, 2, len(inputs))
    known = np.array(list(product(*(np.linspace(0, 1, count) for count in lines))))
    return inputs, known, rng.random((TEST_ROWS, len(inputs)))


def refined_grid(rng: np.random.Generator) -> Layout:
    """With scattered runs added: up to half as many again."""
    inputs, nodes, new = grid(rng)
    return inputs, np.vstack([nodes, rng.random((rng.integers(1, len(nodes) // 2), len(inputs)))]), new


def catalogue(rng: np.random.Generator) -> Layout:
    """A few of the combinations of standard shapes, each run at scattered conditions."""
    shapes = rng.permutation(list(product(np.linspace(0, 1, 8), repeat=2)))
    known, new = np.split(shapes, [rng.choice([8, 12, 20])])

    def runs(of: Places, each: int) -> Places:
        return np.hstack([rng.random((len(of) * each, 2)), of.repeat(each, axis=0)])

    inputs = ["alpha", *_some(CONDITIONS, 1, rng), *_some(SHAPES, 2, rng)]
    return inputs, runs(known, rng.integers(6, 20)), runs(new[:TEST_CASES], TEST_ROWS // TEST_CASES)


def write(layout: Callable[[np.random.Generator], Layout], folder: Path, noisy: bool, rng: np.random.Generator) -> None:
    inputs, *tables = layout(rng)
    ends = {name: (rng.uniform(0, 0.3), rng.uniform(0.6, 1)) for name in inputs}
    held = {name: rng.uniform(0, 0.6) for name in RANGES}

    def table(places: Places) -> pd.DataFrame:
        shares = held | {name: np.interp(at, (0, 1), ends[name]) for name, at in zip(inputs, places.T, strict=True)}
        return solved(pd.DataFrame({name: _value(name, share) for name, share in shares.items()}))[inputs + OUTPUTS]

    train, test = map(table, tables)
    noise = noisy * 10 ** rng.uniform(-2.5, -1.5) * train[OUTPUTS].std().to_numpy()
    folder.mkdir(parents=True)
    for part, frame in {"train": train, "test": test}.items():
        polar, errors = frame.groupby(inputs[1:]).ngroup(), rng.normal(size=(2, len(frame), len(OUTPUTS)))
        frame[OUTPUTS] += noise * (errors[0] + errors[1, polar])  # of each row, and of a whole polar
        frame.to_parquet(folder / f"{part}.parquet")
    roles = {"inputs": inputs, "outputs": OUTPUTS, "between_lines": layout in (any_angle, grid, refined_grid)}
    (folder / "case.json").write_text(json.dumps(roles))


def _value(name: str, share: np.ndarray | float) -> np.ndarray | float:
    low, high = RANGES[name]
    return low * (high / low) ** share if name == "Re" else low + (high - low) * share


def main(folder: str, seed: str = "0") -> None:
    for kind, layout in enumerate((scatter, polars, stepped_polars, grid, catalogue, any_angle, refined_grid)):
        for number in range(TABLES_A_LAYOUT):
            rng = np.random.default_rng([int(seed), kind, number])
            write(layout, Path(folder) / f"{layout.__name__}_{number:02}", number % 4 == 3, rng)


if __name__ == "__main__":
    main(*sys.argv[1:])
