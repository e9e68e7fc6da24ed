"""Studies from Python: `run_study` runs one as the command does, and `fit` goes straight from a table to a model.

Their imports come late, so that `seconds` counts them and a mistake is answered at once.
"""

import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from harness.keywords import dotted, frame_of, take_frames
from search_spaces.data import DataSpec
from search_spaces.loading import load_study
from search_spaces.parsing import parse_words
from trainables.errors import UserError

if TYPE_CHECKING:
    from harness.study.folder import Study
    from harness.surrogate import Surrogate


def run_study(study: str | os.PathLike[str], *words: Any, quiet: bool = False, **settings: Any) -> "Study | None":
    """Run a study, by name or file, and return its `model`, `results`, `summary` and `folder`; a dry run returns None.

    Keys are set as on the command line, `"train.epochs=5"`, or by keyword, `seeds=3, train={"epochs": 5}`. A DataFrame
    can be given among the words, as `data=frame`, or as `data={"source": frame, "inputs": ...}`.
    """
    started, name = time.monotonic(), os.fspath(study)
    keys: dict[str, Any] = {}
    for word in words:
        keys |= parse_words([word]) if isinstance(word, str) else {"data.source": word}
    overrides, frames = take_frames(keys | dotted(settings))
    spec = load_study(name, overrides)
    from harness.data.study_data import load_study_table
    from harness.runtime.child import Request, run_in_child
    from harness.runtime.terminal import describe_plan
    from harness.study.folder import Study
    from harness.study.plan import Plan
    from harness.study.provenance import command

    table = load_study_table(spec, frames)
    if spec.dry_run:
        print(describe_plan(Plan(spec, table)))
        return None
    if not spec.ray.address and (ray := sys.modules.get("ray")) and ray.is_initialized():
        spec = load_study(name, overrides | {"ray.address": ray.get_runtime_context().gcs_address})
    return Study.open(run_in_child(Request(spec, table, command(name, overrides), started, quiet)))


def fit(
    data: Any,
    y: Any = None,
    *,
    inputs: Sequence[str] | str | None = None,
    outputs: Sequence[str] | str | None = None,
    seconds: float | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "Surrogate":
    """The model that `study=table` finds in `seconds`, trained on this machine's cores, with its `leaderboard`.

    `data` is a DataFrame or a source, or the inputs if `y` has the outputs. Every key under `data` is a keyword, and so
    is every key of a study, as in `winner={"smooth": True}`. Only `out=` writes files, and only `ray=` or `tracking=`
    bring in Ray and MLflow.
    """
    started = time.monotonic()
    if y is not None:
        data, inputs, outputs = frame_of(data, y, inputs, outputs)
    keys = {f"data.{key}" if key in DataSpec.model_fields else key: value for key, value in settings.items()}
    named = {"data.source": data, "data.inputs": inputs, "data.outputs": outputs, "search.seconds": seconds}
    keys = {key: value for key, value in named.items() if value is not None} | keys
    if {"ray", "tracking"} & settings.keys():
        study = run_study("table", quiet=quiet, **keys)
        model = study.model if study else None
    else:
        overrides, frames = take_frames(dotted(keys))
        spec = load_study("table", overrides)
        from harness.runtime.in_process import run_in_process

        study, model = run_in_process(spec, overrides, frames, started, quiet)
    if model is None:
        causes = study.results["cause"][study.results["status"] == "failed"].unique()[:1] if study else []
        raise UserError(
            " ".join(["No model could be trained on this table.", *causes, "Check it with harness.describe."])
        )
    return model
