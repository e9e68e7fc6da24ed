"""Our errors beside those of Hu et al., and a verdict on each of their claims."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import pandas as pd

from harness.evaluation.comparisons import Estimate, by_seed, estimate, holm, ratio
from harness.report import markdown as md
from harness.report.context import Report
from harness.report.leaderboard import tally

# MSE and MAE as printed in Tables 3 and 4 of "Aerodynamic Data Predictions Based on Multi-task Learning".
PUBLISHED: dict[str, dict[str, tuple[float, float] | None]] = {
    "burgers": {
        "FCN_1": (1.64e-4, 7.71e-3),
        "FCN_2": (1.85e-4, 8.82e-3),
        "cGAN_1": (2.63e-4, 1.29e-2),
        "cGAN_2": None,
        "MTL_k-means": (1.79e-4, 8.11e-3),
        "MTL_v": (1.78e-4, 8.91e-3),
        "MTL_x": (9.86e-5, 6.70e-3),
    },
    "cylinder": {
        "FCN_1": (1.31e-4, 8.44e-3),
        "FCN_2": (2.45e-4, 8.81e-3),
        "cGAN_1": (6.35e-4, 1.91e-2),
        "cGAN_2": None,
        "MTL_k-means": (8.51e-5, 6.80e-3),
        "MTL_x": (8.01e-5, 6.28e-3),
        "MTL_Ma": (7.65e-5, 6.32e-3),
    },
}
_NEGLIGIBLE, _NEARLY_ALWAYS = 1.5, 0.9
_INDIFFERENT, _SINGLE = "The allocation hardly matters", "One cluster is active at a time"
_RARE = "The gain is in the rare rows"
_GAINS = {
    _RARE: ("test_tail_mse", "test_bulk_mse", "in the tail", "tail over the rest"),
    "The gain is in each output's largest 5 %": ("test_band5_mse", "test_mse", "in the top 5 %", "top over all rows"),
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
    comparisons: dict[str, dict[str, Estimate]]  # by claim, then by what is compared
    verdicts: dict[str, str]

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [md.text(self.condition), self.gate]))


def _columns(report: Report) -> list[_Column]:
    gates = report.settings["gate"].dropna().unique() if "gate" in report.settings else []
    return [_column(report, condition, gate) for condition in report.conditions for gate in gates]


def _column(report: Report, condition: str, gate: str) -> _Column:
    def fits_of(chosen: pd.Series) -> dict[str, pd.DataFrame]:
        return {
            model: report.fits(str(label), condition) for label, model in report.settings.loc[chosen, "model"].items()
        }

    family, sized = report.settings["family"], report.settings.index.isin(report.sized.index)
    mtl, fcn = fits_of(report.settings["gate"] == gate), fits_of((family == "fcn") & ~sized)

    def against(own: dict[str, pd.DataFrame], rivals: dict[str, pd.DataFrame]) -> dict[str, Estimate]:
        return {f"{a} / {b}": ratio(own[a], rivals[b], "test_mse") for a, b in product(own, rivals) if a != b}

    claims = {
        "MTL beats the paper's FCNs": against(mtl, fcn),
        "MTL beats an FCN of equal size": against(mtl, fits_of((family == "fcn") & sized)),
        "MTL beats the cGANs": against(mtl, fits_of(family == "cgan")),
    }
    if report.spec.data.source == "burgers":
        claims["Partition by x is best"] = against({name: own for name, own in mtl.items() if name == "MTL_x"}, mtl)
    else:
        claims[_INDIFFERENT] = {f"{a} / {b}": ratio(mtl[a], mtl[b], "test_mse") for a, b in combinations(mtl, 2)}
    # On the cylinder the least dense values are middling ones, while the paper has the largest in mind.
    for claim in [_RARE] if report.spec.data.source == "burgers" else _GAINS:
        there, elsewhere, where, beside = _GAINS[claim]
        claims[claim] = {}
        for a, b in product(mtl, fcn):
            own, rest = (by_seed(mtl[a], metric) / by_seed(fcn[b], metric) for metric in (there, elsewhere))
            claims[claim] |= {f"{a} / {b}, {where}": estimate(own), f"{a} / {b}, {beside}": estimate(own / rest)}

    adjusted = iter(holm([found for own in claims.values() for found in own.values()]))
    claims = {claim: {name: next(adjusted) for name in own} for claim, own in claims.items() if own}
    verdicts = {claim: _verdict(claim, list(own.values())) for claim, own in claims.items()}
    shares = [estimate(by_seed(fits, "gate_single").clip(1e-4)) for fits in mtl.values()]
    holds, fails = all(own.low >= _NEARLY_ALWAYS for own in shares), any(own.high < _NEARLY_ALWAYS for own in shares)
    values = sorted({round(100 * by_seed(fits, "gate_single").mean(), 1) for fits in mtl.values()})
    extent = f"{values[0]:g}" + f" to {values[-1]:g}" * (len(values) > 1)
    verdicts[_SINGLE] = f"**{'holds' if holds else 'fails' if fails else 'not shown'}** ({extent} % of rows)"
    return _Column(condition, gate, claims, verdicts)


def _verdict(claim: str, found: list[Estimate]) -> str:
    outcomes = [own.verdict for own in found if own.count]
    if not outcomes:
        return "**not shown** (no pair of sound fits)"
    if claim in _GAINS:  # a pair of models is for it only if both of its comparisons are
        pairs = [{tail, excess} for tail, excess in zip(outcomes[::2], outcomes[1::2], strict=False)]
        outcomes = ["worse" if "worse" in pair else "better" if pair == {"better"} else "not shown" for pair in pairs]
    if claim == _INDIFFERENT:
        close = all(own.low > 1 / _NEGLIGIBLE and own.high < _NEGLIGIBLE for own in found)
        apart = any(own.verdict != "not shown" and max(own.value, 1 / own.value) > _NEGLIGIBLE for own in found)
        widest = max(max(own.value, 1 / own.value) for own in found if own.count)
        return f"**{'holds' if close else 'fails' if apart else 'not shown'}** (up to {md.factor(widest)}× apart)"
    wins, losses = outcomes.count("better"), outcomes.count("worse")
    word = (
        "holds"
        if wins == len(outcomes)
        else "mixed"
        if wins and losses
        else "holds in part"
        if wins
        else "fails"
        if losses
        else "not shown"
    )
    return f"**{word}** ({wins} for, {losses} against, of {len(outcomes)})"


def finding(report: Report) -> Iterator[str]:
    if not report.follows_paper or not (columns := _columns(report)):
        return
    for condition in report.conditions:
        column = next(own for own in columns if own.condition == condition)
        spans = [
            f"{md.factor(min(values))}× to {md.factor(max(values))}× that of {rival}"
            for rival, claim in _BEATS_FCN.items()
            if (values := [own.value for own in column.comparisons.get(claim, {}).values() if own.count])
        ]
        yield f"With {column.title} gates, the multi-task models' test MSE is {md.listed(spans)}." if spans else ""
    yield _side_by_side("Claim", {column.title: column.verdicts for column in columns})
    yield "“For” and “against” count paired comparisons, listed below. The equal-size test is not the paper's."


def section(report: Report) -> Iterator[str]:
    if not report.follows_paper:
        return
    published = PUBLISHED[report.spec.data.source]
    yield "## Our errors beside the paper's"
    yield (
        "The paper is Hu et al., “Aerodynamic Data Predictions Based on Multi-task Learning”. It trains for “2000 "
        "iterations”, which may mean steps or epochs. A cGAN has diverged if its losses are not finite, or if it ends "
        "with a validation error above that of predicting the mean."
        + " Its cylinder table is private; ours is solved anew at Re 40."
        * (report.spec.data.source == "cylinder")
    )
    extras = ["test_tail_mse", "test_marked_mse" if "test_marked_mse" in report.results else "test_band5_mse"]
    for condition in report.conditions:
        rows = []
        for label, model in report.settings["model"].items():
            fits = report.fits(str(label), condition)
            theirs = [md.number(value) for value in published.get(model) or ()] or [
                "diverges" if model in published else "–"
            ] * 2
            ours = [md.with_interval(estimate(by_seed(fits, metric))) for metric in ("test_mse", "test_mae")]
            rest = [md.number(estimate(by_seed(fits, metric)).value) for metric in extras]
            rows.append([md.text(label), tally(fits), ours[0], theirs[0], ours[1], theirs[1], *rest])
        yield f"### {md.text(condition)}" if condition else ""
        yield md.table(
            ["Model", "Seeds", "Test MSE", "Paper", "Test MAE", "Paper", *map(md.metric_words, extras)], rows
        )
    if columns := _columns(report):
        yield from ["## The comparisons behind the verdicts", _RULES]
        for claim in dict.fromkeys(claim for column in columns for claim in column.comparisons):
            judged = {
                column.title: {md.text(name): md.judged(own) for name, own in column.comparisons.get(claim, {}).items()}
                for column in columns
            }
            yield _side_by_side(claim, judged)


def _side_by_side(heading: str, columns: dict[str, dict[str, str]]) -> str:
    """A column lacks a row where a model was not given its gate."""
    names = dict.fromkeys(name for own in columns.values() for name in own)
    return md.table([heading, *columns], [[name, *(own.get(name, "–") for own in columns.values())] for name in names])
