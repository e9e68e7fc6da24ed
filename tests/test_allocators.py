import numpy as np
import pytest
from sklearn.cluster import KMeans

from tests.samples import smooth_rows
from trainables.allocators import allocate, check_allocation
from trainables.errors import UserError
from trainables.families import family
from trainables.task import Rows


def labels_of(values, **settings):
    x = np.array(values, float)[:, None]
    rows = Rows(x, -x, x > 1e9, ["a"], ["b"])
    settings = family("clusternet")(**{"allocator": "partition", "partition_dim": "a"} | settings)
    check_allocation(settings, rows)
    return allocate(settings, rows, rows.x, rows.y, 0).tolist()


def test_partitions():
    values = [0, 1, 2, 3, 4, 10]
    assert labels_of(values, k=2) == [0, 0, 0, 0, 0, 1]
    assert labels_of(values, k=3, intervals="quantile") == [0, 0, 1, 1, 2, 2]
    assert labels_of(values, edges=[1, 3.5]) == [0, 1, 1, 1, 2, 2]
    assert labels_of(values, k=2, partition_dim="b") == [1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("seed", range(30))
def test_quantiles_leave_no_subtask_empty_however_values_repeat(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([1, -1]) * rng.geometric(0.6, 60)
    k = int(rng.integers(1, len(set(values)) + 1))
    assert set(labels_of(values, k=k, intervals="quantile")) == set(range(k))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 3}, "Subtask 2 of 3 is empty.*intervals=quantile"),
        ({"edges": [20]}, "Subtask 2 of 2 is empty.*Move the edges"),
        ({"k": 4}, "k=4 is more than the 3 distinct values of 'a'"),
        ({"k": 4, "allocator": "kmeans"}, "k=4 is more than the 3 distinct rows"),
        ({"partition_dim": "A"}, "Did you mean 'a'"),
    ],
)
def test_impossible_allocations_name_their_fix(settings, message):
    with pytest.raises(UserError, match=message):
        labels_of([0, 0, 1, 10], **settings)


@pytest.mark.parametrize("sees", ["inputs", "rows"])
def test_kmeans_ends_where_scikit_learns_would_stay(sees):
    rows = smooth_rows()
    points = rows.x if sees == "inputs" else np.hstack([rows.x, rows.y])
    labels = allocate(family("clusternet")(k=5, kmeans_on=sees), rows, rows.x, rows.y, 3)
    means = np.array([points[labels == label].mean(0) for label in range(5)])
    np.testing.assert_array_equal(labels, KMeans(5, init=means, n_init=1).fit_predict(points))
    assert np.square(points - means[labels]).sum() < 1.15 * KMeans(5, n_init=3, random_state=0).fit(points).inertia_


def test_kmeans_finds_the_rare_values_that_a_sample_misses(monkeypatch):
    monkeypatch.setattr("trainables.allocators._KMEANS_ROWS", 5)
    assert set(labels_of([0] * 2000 + [1, 2], k=3)) == {0, 1, 2}
