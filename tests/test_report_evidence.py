"""What a report says, against the saved results that it says it of."""

import re
import shutil
from contextlib import closing
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.evaluation import wording
from harness.evaluation.metrics import metric_names
from harness.report import extra_data, headline, markdown, rounds, winner
from harness.report.context import Report
from harness.report.fits import sums_over_cases
from harness.report.page import html_page
from harness.study.opening import open_evidence
from harness.study.store import Store
from tests.studies import run_here, wing, write_study


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    """Whole polars are held out, and the trees cannot be saved."""
    frame = wing(480).assign(Mach=np.repeat(np.random.default_rng(0).uniform(0.1, 0.8, 40), 12))
    models = {"FCN": {"family": "fcn", "lr": [0.01, 1e-5]}, "Trees": {"family": "trees", "trees": 10}}
    keys = {"models": models, "seeds": 3, "split": {"column": "Mach"}, "tail": {"CL": "> 1"}}
    study = run_here(write_study(tmp_path_factory.mktemp("polars"), frame, **keys))
    with closing(Store(study.folder)) as store:
        yield open_evidence(study.folder, store)


def report_with(evidence, winner=(), **summary):
    summary = evidence.study.summary | summary | {"winner": evidence.study.summary["winner"] | dict(winner)}
    return Report(replace(evidence, study=replace(evidence.study, summary=summary)), Path())


def assert_cases_add_up_to_the_stored_errors(report):
    for metric in (f"test_{name}" for name in metric_names(report.dataset) if sums_over_cases(name)):
        for label in report.ranking.index:
            stored = stats.gmean(report.fits(label)[metric])
            assert report.error(label, metric).value == pytest.approx(stored, rel=1e-4, nan_ok=True), metric


def test_the_cases_losses_add_up_to_every_stored_metric(evidence):
    report = report_with(evidence)
    assert_cases_add_up_to_the_stored_errors(report)
    losses = report.saved.losses("Trees", "", "test_mse", True)
    assert (losses.test.shape, losses.out_of_fold.shape) == ((3, 4), (3, 36))


