import numpy as np
import pytest

from harness.evaluation.weak_spots import weak_spots


def sweeps(rng, cases, points):
    """Errors that are smooth along a sweep and differ in size between cases, with the stretches of three inputs."""
    case, along = np.repeat(np.arange(cases), points), np.tile(np.linspace(0, 1, points), cases)
    size, phase = rng.lognormal(size=(2, cases, 2))[:, case]
    errors = size * np.sin(2 * np.pi * (along[:, None] + 100 * phase))
    stretches = [rng.permutation(cases)[case] % 4 for _ in range(2)]
    return errors, [*stretches, np.tile(np.arange(points) * 8 // points, cases)], case


@pytest.mark.parametrize("points", [1, 32])
def test_even_errors_seldom_have_a_weak_spot(points):
    rng = np.random.default_rng(0)
    assert sum(bool(weak_spots(*sweeps(rng, 30, points))) for _ in range(60)) <= 6


@pytest.mark.parametrize("weak_input", [0, 2])
def test_a_weak_stretch_is_found_between_cases_and_within_them(weak_input):
    errors, stretches, case = sweeps(np.random.default_rng(1), 80, 32)
    errors[stretches[weak_input] == 3, 1] *= 5
    assert [(spot.input, spot.stretch, spot.output) for spot in weak_spots(errors, stretches, case)] == [
        (weak_input, 3, 1)
    ]


def test_one_wild_case_makes_no_weak_stretch():
    errors, stretches, case = sweeps(np.random.default_rng(2), 30, 32)
    errors[case == 0] *= 1000
    assert weak_spots(errors, stretches, case) == []
