"""Searching, resuming and choosing, with real Optuna and real training."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

import harness
from harness.evaluation.ranking import ranking
from harness.report.searching import pareto_front
from harness.study import training
from harness.study.orders import Failure, Reply
from tests.studies import outcomes, run_here, wing, write_study
from trainables.errors import UserError

SEARCHED = {
    "MTL": {
        "family": "clusternet",
        "allocator": ["kmeans", "partition"],
        "partition_dim": ["alpha", "Mach"],
        "k": {"low": 2, "high": 4},
        "lr": {"low": 1e-5, "high": 0.1, "log": True},
    },
    "FCN": {"family": "fcn", "width": {"low": 2, "high": 24}, "lr": {"low": 1e-5, "high": 0.1, "log": True}},
}
BLEND = {
    "FCN": {"family": "fcn", "activation": ["relu", "silu"]},
    "RBF": {"family": "rbf", "kernel": ["linear", "cubic"]},
}


def fits_in(orders):
    return [fit for order in orders for fit in order.fits]


def test_the_same_command_repeats_nothing_and_more_seeds_add_only_theirs(tmp_path):
    study, again, more = write_study(tmp_path), [], []
    first = run_here(study)
    pd.testing.assert_frame_equal(run_here(study, orders=again).results, first.results)
    extended = run_here(study, seeds=3, orders=more).results
    assert (again, [fit.seed for fit in fits_in(more)]) == ([], [2, 2, 2])
    pd.testing.assert_frame_equal(outcomes(extended.query("seed < 2")), outcomes(first.results))
    pd.testing.assert_frame_equal(
        outcomes(run_here(study, out=tmp_path / "elsewhere").results), outcomes(first.results)
    )


@pytest.mark.parametrize("change", ["cell", "train.lr=0.02", "split.seed=1", "tail.CL=> 1", "data.outputs=[CD,CL]"])
def test_other_data_or_settings_reuse_nothing(tmp_path, change):
    study, orders = write_study(tmp_path, seeds=1), []
    first = run_here(study)
    if change == "cell":
        write_study(tmp_path, wing().assign(CD=lambda frame: frame["CD"] + 1e-12 * (frame.index == 5)), seeds=1)
    second = run_here(study, *[change] * (change != "cell"), orders=orders)
    assert len(fits_in(orders)) == len(second.results) == 3
    assert not set(first.results["fit"]) & set(second.results["fit"])


@pytest.mark.parametrize("alpha", [1, 3])
def test_changing_the_test_rows_changes_no_choice(tmp_path, alpha):
    keys = {
        "models": SEARCHED | {"RBF": BLEND["RBF"]},
        "search": {"sampler": "tpe", "trials": 7},
        "winner": {"members": 3},
        "split": {"column": "Mach", "values": [0.3]},  # a drawn split would follow the changed inputs
    }
    first = run_here(write_study(tmp_path / "a", **keys))
    frame = wing()
    frame.loc[first.predictions.query("kind == 'test'")["row"], ["alpha", "CL", "CD"]] *= [alpha, -40, 100]
    second = run_here(write_study(tmp_path / "b", frame, **keys))
    chosen = [name for name in first.results if not name.startswith("test_") and name not in ("seconds", "fit")]
    pd.testing.assert_frame_equal(first.results[chosen], second.results[chosen])
    assert first.summary["winner"]["members"] == second.summary["winner"]["members"]
    assert second.summary["winner"]["test_mse"] > 100 * first.summary["winner"]["test_mse"]
    pd.testing.assert_frame_equal(first.model.predict(wing(9, 1)), second.model.predict(wing(9, 1)))
    if alpha == 1:  # the test rows' inputs serve as fresh points, at which the fits' disagreement is measured
        np.testing.assert_array_equal(first.model.interval(wing(9, 1)), second.model.interval(wing(9, 1)))


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_sampled_search_prunes_and_extends(tmp_path, sampler):
    study, orders, more = write_study(tmp_path, models=SEARCHED, search={"sampler": sampler, "trials": 14}), [], []
    first = run_here(study, orders=orders)
    results = first.results
    assert results.groupby("model")["config"].nunique().tolist() == [14, 14]
    assert (results["partition_dim"].notna() == (results["allocator"] == "partition")).all()
    steps = dict.fromkeys(results["fit"], 0)
    for order in orders:
        for fit in order.fits:
            steps[fit.id] += (order.stop or 120) - order.start
    trained = results["fit"].map(steps).groupby(results["status"]).agg(set)
    assert trained["ok"] == {120}
    assert trained["pruned"] <= {30, 60}
    assert results.loc[results["status"] == "pruned", "test_mse"].isna().all()

    extended = run_here(study, "search.trials=16", orders=more).results
    assert len({fit.config.name for fit in fits_in(more)}) == 4
    pd.testing.assert_frame_equal(outcomes(extended[extended["fit"].isin(results["fit"])]), outcomes(results))
    undisturbed = run_here(study, "search.trials=16", out=tmp_path / "other").results
    pd.testing.assert_frame_equal(outcomes(extended), outcomes(undisturbed))


def test_the_learning_rate_is_found_to_matter_most(tmp_path):
    search = {"sampler": "random", "trials": 30, "prune": False}
    models = {
        "FCN": SEARCHED["FCN"] | {"width": {"low": 16, "high": 20}, "lr": {"low": 1e-7, "high": 0.02, "log": True}}
    }
    shares = run_here(write_study(tmp_path, models=models, search=search, seeds=1)).summary["importances"]["FCN"]
    assert shares["lr"] > 0.6


def test_a_small_space_is_exhausted_and_impossible_proposals_are_skipped(tmp_path):
    models = {"MTL": {"family": "clusternet", "allocator": "partition", "partition_dim": "Mach", "k": [2, 4, 9]}}
    study = run_here(write_study(tmp_path, models=models, search={"sampler": "tpe", "trials": 50}))
    assert sorted(study.results["k"].unique()) == [2, 4]
    assert "k=9 is more than the 8 distinct" in study.summary["notes"][-1]


@pytest.mark.parametrize("objective", ["val_max_error", "tail_mse", "val_rmse:CD"])
def test_any_metric_can_pick_the_winner(tmp_path, objective):
    study = run_here(write_study(tmp_path, search={"objective": objective}))
    errors = np.log(study.results.set_index("config")[study.spec.search.objective]).groupby("config").mean()
    assert study.summary["winner"]["config"] == errors.idxmin()


def test_a_pareto_front_holds_exactly_the_unbeaten(tmp_path):
    search = {"sampler": "tpe", "trials": 9, "pareto": True}
    study = run_here(write_study(tmp_path, models=SEARCHED, search=search, seeds=1), report=True)
    table = ranking(study.results, "val_mse")
    size, error = (table[key].to_numpy()[:, None] for key in ("parameters", "val_mse"))
    beaten = ((size <= size.T) & (error < error.T)).any(0)
    assert set(pareto_front(table, "val_mse").index) == set(table.index[~beaten])
    assert "figures/pareto_front.png" in (study.folder / "report.md").read_text()


def test_the_saved_model_is_the_one_that_was_scored_unless_refitted(tmp_path):
    study, frame = write_study(tmp_path, models=BLEND, seeds=None, winner={"members": 3}), wing()
    scored = run_here(study)
    assert scored.summary["seeds"] == 5
    assert len(scored.predictions) == len(frame)  # cross-validation holds every row out once
    test = frame.iloc[scored.predictions.query("kind == 'test'")["row"]]
    span = np.ptp(frame.drop(test.index)[["CL", "CD"]].to_numpy(), axis=0)

    def error():
        return (((harness.load(scored.folder / "model").predict(test) - test[["CL", "CD"]]) / span) ** 2).mean(
            axis=None
        )

    assert error() == pytest.approx(scored.summary["winner"]["test_mse"])
    refitted = run_here(study, "winner.refit=true")
    assert refitted.summary["winner"]["test_mse"] == scored.summary["winner"]["test_mse"]
    assert len(refitted.results) == len(scored.results)
    assert error() < scored.summary["winner"]["test_mse"] / 10


def test_trees_and_kinks_can_be_kept_out_of_the_winner(tmp_path):
    models = {"Trees": {"family": "trees", "trees": 50}, "ReLU": {"family": "fcn", "steps": 5}}
    models["SiLU"] = {"family": "fcn", "activation": "silu", "lr": 1e-9}
    study = write_study(tmp_path, models=models, seeds=1)
    assert ranking((usual := run_here(study)).results, "val_mse").index[0] == "Trees"
    assert usual.summary["winner"]["config"] == "ReLU"
    assert run_here(study, "winner.smooth=true").summary["winner"]["config"] == "SiLU"


class Clock:
    """Each order takes nine seconds."""

    def __init__(self):
        self.seconds = 0.0

    def run(self, *words, **settings):
        return run_here(*words, now=lambda: self.seconds, meddle=self.tick, **settings)

    def tick(self, order, reply):
        self.seconds += 9 * reply.last


TIMED = {"sampler": "tpe", "seconds": 100, "prune": False}


def test_a_timed_search_ends_with_its_time_and_is_not_begun_again(tmp_path):
    study, clock, again = write_study(tmp_path, models=SEARCHED, search=TIMED), Clock(), []
    first = clock.run(study)
    assert 70 < clock.seconds <= 110
    pd.testing.assert_frame_equal(clock.run(study, orders=again).results, first.results)
    longer = clock.run(study, "search.seconds=200")
    assert (again, 170 < clock.seconds <= 220) == ([], True)
    assert set(first.results["fit"]) < set(longer.results["fit"])


def test_more_seeds_on_a_finished_timed_study_lose_no_configuration(tmp_path):
    study, clock = write_study(tmp_path, models=SEARCHED, search=TIMED), Clock()
    first = clock.run(study).results.groupby("config")["status"].agg(set)
    extended = clock.run(study, seeds=4).results.groupby("config")["status"]
    finished = first.index[first == {"ok"}]
    assert len(finished) > 5
    assert extended.agg(list)[finished].tolist() == [["ok"] * 4] * len(finished)


def test_a_search_of_few_rows_ends_once_it_has_stalled(tmp_path):
    models = {"RBF": {"family": "rbf", "smoothing": {"low": 1e-9, "high": 1e-8, "log": True}}}
    search = {"sampler": "random", "seconds": 30}
    study = run_here(write_study(tmp_path, wing(30), models=models, search=search, seeds=1), now=lambda: 0.0)
    assert len(study.results) < 40
    assert "ended early" in study.summary["notes"][-1]


@pytest.mark.parametrize(("decades", "scales"), [(0, ["auto", "log"]), (4, ["auto", "log", "standard"])])
def test_a_search_tries_no_two_scales_that_give_the_same_fit(tmp_path, decades, scales):
    frame = wing(40).assign(CL=lambda rows: 20 + rows["CL"], CD=lambda rows: 10 ** (decades * rows["alpha"] / 10))
    model = {"family": "rbf", "output_scale": ["auto", "log", "standard"], "first": [{"output_scale": "standard"}]}
    search = {"sampler": "random", "trials": 3}
    study = run_here(write_study(tmp_path, frame, models={"RBF": model}, search=search, seeds=1))
    assert sorted(study.results["output_scale"]) == scales


def test_the_default_number_of_seeds_spelled_out_trains_nothing(tmp_path):
    study, orders = write_study(tmp_path, models=BLEND, seeds=None), []
    run_here(study, seeds=run_here(study).summary["seeds"], orders=orders)
    assert orders == []


def test_divergence_at_a_rung_is_not_called_pruning(tmp_path):
    models = {"FCN": {"family": "fcn", "lr": [0.01, 1e20]}}
    results = run_here(write_study(tmp_path, models=models, search={"sampler": "tpe", "trials": 2})).results
    assert results.groupby("lr")["status"].agg(set).tolist() == [{"ok"}, {"diverged"}]


def test_a_failed_refit_is_reported_and_the_model_keeps_its_fold_fits(tmp_path):
    def fail(order, reply):
        return Reply(failure=Failure("boom")) if order.fits[0].refit else None

    study = run_here(write_study(tmp_path, models={"RBF": {"family": "rbf"}}), "winner.refit=true", meddle=fail)
    assert study.summary["refit_failures"] == [
        "A refit of RBF failed (boom), so the model uses its cross-validation fits, which did not see every row."
    ]
    assert len(study.model.parts) == 2


def test_a_configuration_may_serve_one_output(tmp_path):
    models = {"Lift": {"family": "rbf", "outputs": ["cl"]}, "Drag": {"family": "rbf", "outputs": ["CD"]}}
    study = run_here(write_study(tmp_path, models=models, winner={"members": 2}))
    weights = {member["config"]: member["weights"] for member in study.summary["winner"]["members"]}
    assert weights == {"Lift": {"CL": 1, "CD": 0}, "Drag": {"CL": 0, "CD": 1}}


def test_a_long_pack_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    study, orders = write_study(tmp_path), []
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "SLICE_SECONDS", 0.05)

    seen = []

    def interrupt(order, reply):
        if seen:
            raise KeyboardInterrupt
        seen.append(reply)

    with pytest.raises(KeyboardInterrupt):
        run_here(study, meddle=interrupt)
    assert not (tmp_path / "runs/wing/summary.json").exists()
    resumed = run_here(study, orders=orders)
    assert any(0 < order.start < 120 for order in orders)
    pd.testing.assert_frame_equal(outcomes(resumed.results), outcomes(run_here(study, out=tmp_path / "other").results))


def test_a_fit_that_keeps_failing_is_recorded_and_tried_again_next_time(tmp_path):
    study, orders = write_study(tmp_path, seeds=4), []

    def fail(order, reply):
        return (
            Reply(failure=Failure("boom"))
            if any(fit.seed == 2 and fit.config.model == "FCN" for fit in order.fits)
            else None
        )

    broken = run_here(study, meddle=fail, report=True)
    assert broken.results.query("status != 'ok'")[["model", "seed", "cause"]].values.tolist() == [["FCN", 2, "boom"]]
    assert not broken.succeeded
    assert "FCN failed: boom" in (broken.folder / "report.md").read_text()
    assert run_here(study, orders=orders).succeeded
    assert len(fits_in(orders)) == 1


def test_when_every_fit_diverges_there_is_a_report_and_no_winner(tmp_path):
    study = run_here(write_study(tmp_path), "train.lr=1e20", report=True)
    assert (set(study.results["status"]), study.summary["winner"], study.succeeded) == ({"diverged"}, None, False)
    assert "Of 6 fits, 6 diverged" in (study.folder / "report.md").read_text()


@pytest.mark.parametrize("damage", ["header", "truncated", "weights", "newer"])
def test_a_damaged_store_is_named_and_the_results_stay(tmp_path, damage):
    study = write_study(tmp_path, seeds=1)
    folder = run_here(study).folder
    store, before = folder / "study.db", (folder / "results.parquet").read_bytes()
    if damage in ("header", "truncated"):
        store.write_bytes(b"garbage" * 999 if damage == "header" else store.read_bytes()[:9000])
    else:
        with sqlite3.connect(store) as db:
            db.execute("update fits set arrays = x'00'" if damage == "weights" else "pragma user_version = 99")
    with pytest.raises(UserError, match="Upgrade" if damage == "newer" else r"study\.db is damaged.*move it away"):
        run_here(study)
    assert (folder / "results.parquet").read_bytes() == before


def test_an_unwritable_out_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"Cannot write to .*out="):
        run_here(write_study(tmp_path), out=tmp_path / "file")