def test_so_they_do_in_format_1_which_kept_no_test_predictions(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/study_v1", tmp_path, dirs_exist_ok=True)
    with closing(Store(tmp_path)) as store:
        assert_cases_add_up_to_the_stored_errors(Report(open_evidence(tmp_path, store), tmp_path))


def test_fits_with_neither_predictions_nor_weights_are_compared_out_of_fold(evidence, monkeypatch):
    monkeypatch.setattr(evidence.store, "test_predictions", lambda fit: None)
    report = report_with(evidence)
    (found,) = report.verdicts.judge([report.pair("Trees", "FCN lr=0.01", "test_mse")])
    validation = report.ranking["val_mse"]
    assert found.low < found.value == pytest.approx(validation["Trees"] / validation["FCN lr=0.01"])
    assert report.error("Trees", "test_mse").value == pytest.approx(report.ranking.loc["Trees", "test_mse"])


def test_a_comparison_keeps_its_verdict_among_others_and_either_way_round(evidence):
    report = report_with(evidence)
    pair = report.pair("FCN lr=0.01", "FCN lr=1e-05", "test_mse")
    (alone,) = report.verdicts.judge([pair])
    turned, *_ = report.verdicts.judge([replace(pair, first=pair.second, second=pair.first), *[pair] * 10_000])
    assert (alone.verdict, turned.verdict) == ("better", "worse")
    assert (turned.p, turned.low) == (alone.p, pytest.approx(1 / alone.high))


def test_the_headline_is_the_models_and_says_what_qualifies_it(evidence):
    report = report_with(evidence, {"best_unsavable": "Trees"}, refit_failures=["The refit of <FCN> diverged."])
    text = "\n".join(headline.section(report))
    for name, rmse in evidence.model.expected_rmse.items():
        assert float(re.search(rf"\| {name} \| \*\*(.*?)\*\*", text)[1]) == pytest.approx(rmse, rel=0.05)
    assert evidence.model.expected.basis in text
    assert "**Trees validated best, but its family cannot be saved.**" in text
    assert "The refit of &lt;FCN&gt; diverged." in text


def test_a_full_grids_headline_is_for_between_its_lines(evidence):
    on_lines = evidence.model.expected
    stated = on_lines.with_between_lines(50 * on_lines.rmse).for_full_grid("runs")
    report = report_with(evidence, {"expected": stated.model_dump()})
    rmse, node = (wording.physical(expected.outputs["CL"].rmse) for expected in (stated, on_lines))
    assert re.search(
        rf"held-out node \|\n.*\n\| CL \| \*\*{rmse}\*\* .* {node} \|", "\n".join(headline.section(report))
    )
    assert re.search(rf"{rmse} .* between the grid's lines, and {node} at", wording.headline_lines(stated)[1])


def test_infinite_intervals_hold_nothing(evidence):
    predictions = evidence.study.predictions.assign(**{"low:CL": -np.inf, "high:CL": np.inf})
    report = Report(replace(evidence, study=replace(evidence.study, predictions=predictions)), Path())
    text = "\n".join(winner.section(report))
    assert re.search(r"\| CL \| .* \| too few cases \| – \|\n\| CD \| .* % \|", text)
    assert "inside their intervals" not in text


def test_earlier_models_are_shown_with_what_they_stated(evidence):
    previous = [
        {"rows": 20, "new_rows": 8, "expected": None, "rmse": {"CL": 0.25}},
        {"rows": 28, "new_rows": 8, "expected": {"CL": 0.1}, "rmse": {"CL": 0.12}},
    ]
    *_, table = rounds.section(report_with(evidence, previous=previous))
    assert table.endswith("| 20 | 8 | 0.25 |\n| 28 | 8 | 0.12 (stated 0.10) |")


def test_the_cheap_data_get_a_verdict_against_the_best_model_without_them(evidence):
    results = evidence.study.results
    used = pd.Series(1.0, results.index).where(results["label"] == "FCN lr=0.01")
    results = results.assign(**{"cheap_helped:CL": used, "cheap_helped:CD": 0 * used, "val_jacobian_error": used / 8})
    text = "\n".join(
        extra_data.section(Report(replace(evidence, study=replace(evidence.study, results=results)), Path()))
    )
    assert re.search(r"\| CL \| 3 of 3 \| 0\.\d+× .*\n\| CD \| 0 of 3 \|", text)
    assert "| FCN lr=0.01 | 12 % |" in text


class Page(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(page.partition("</title>")[2])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, words):
        self.words += filter(None, [words.strip()])


@pytest.mark.parametrize(
    "given",
    [
        *("<script>x</script>", "![a](figures/a.png)", "[a](http://a.test)", "<http://a.test>", "a|b", "`a`", "&amp;"),
        *("- a", "1. a", "2) a", "---", "+", "# a", "> a", "*a*", "_a_", "~~a~~", "a\\", "[a]: b", "```"),
    ],
)
def test_users_text_stays_text_on_the_page(tmp_path, given):
    (tmp_path / "figures").mkdir()
    text = markdown.text(given)
    blocks = [text, markdown.bullets([text]), markdown.table([text], [[text]])]
    page = Page(html_page(given, "\n\n".join(blocks), tmp_path))
    assert page.words == [given] * 4
    assert page.tags == ["p", "ul", "li", "table", "thead", "tr", "th", "tbody", "tr", "td"]


@pytest.mark.parametrize(
    ("value", "words"),
    [(0.004, "0.0040"), (0.0999, "0.10"), (9.96, "10"), (2345, "2,300"), (2.7e-6, "2.7e-6"), (0, "0"), (np.inf, "∞")],
)
def test_an_error_has_two_digits(value, words):
    assert wording.physical(value) == words
