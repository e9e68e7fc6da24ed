"""Tables are built from known cases, which must be found again from the inputs alone."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from harness.data.cases import find_cases
from harness.data.loading import load_table
from search_spaces.data import DataSpec

ANGLES = np.arange(-4, 16.1, 0.5)


def stacked(cases):
    """A frame of the cases' columns, with each row's true case in its index."""
    return pd.concat([pd.DataFrame(case) for case in cases], keys=range(len(cases))).droplevel(1)


def each_row(**columns):
    return pd.DataFrame(columns)


def found(frame, unused=(), **keys):
    data = DataSpec(source="table", inputs=[name for name in frame if name not in unused], outputs=["f"], **keys)
    return find_cases(load_table(data, {"table": frame.assign(f=1.0)}))


def same_grouping(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def airfoil(thickness, points):
    angle = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return {"x": (1 + np.cos(angle)) / 2, "y": thickness * np.sin(angle) * (1 - np.cos(angle) / 2) / 2}


def fields_on_moving_points(rng):
    designs = rng.uniform(0.08, 0.2, (30, 2))
    return stacked([{"thick": t, "camber": c, **airfoil(t + c, rng.integers(60, 90))} for t, c in designs])


def fields_of_one_parameter(rng):
    return stacked([{"thick": t, **airfoil(t, 81)} for t in rng.uniform(0.08, 0.2, 7)])


def more_fields_than_taps(rng):
    return stacked([{"Mach": m, "alpha": a, "x": np.linspace(0, 1, 12)} for m, a in rng.random((150, 2))])


def point_clouds(rng):
    return stacked([{"Mach": m, "Re": r, "x": rng.random(80), "z": rng.random(80)} for m, r in rng.random((20, 2))])


def shapes_at_several_angles(rng):
    angles = np.repeat([0.0, 2, 4, 6], 40)
    shapes = [{k: np.tile(v, 4) for k, v in airfoil(t, 40).items()} | {"t": t, "c": c} for t, c in rng.random((15, 2))]
    return stacked([{"alpha": angles, **shape} for shape in shapes])


def polars_over_reynolds(rng):
    return stacked([{"Re": re, "alpha": ANGLES[rng.random(41) < 0.9]} for re in (5e4, 1e5, 2e5, 5e5, 1e6, 3e6)])


def tunnel_polars(rng):
    def polar(mach, reynolds):
        noise = rng.standard_normal((3, len(ANGLES)))
        return {
            "Mach": mach + 0.001 * noise[0],
            "Re": reynolds * (1 + 0.002 * noise[1]),
            "alpha": ANGLES + noise[2] / 30,
        }

    return stacked([polar(*point) for point in product([0.6, 0.7, 0.75, 0.8, 0.83, 0.85, 0.87], [5e6, 2e7])])


def polars_at_one_jittering_reynolds(rng):
    frame = tunnel_polars(rng)
    return frame[frame["Re"] < 1e7]


def designs_with_polars_at_several_speeds(rng):
    speeds, angles = np.repeat([1e5, 2e5, 4e5, 8e5], 21), np.tile(ANGLES[::2], 4)
    return stacked([{"a": a, "b": b, "c": c, "Re": speeds, "alpha": angles} for a, b, c in rng.random((25, 3))])


def designs_at_two_points(rng):
    return stacked([{"a": a, "b": b, "c": c, "Mach": [0.7, 0.8]} for a, b, c in rng.random((40, 3))])


def catalogue_at_scattered_conditions(rng):
    sizes = [(d, p) for d in range(8, 15) for p in range(3, 11) if abs(p - 0.6 * d) < 1.2]
    return stacked([{"D": d, "P": p, "J": rng.random(9), "N": rng.uniform(3e3, 7e3, 9)} for d, p in sizes])


def near_repeats(rng):
    points = rng.random((30, 3))
    return stacked([dict(zip("abc", (p + 3e-4 * rng.standard_normal((3, 3))).T, strict=True)) for p in points])


def a_few_reruns(rng):
    frame = plain_scatter(rng)
    return pd.concat([frame, frame[:3] + 1e-7, frame[5:7]])


def plain_scatter(rng):
    return each_row(x=rng.random(200), y=rng.random(200))


def one_input(rng):
    return each_row(alpha=rng.random(60))


def scatter_with_discrete_inputs(rng):
    discrete = {"blades": rng.integers(2, 8, 400), "flap": rng.choice([0, 10, 20], 400)}
    return each_row(a=rng.random(400), b=rng.random(400), **discrete)


def scatter_with_rare_discrete_values(rng):
    return each_row(a=rng.random(400), b=rng.random(400), c=rng.geometric(0.4, 400), d=rng.geometric(0.4, 400))


def full_grid(_):
    return pd.DataFrame(product(range(6), np.linspace(0.2, 0.8, 7), range(8)), columns=["h", "Mach", "alpha"])


def sample_of_a_grid(rng):
    return full_grid(rng).sample(frac=rng.uniform(0.1, 0.9), random_state=rng).sort_index()


def coarse_grid_within_an_envelope(_):
    angles = {0.2: [-2, 6, 16], 0.6: [-2, 6, 16], 0.85: [-2, 6], 0.9: [-2, 13]}
    rows = [(height, mach, alpha) for height in range(5) for mach in angles for alpha in angles[mach]]
    return pd.DataFrame(rows, columns=["h", "Mach", "alpha"])


def screening_design(rng):
    return pd.DataFrame(rng.integers(3, size=(120, 14)), columns=list("abcdeghklopquw")).drop_duplicates()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "make",
    [
        fields_on_moving_points,
        fields_of_one_parameter,
        more_fields_than_taps,
        point_clouds,
        shapes_at_several_angles,
        polars_over_reynolds,
        tunnel_polars,
        polars_at_one_jittering_reynolds,
        designs_with_polars_at_several_speeds,
        designs_at_two_points,
        catalogue_at_scattered_conditions,
        near_repeats,
        a_few_reruns,
        plain_scatter,
        one_input,
        scatter_with_discrete_inputs,
        scatter_with_rare_discrete_values,
        full_grid,
        sample_of_a_grid,
        coarse_grid_within_an_envelope,
        screening_design,
    ],
)
def test_cases_are_found_in_any_order_and_under_any_names(make, seed):
    frame = make(np.random.default_rng(seed))
    shuffled = frame.sample(frac=1, random_state=seed)
    for variant in (frame, shuffled, frame.set_axis([f"input {i}" for i in range(frame.shape[1])], axis=1)):
        cases = found(variant)
        assert same_grouping(cases.numbers, variant.index), cases.description


def test_polars_too_close_to_tell_apart_by_value_are_found_in_order():
    rng = np.random.default_rng(0)
    frame = stacked([{"Mach": mach + rng.normal(0, 0.002, 41), "alpha": ANGLES} for mach in rng.uniform(0.3, 0.9, 60)])
    assert same_grouping(found(frame).numbers, frame.index)


def test_a_name_column_names_the_cases_but_a_tap_or_a_day_does_not():
    frame = more_fields_than_taps(np.random.default_rng(0))
    labels = {"probe": [f"p{x:.2f}" for x in frame["x"]], "day": [f"day {case % 11}" for case in frame.index]}
    frame = frame.assign(**labels, WingName=[f"w{case}" for case in frame.index])
    cases = found(frame, unused=[*labels, "WingName"])
    assert same_grouping(cases.numbers, frame.index)
    assert (cases.description, cases.swept) == ("new wings: whole values of WingName", ("x",))


def test_files_are_cases_and_a_rerun_joins_its_original():
    frame = stacked([{"Mach": mach, "alpha": range(6)} for mach in [*np.linspace(0.2, 0.8, 7), 0.2]])
    cases = found(frame.assign(file=[f"{run}.csv" for run in frame.index]), unused=["file"])
    assert same_grouping(cases.numbers, frame.index % 7)


def test_a_text_inputs_values_are_never_held_out_whole():
    frame = stacked([{"foil": foil, "Re": re, "alpha": ANGLES} for foil in "abcdefghijkl" for re in (1e5, 3e5, 1e6)])
    assert same_grouping(found(frame.assign(name=frame["foil"]), unused=["name"]).numbers, frame.index)


def test_too_few_cases_fall_back_to_rows_and_say_so():
    cases = found(stacked([{"Re": re, "alpha": ANGLES} for re in (1e5, 2e5, 4e5)]))
    assert (len(cases), cases.noun) == (123, "rows")
    assert "only 3 polars" in cases.notes[0]


def test_a_grid_names_its_lines():
    assert found(full_grid(None)).grid == ("h", "Mach", "alpha")
    assert found(plain_scatter(np.random.default_rng(0))).grid == ()
    assert found(polars_over_reynolds(np.random.default_rng(0))).grid == ()
