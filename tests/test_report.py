import re
import shutil
from pathlib import Path

import pytest
from scipy import stats

import harness
from harness.evaluation.comparisons import Estimate
from harness.report import markdown
from harness.report.__main__ import main as rebuild
from harness.report.paper.claims import verdict_on
from harness.report.weak_spots import stretch_words
from harness.runtime.tracking import metric_key
from tests.studies import run_here, wing, write_study
from trainables.errors import UserError

AWKWARD = ["a|b $x$", "<b>α</b>", "=1+1", "rms[Rho]"]


def checked_text(folder):
    """The report, once its tables are seen to be square and its figures to be there."""
    text = (folder / "report.md").read_text()
    for block in text.split("\n\n"):
        if block.startswith("|"):
            assert len({len(re.findall(r"(?<!\\)\|", line)) for line in block.splitlines()}) == 1
    assert set(re.findall(r"\]\(figures/(.*?)\)", text)) == {path.name for path in (folder / "figures").iterdir()}
    assert not re.search(r"\bnan\b", text)
    page = (folder / "report.html").read_text()
    sources = re.findall(r'<\w+ [^>]*?(?:src|href)="(.{5})', page)
    assert sources == ["data:"] * (1 + text.count("](figures/"))  # the figures, and an empty icon
    return text


@pytest.mark.parametrize(
    ("outcomes", "word"),
    [("++", "holds"), ("+?", "holds in part"), ("+-", "mixed"), ("-?", "fails"), ("??", "not shown")],
)
def test_verdicts(outcomes, word):
    kinds = {"+": Estimate(0.5, 0.4, 0.6, 9, 0.01), "-": Estimate(2, 1, 3, 9, 0.01), "?": Estimate(0.9, 0.5, 2, 9, 0.5)}
    assert verdict_on("A beats B", [kinds[sign] for sign in outcomes]).startswith(f"**{word}**")


def test_a_gain_in_the_tail_is_not_enough_for_the_claim_about_rare_rows():
    better, unknown = Estimate(0.5, 0.4, 0.6, 9, 0.01), Estimate(1.1, 0.5, 2, 9, 0.5)
    assert verdict_on("The gain is in the rare rows", [better, unknown]).startswith("**not shown**")
    assert verdict_on("The gain is in the rare rows", [better, better]).startswith("**holds**")


def test_the_finding_follows_the_results_and_is_rebuilt_without_the_data(tmp_path):
    models = {"MTL": {"family": "clusternet", "k": [2, 3], "lr": 1e-6}, "FCN": {"family": "fcn", "match": "MTL"}}
    study = run_here(write_study(tmp_path, models=models, seeds=4), report=True)
    text = checked_text(study.folder)
    validation = study.results.eval("val_mse * val_rows").groupby(study.results["config"]).sum()
    best = study.results[study.results["config"] == validation.idxmin()]
    assert re.search(rf"## Finding\n\n\*\*FCN .* fits best.* {markdown.number(stats.gmean(best['test_mse']))} \[", text)
    assert text.index("## How good the model is") < text.index("## Which inputs matter") < text.index("## Finding")
    assert "0 of 2 multi-task configurations are better and 2 worse" in text
    assert "error_against_k" in text
    (tmp_path / "wing.csv").unlink()
    (study.folder / "report.md").unlink()
    rebuild({"study": str(tmp_path / "study.yaml"), "to": str(tmp_path / "reports")})
    assert checked_text(tmp_path / "reports/wing") == text
    assert not {"model", "study.db"} & {path.name for path in (tmp_path / "reports/wing").iterdir()}
    with pytest.raises(UserError, match="Did you mean 'wing'"):
        rebuild({"study": "wings", "out": str(tmp_path / "runs")})


@pytest.mark.parametrize(
    ("low", "high", "words"), [(0.2, 0.8, "0.2 to 0.8"), (288.1, 288.4, "288.1 to 288.4"), (0.05, 0.05 + 1e-12, "0.05")]
)
def test_a_stretch_of_an_input_has_ends_that_differ(low, high, words):
    assert stretch_words(low, high) == words


def test_column_names_stay_text(tmp_path):
    models = {"M|L": {"family": "clusternet", "k": 2, "allocator": "partition", "partition_dim": "each input"}}
    study = run_here(write_study(tmp_path, wing().set_axis(AWKWARD, axis=1), models=models), report=True)
    text = checked_text(study.folder).partition("```")[0]
    assert "<b>" not in text
    assert r"a\|b \$x\$ and &lt;b&gt;α&lt;/b&gt; → =1+1 and rms\[Rho\]" in text
    assert harness.load(study.folder / "model").outputs == AWKWARD[2:]


def test_mlflow_accepts_every_key_and_keeps_them_apart():
    from mlflow.utils.validation import _validate_metric_name

    names = [*AWKWARD, "rms(Rho)", "..", ".", "a/", "/a", "a//b", "Re (1e6)", "a.b", "a2e.b"]
    keys = [metric_key(f"test_mae:{name}") for name in names]
    for key in keys:
        _validate_metric_name(key)
    assert len(set(keys)) == len(names)


@pytest.mark.parametrize("source", ["burgers", "cylinder"])
def test_the_papers_reports(tmp_path, source):
    conditions = "conditions={short: {train: {steps: 24}}}"
    words = [conditions, "train.lr=0.01", "models.cGAN_2=null", "models.FCN_2=null", "models.MTL_k-means=null"]
    study = run_here(f"{source}_paper", *words, seeds=2, out=tmp_path, report=True)
    text = checked_text(study.folder)
    ours = stats.gmean(study.results.query("model == 'FCN_1'")["test_mse"])
    assert re.search(
        rf"\| FCN_1 \| 2 \| {markdown.number(ours)} \[.*\] \| {'1.64' if source == 'burgers' else '1.31'}e-4", text
    )
    assert ("Partition by x is best" in text, "The allocation hardly" in text) == (
        source == "burgers",
        source != "burgers",
    )
    assert "Table 5" in text
    assert re.search(r"\| MTL_\w+ / FCN_1 \| [\d.]+× .* \| – \|", text)  # only one has a sigmoid gate


def test_the_quality_study_runs_on_another_table(tmp_path):
    wing().to_csv(tmp_path / "wing.csv", index=False)
    data = {"source": str(tmp_path / "wing.csv"), "inputs": ["alpha", "Mach"], "outputs": ["CL", "CD"]}
    train = {"steps": 8, "widths": "1*24"}
    study = run_here(
        "cylinder_quality",
        "conditions.3 % of the rows=null",
        data=data,
        train=train,
        seeds=2,
        out=tmp_path,
        report=True,
    )
    text = checked_text(study.folder)
    assert "**Allocation helps the overall error under" in text
    assert "the highest values of Mach (0.7, 0.8)" in text
    assert set(study.results["steps"]) == {8}


@pytest.mark.parametrize("name", ["study_v1", "study_v2"])
def test_a_stored_study_rebuilds_its_report(tmp_path, name):
    shutil.copytree(Path(__file__).parent / "fixtures" / name, tmp_path / name)
    rebuild({"study": name, "out": str(tmp_path)})
    assert "fits best" in checked_text(tmp_path / name)
