"""Which tables leave the next run no place on their lines, and which sweeps share their points."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from harness.data.splits import make_split
from harness.data.table import Table
from harness.surrogate.domain import Domain
from search_spaces.study import SplitSpec

NODES = pd.DataFrame(product(np.linspace(0.2, 0.8, 7), np.arange(8.0)), columns=["Mach", "alpha"])


def split_of(frame, **keys):
    return make_split(Table(frame.assign(CL=1.0).reset_index(drop=True), list(frame), ["CL"]), SplitSpec(**keys))


def polars(conditions, name="alpha"):
    return conditions.merge(pd.DataFrame({name: np.arange(20.0)}), how="cross")


@pytest.mark.parametrize(
    "frame",
    [
        NODES,
        NODES.drop(20),
        NODES.query("alpha < 10 - 6 * Mach"),
        NODES.merge(pd.DataFrame({"gear": [0, 1]}), how="cross"),
        polars(NODES.rename(columns={"alpha": "flap"})),
    ],
    ids=["whole", "one run failed", "ragged edge", "with a switch", "of polars"],
)
def test_a_grid_without_gaps_is_full(frame):
    assert split_of(frame).full_grid and split_of(frame.sample(frac=1, random_state=0)).full_grid


@pytest.mark.parametrize("shape", [(5, 5), (12, 12), (5, 5, 6)])
@pytest.mark.parametrize("share", [0.04, 0.15, 0.35])
def test_a_grid_stays_one_when_runs_are_added_between_its_lines(shape, share):
    nodes = np.array(list(product(*(np.linspace(0, 1, count) for count in shape))))
    rows = np.vstack([nodes, np.random.default_rng(0).random((int(share * len(nodes)), len(shape)))])
    frame = pd.DataFrame(rows, columns=["Mach", "alpha", "h"][: len(shape)])
    split = split_of(frame)
    assert split.full_grid and split.grid == tuple(frame) and len(split.identities) == len(rows)
    assert tuple(map(len, Domain.learn(rows).lines)) == shape


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_of_a_grid_has_room_on_its_lines(seed):
    split = split_of(NODES.sample(frac=0.8, random_state=seed))
    assert split.holds_out_nodes and not split.full_grid


def test_a_scattered_input_leaves_room_on_the_lines_and_a_random_split_asks_about_them():
    assert not split_of(NODES.assign(h=np.random.default_rng(0).random(len(NODES)))).full_grid
    assert not split_of(NODES, kind="random").full_grid


@pytest.mark.parametrize("seed", range(5))
def test_short_polars_at_a_sample_of_conditions_are_no_grid(seed):
    conditions = pd.DataFrame({"thickness": np.random.default_rng(seed).uniform(0.08, 0.16, 10)})
    split = split_of(polars(conditions).query("alpha < 11"))
    assert split.noun == "polars" and len(split.identities) == 10


def test_polars_share_their_angles_but_a_field_and_scattered_angles_have_no_lines():
    conditions = pd.DataFrame({"Re": np.linspace(1e5, 1e6, 8)})
    for split in (split_of(polars(conditions)), split_of(polars(conditions), column="Re")):
        assert split.grid == ("alpha",) and not split.holds_out_nodes and not split.full_grid
    assert split_of(polars(conditions, "x")).grid == ()
    many = polars(pd.DataFrame({"Re": np.arange(1.0, 41)}))
    for digits in (2, 9):
        assert split_of(many.assign(alpha=np.random.default_rng(0).random(800).round(digits)), column="Re").grid == ()
