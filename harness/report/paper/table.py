"""What the paper says and shows about one of its tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from harness.report.context import Report

Predictions = dict[str, np.ndarray]  # for every row of the table, by label

BY_X, INDIFFERENT = "Partition by x is best", "The allocation hardly matters"
RARE_ROWS, LARGEST_VALUES = "The gain is in the rare rows", "The gain is in each output's largest 5 %"


@dataclass(frozen=True, kw_only=True)
class PaperTable:
    published: dict[str, tuple[float, float] | None]  # MSE and MAE by model, as printed; None where it diverged
    claims: tuple[str, ...]  # beside those that the paper makes of both tables
    remark: str = ""
    rare_metric: str
    main_output: str
    parity_figures: dict[str, int]  # the paper's number for the figure of each output against its truth
    allocation_figure: int
    loss_figure: str
    draw_data: Callable[[Report], str]
    draw_fields: Callable[[Report, Predictions], Iterator[str]]
