"""The script that a competent user would write for burgers_k_sweep's fits: python -m benchmarks.stock_study OUT SEEDS

Ray Tune, OptunaSearch and MLflowLoggerCallback, with one fit a trial, actors reused and as many reports as the
product has points on a curve. It borrows the product's data, list of configurations and private Ray, and writes
no report.
"""

import os
import sys
from pathlib import Path
from typing import Any

import optuna
import torch

from benchmarks import stock_torch
from harness.data.dataset import Dataset
from harness.data.study_data import load_study_table
from harness.runtime.cluster import connect
from harness.study.plan import Plan
from search_spaces.loading import load_study
from trainables.allocators import allocate
from trainables.settings import parse_widths


def fit(config: dict[str, Any], dataset: Dataset, listed: list[Any]) -> None:
    from ray import tune

    torch.set_num_threads(1)
    torch.manual_seed(config["seed"])
    settings, fold = listed[config["number"]], dataset.fold(config["seed"])
    device, k = "cuda" if torch.cuda.is_available() else "cpu", getattr(settings, "k", 0)

    def scaled(rows: Any) -> list[torch.Tensor]:
        pairs = ((rows.x, fold.train.x), (rows.y, fold.train.y))
        return [torch.tensor((values - by.min(0)) / (by.max(0) - by.min(0))).float().to(device) for values, by in pairs]

    (x, y), validation, test = map(scaled, (fold.train, fold.validation, dataset.test))
    labels = torch.tensor(
        allocate(settings, fold.train, x.cpu().numpy(), y.cpu().numpy(), config["seed"]) if k else [0]
    )
    model = stock_torch.Surrogate(x.shape[1], parse_widths(settings.widths), y.shape[1], k, "relu").to(device)
    optimiser = torch.optim.Adam(model.parameters(), settings.lr, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.steps)
    for epoch in range(1, settings.epochs + 1):
        stock_torch.epoch(model, optimiser, x, y, labels.to(device), settings.batch_size, schedule)
        if epoch % 4 == 0 or epoch == settings.epochs:
            with torch.no_grad():
                errors = [float(((model(inputs)[0] - true) ** 2).mean()) for inputs, true in (validation, test)]
            tune.report(dict(zip(("val_mse", "test_mse"), errors, strict=True)))


def main(out: Path, seeds: int) -> None:
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    spec = load_study("burgers_k_sweep", {})
    plan = Plan(spec, load_study_table(spec))
    listed = [plan.configurations(space, one)[0].settings for space in plan.spaces for one in plan.grids[space.name]]
    points = [{"number": number, "seed": seed} for seed in range(seeds) for number in range(len(listed))]
    space = {"number": tune.randint(0, len(listed)), "seed": tune.randint(0, 5)}
    with connect(plan) as cluster:
        trainable = tune.with_parameters(fit, dataset=plan.datasets[plan.reference], listed=listed)
        search = OptunaSearch(points_to_evaluate=points, sampler=optuna.samplers.RandomSampler(0))
        logger = MLflowLoggerCallback(f"sqlite:///{out}/stock.db", experiment_name="stock")
        results = tune.Tuner(
            tune.with_resources(
                trainable, {"cpu": 1, "gpu": min(cluster.capacity.gpu_workers and 1, 1 / (os.cpu_count() or 1))}
            ),
            param_space=space,
            tune_config=tune.TuneConfig("min", "val_mse", search, num_samples=len(points), reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(out / "stock"), callbacks=[logger], verbose=0),
        ).fit()
    if results.num_errors:
        raise results.errors[0]
    training = sum(result.metrics["time_total_s"] for result in results)
    (out / "training seconds").write_text(str(training / cluster.capacity.cores))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
