import numpy as np

from harness.evaluation.sensitivity import total_indices


def nowhere(x):
    return np.zeros(len(x), bool)


def test_the_ishigami_function_gets_its_known_indices():
    def ishigami(x):
        return (np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2)[:, None]

    x = np.random.default_rng(0).uniform(-np.pi, np.pi, (4000, 4))
    found = total_indices(ishigami, nowhere, x, [[0], [1], [2], [3]], 2048)
    np.testing.assert_allclose(found[:, 0], [0.558, 0.442, 0.244, 0], atol=0.04)


def test_what_a_model_does_off_the_data_does_not_count():
    def outside(x):
        return x.sum(1) > 1

    def predict(x):
        return np.where(outside(x), 1000 * x[:, 1], x[:, 0])[:, None]

    x = np.random.default_rng(0).random((2000, 2))
    assert total_indices(predict, outside, x[~outside(x)], [[0], [1]], 1024)[1, 0] == 0


def test_inputs_that_only_vary_together_get_no_share_alone():
    def outside(x):
        return abs(x[:, 0] - x[:, 1]) > 0.01

    x = np.random.default_rng(0).random((500, 1))[:, [0, 0]]
    found = total_indices(lambda x: x[:, :1], outside, x, [[0], [1], [0, 1]], 1024)
    np.testing.assert_allclose(found[:, 0], [np.nan, np.nan, 1], atol=0.1)
