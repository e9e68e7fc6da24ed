import numpy as np
import pytest

from harness.evaluation.blending import blend, first_alone


def independent(sizes, rows=4000, seed=0):
    """Errors of the given sizes [candidates, outputs]."""
    sizes = np.array(sizes, float)
    return np.random.default_rng(seed).normal(size=(len(sizes), rows, sizes.shape[1])) * sizes[:, None]


def by_rows(errors, most, simple=None):
    return blend(errors, np.arange(errors.shape[1]), most, simple)


@pytest.mark.parametrize("seed", range(12))
def test_weights_are_shares_of_few_candidates(seed):
    rng = np.random.default_rng(seed)
    count, outputs, most, rows = rng.integers(1, [12, 4, 5, 40])
    found = by_rows(independent(10 ** rng.uniform(-1, 0, (count, outputs)), rows, seed), most)
    assert found.weights.shape == (count, outputs) and found.weights.min() >= 0 and found.weights.any(1).sum() <= most
    np.testing.assert_allclose(found.weights.sum(0), 1)
    assert (found.optimism >= 1).all()


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_independent_errors_get_inverse_variance_weights_at_any_scale(scale):
    weights = by_rows(independent([[scale], [2 * scale], [30 * scale], [1e3]]), 4).weights[:, 0]
    np.testing.assert_allclose(weights[:2], [0.8, 0.2], atol=0.03)
    assert not weights[2:].any()


def test_each_output_keeps_its_own_best_when_room_is_short():
    sizes = [[1e-4, 1], [1, 1e-2], [1.2e-4, 1], [1.3e-4, 1], [0.1, 0.1]]
    np.testing.assert_array_equal(by_rows(independent(sizes), 2).weights, np.eye(5, 2))


def test_opposite_errors_cancel():
    first, noise = independent([[1], [1e-2]])
    np.testing.assert_allclose(
        by_rows(np.stack([first, noise - 2 * first]), 2).weights[:, 0], [2 / 3, 1 / 3], atol=0.01
    )


def test_exact_fits_and_failures():
    good, other = independent([[1], [1]])
    assert by_rows(np.stack([good * np.nan, good, good * 1e200]), 3).weights[:, 0].tolist() == [0, 1, 0]
    assert by_rows(np.stack([other, 0 * good, 0 * good]), 3).weights[:, 0].tolist() == [0, 1, 0]


def test_a_small_table_is_not_overfitted():
    sizes = np.r_[1, np.full(30, 2.5)]
    weights = [by_rows(independent(sizes[:, None], 25, seed), 8).weights[:, 0] for seed in range(10)]
    assert np.mean(np.square(weights) @ sizes**2) < 1  # the squared error of the best candidate alone


def test_the_simple_model_stands_on_few_cases_however_many_rows_they_have():
    def weight_of_simple(cases):
        errors = [np.repeat(independent([[0.9], [1]], cases, seed), 600 // cases, 1) for seed in range(10)]
        return np.mean([blend(each, np.arange(600) * cases // 600, 2, simple=1).weights[1] for each in errors])

    assert weight_of_simple(600) < 0.5 < 0.75 < weight_of_simple(6)


@pytest.mark.parametrize("most", [1, 6])
def test_the_flattery_of_choosing_among_equals_is_corrected(most):
    plain, corrected = [], []
    for seed in range(12):
        errors, cases = independent(np.ones((16, 1)), 20, seed), np.arange(20)
        errors = errors[np.argsort((errors**2).sum((1, 2)))]
        found = blend(errors, cases, most) if most > 1 else first_alone(errors, cases, np.ones(1))
        weights = found.weights[:, 0]
        plain.append(np.sqrt(np.mean((weights @ errors[:, :, 0]) ** 2)) / np.linalg.norm(weights))
        corrected.append(plain[-1] * found.optimism[0])
    assert np.mean(plain) < 0.8 and np.mean(corrected) == pytest.approx(1, abs=0.15)
