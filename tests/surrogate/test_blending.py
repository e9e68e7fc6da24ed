import numpy as np
import pytest

from harness.evaluation.blending import blend_weights


def candidates(sizes, rows=4000, seed=0):
    """Independent errors, of the given sizes [candidates, outputs]."""
    rng, sizes = np.random.default_rng(seed), np.array(sizes, float)
    y = rng.normal(size=(rows, sizes.shape[1]))
    return y + rng.normal(size=(len(sizes), *y.shape)) * sizes[:, None], y


@pytest.mark.parametrize("seed", range(12))
def test_weights_are_shares_of_few_candidates(seed):
    rng = np.random.default_rng(seed)
    count, outputs, most, rows = rng.integers(1, [12, 4, 5, 40])
    weights = blend_weights(*candidates(10 ** rng.uniform(-2, 0, (count, outputs)), rows, seed), most)
    assert weights.shape == (count, outputs) and weights.min() >= 0 and weights.any(1).sum() <= most
    np.testing.assert_allclose(weights.sum(0), 1)


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_independent_errors_get_inverse_variance_weights_at_any_scale(scale):
    predicted, y = candidates([[scale], [2 * scale], [30 * scale], [1e3]])
    weights = blend_weights(predicted, y, 4)[:, 0]
    np.testing.assert_allclose(weights[:2], [0.8, 0.2], atol=0.03)
    assert not weights[2:].any()


def test_each_output_gets_its_own_best():
    np.testing.assert_array_equal(blend_weights(*candidates([[1e-4, 1], [1, 1e-4], [0.1, 0.1]]), 3), np.eye(3, 2))


def test_opposite_errors_cancel():
    (first, second), y = candidates([[1], [1e-2]])
    weights = blend_weights(np.stack([first, y - 3 * (first - y) + (second - y)]), y, 2)
    np.testing.assert_allclose(weights[:, 0], [0.75, 0.25], atol=0.01)


def test_copies_exact_fits_and_failures():
    (good, other), y = candidates([[1], [1]])
    assert blend_weights(np.stack([good * np.nan, good, good]), y, 3)[:, 0].tolist() == [0, 1, 0]
    assert blend_weights(np.stack([other, y, y]), y, 3)[:, 0].tolist() == [0, 1, 0]


def test_a_small_table_is_not_overfitted():
    sizes = np.r_[1, np.full(30, 4.0)]
    errors = [blend_weights(*candidates(sizes[:, None], 25, seed), 8)[:, 0] ** 2 @ sizes**2 for seed in range(10)]
    assert np.mean(errors) < 1  # that of the best candidate alone
