import numpy as np
import pytest

from tests.samples import make_task
from trainables.model import fit_alone
from trainables.side_by_side import SideBySide, seconds_a_step

TASKS = [
    make_task("fcn", 0, widths="1*8", steps=90),
    make_task("clusternet", 1, k=2, widths="2*4", steps=40),
    make_task("fcn", 2, widths="1*8", steps=90),
]


def test_unlike_shapes_train_side_by_side_as_each_would_alone_and_resume():
    first = SideBySide(TASKS, "cpu", stop=25)
    first.train(1)
    steps, checkpoints = zip(*map(first.checkpoint, range(3)), strict=True)
    assert (len(first.packs), steps) == (2, (25, 25, 25))
    second = SideBySide(TASKS, "cpu", start=25, checkpoints=checkpoints)
    second.train(0.5)
    assert second.progress == pytest.approx(0.5, abs=0.02)
    second.train(1.3)
    for index, task in enumerate(TASKS):
        np.testing.assert_array_equal(second.outcome(index).arrays["weights"], fit_alone(task).arrays["weights"])


def test_a_pack_too_short_to_time_counts_as_slow():
    assert 0 < seconds_a_step(TASKS[:1], "cpu") < np.inf == seconds_a_step([make_task("fcn", steps=5)], "cpu")
