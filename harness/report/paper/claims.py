"""Our errors beside those of Hu et al., and a verdict on each of their claims."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from harness.evaluation.comparisons import ALPHA, Estimate
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.leaderboard import tally
from harness.report.paper.table import BY_X, INDIFFERENT, LARGEST_VALUES, RARE_ROWS, PaperTable
from harness.report.verdicts import Comparison

_NEGLIGIBLE, _NEARLY_ALWAYS = 1.5, 0.9
_SINGLE = "One cluster is active at a time"
# The metric where the gain should be, the one beside it, and the words for each of the two comparisons.
_GAINS = {
    RARE_ROWS: ("test_tail_mse", "test_bulk_mse", "in the tail", "tail over the rest"),
    LARGEST_VALUES: ("test_band5_mse", "test_mse", "in the top 5 %", "top over all rows"),
}
_BEATS_FCN = {rival: f"MTL beats {rival}" for rival in ("the paper's FCNs", "an FCN of equal size")}
_RULES = (
    "A claim of the form “beats” **holds** if every comparison behind it is shown to go its way, **holds in part** if "
    "some are and none goes against it, is **mixed** if some go each way, and **fails** if some go against it and none "
    "for it. Holm's correction covers all the comparisons in a column. The gain is in the rare rows if the MTL beats "
    "the FCN in the tail and by more than outside it, so there a pair of models counts once. "
    "“Hardly matters” holds if every pair's interval lies within a "
    f"factor of {_NEGLIGIBLE}, and fails if one is shown to differ and exceeds it. One cluster is active if exactly "
    f"one c exceeds 0.1, and that claim asks it of {_NEARLY_ALWAYS * 100:.0f} % of the rows."
)


@dataclass
class _Column:
    """The evidence under one condition, with one kind of gate."""

    condition: str
    gate: str
    ratios: dict[str, dict[str, Estimate]]  # by claim, then by what is compared
    verdicts: dict[str, str]

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [md.text(self.condition), self.gate]))


def _columns(paper: PaperTable, report: Report) -> list[_Column]:
    columns = []
    for condition, gate in product(report.conditions, report.settings["gate"].dropna().unique()):
        claims = _comparisons_behind(paper, report, condition, gate)
        judged = iter(report.verdicts.judge([pair for pairs in claims.values() for pair in pairs.values()]))
        ratios = {claim: {name: next(judged) for name in pairs} for claim, pairs in claims.items() if pairs}
        verdicts = {claim: verdict_on(claim, list(found.values())) for claim, found in ratios.items()}
        columns.append(_Column(condition, gate, ratios, verdicts | {_SINGLE: _one_active(report, condition, gate)}))
    return columns


def _comparisons_behind(
    paper: PaperTable, report: Report, condition: str, gate: str
) -> dict[str, dict[str, Comparison]]:
    def labels(chosen: pd.Series) -> dict[str, str]:
        return {model: str(label) for label, model in report.settings.loc[chosen, "model"].items()}

    def pairs(first: dict[str, str], second: dict[str, str], metric: str = "test_mse") -> dict[str, Comparison]:
        return {
            f"{a} / {b}": report.pair(first[a], second[b], metric, condition)
            for a, b in product(first, second)
            if a != b
        }

    family, sized = report.settings["family"], report.settings.index.isin(report.sized.index)
    mtl, fcn = labels(report.settings["gate"] == gate), labels((family == "fcn") & ~sized)
    among = pairs(mtl, mtl)
    particular = {
        BY_X: {name: pair for name, pair in among.items() if name.startswith("MTL_x / ")},
        INDIFFERENT: {f"{a} / {b}": among[f"{a} / {b}"] for a, b in combinations(mtl, 2)},
    }
    for claim, (there, elsewhere, where, beside) in _GAINS.items():
        particular[claim] = {}
        for name, pair in pairs(mtl, fcn, there).items():
            particular[claim] |= {f"{name}, {where}": pair, f"{name}, {beside}": replace(pair, beside=elsewhere)}
    return {
        "MTL beats the paper's FCNs": pairs(mtl, fcn),
        "MTL beats an FCN of equal size": pairs(mtl, labels((family == "fcn") & sized)),
        "MTL beats the cGANs": pairs(mtl, labels(family == "cgan")),
        **{claim: particular[claim] for claim in paper.claims},
    }


def verdict_on(claim: str, ratios: list[Estimate]) -> str:
    ratios = [ratio for ratio in ratios if ratio.seeds]
    if not ratios:
        return "**not shown** (no pair of fits ended well)"
    if claim == INDIFFERENT:
        gaps = [max(ratio.value, 1 / ratio.value) for ratio in ratios]
        close = all(ratio.low > 1 / _NEGLIGIBLE and ratio.high < _NEGLIGIBLE for ratio in ratios)
        apart = any(ratio.verdict != "not shown" and gap > _NEGLIGIBLE for ratio, gap in zip(ratios, gaps, strict=True))
        return f"**{_word(close, apart)}** (up to {md.factor(max(gaps))}× apart)"
    outcomes = [ratio.verdict for ratio in ratios]
    if claim in _GAINS:  # a pair of models is for it only if both of its comparisons are
        pairs = [{tail, excess} for tail, excess in zip(outcomes[::2], outcomes[1::2], strict=False)]
        outcomes = ["worse" if "worse" in pair else "better" if pair == {"better"} else "not shown" for pair in pairs]
    wins, losses = outcomes.count("better"), outcomes.count("worse")
    word = _word(wins > 0, losses > 0)
    if 0 < wins < len(outcomes):
        word = "mixed" if losses else "holds in part"
    return f"**{word}** ({wins} for, {losses} against, of {len(outcomes)})"


def _word(holds: bool, fails: bool) -> str:
    return "holds" if holds else "fails" if fails else "not shown"


def _one_active(report: Report, condition: str, gate: str) -> str:
    """This claim is about the training rows themselves, so only the seeds vary."""
    fits = report.results.query("status == 'ok' and condition == @condition and gate == @gate")
    if fits.empty:
        return "**not shown** (no fit ended well)"
    shares = fits.groupby("label")["gate_single"].agg(["mean", "sem", "count"])
    reach = stdtrit(shares["count"] - 1, 1 - ALPHA / 2) * shares["sem"]
    word = _word((shares["mean"] - reach >= _NEARLY_ALWAYS).all(), (shares["mean"] + reach < _NEARLY_ALWAYS).any())
    ends = np.unique(shares["mean"].agg(["min", "max"]).round(3))
    return f"**{word}** ({' to '.join(f'{100 * end:g}' for end in ends)} % of rows)"


def finding(paper: PaperTable, report: Report) -> Iterator[str]:
    if not (columns := _columns(paper, report)):
        return
    for condition in report.conditions:
        column = next(column for column in columns if column.condition == condition)
        spans = [
            f"{md.factors(values)} that of {rival}"
            for rival, claim in _BEATS_FCN.items()
            if (values := [ratio.value for ratio in column.ratios.get(claim, {}).values() if ratio.seeds])
        ]
        if spans:
            words = report.compared_words("test_mse")
            yield f"With {column.title} gates, the multi-task models' {words} is {md.listed(spans)}."
    yield _side_by_side("Claim", {column.title: column.verdicts for column in columns})
    yield "“For” and “against” count paired comparisons, listed below. The equal-size test is not the paper's."


def errors(paper: PaperTable, report: Report) -> Iterator[str]:
    yield "## Our errors beside the paper's"
    yield (
        "The paper is Hu et al., “Aerodynamic Data Predictions Based on Multi-task Learning”. Its errors and these are "
        "scaled. It trains for “2000 iterations”, which may mean steps or epochs. A cGAN has diverged if its losses "
        "are not finite, or if it ends with a validation error above that of predicting the mean. "
        f"{paper.remark}"
    ).strip()
    extras = [metric for metric in ("test_tail_mse", paper.rare_metric) if metric in report.results]
    header = ["Model", "Seeds", "Test MSE", "Paper", "Test MAE", "Paper"]
    for condition in report.conditions:
        rows = []
        for label, model in zip(report.settings.index, report.settings["model"], strict=True):
            printed = paper.published.get(model, (None, None))
            theirs = [md.number(value) for value in printed] if printed else ["diverges", "diverges"]
            ours = [md.with_interval(report.error(label, metric, condition)) for metric in ("test_mse", "test_mae")]
            rest = [md.number(report.typical(label, metric, condition)) for metric in extras]
            seeds = tally(report.fits(label, condition))
            rows.append([md.text(label), seeds, ours[0], theirs[0], ours[1], theirs[1], *rest])
        if condition:
            yield f"### {md.text(condition)}"
        yield md.table([*header, *(md.capital(md.text(report.metric_words(metric))) for metric in extras)], rows)


def comparisons(paper: PaperTable, report: Report) -> Iterator[str]:
    if not (columns := _columns(paper, report)):
        return
    yield from ["## The comparisons behind the verdicts", _RULES]
    for claim in dict.fromkeys(claim for column in columns for claim in column.ratios):
        judged = {
            column.title: {md.text(name): md.judged(ratio) for name, ratio in column.ratios.get(claim, {}).items()}
            for column in columns
        }
        yield _side_by_side(claim, judged)


def _side_by_side(heading: str, columns: dict[str, dict[str, str]]) -> str:
    """A column lacks a row where a model was not given its gate."""
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    return md.table(
        [heading, *columns], [[name, *(cells.get(name, "–") for cells in columns.values())] for name in names]
    )
