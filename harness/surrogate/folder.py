"""The model folder: a JSON manifest, one safetensors file and MLflow's descriptor. Nothing in it is code."""

import hashlib
import json
import platform
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from harness.evaluation.headline import Headline
from harness.files import replacing
from search_spaces.parsing import check
from trainables.errors import UserError
from trainables.schema import Schema
from trainables.task import Arrays

FORMAT = 2
MANIFEST = "model.json"
_MLMODEL = f"""\
flavors:
  python_function:
    loader_module: harness.surrogate.mlflow_loader
    python_version: {platform.python_version()}
"""


class StoredPart(Schema):
    family: str
    settings: dict[str, Any]
    weights: list[float]


class Contents(Schema):
    inputs: list[str] = Field(min_length=1)
    outputs: list[str] = Field(min_length=1)
    categories: dict[str, list[str]]
    parts: list[StoredPart] = Field(min_length=1)
    expected: Headline | None = None  # format 1 has none


class Manifest(Contents):
    format: int
    arrays_sha256: str = Field(pattern="^[0-9a-f]{64}$")


def damaged(folder: Path, cause: object) -> UserError:
    return UserError(f"The model in {folder} is damaged: {cause}\nCopy the whole folder again, or rerun its study.")


def _arrays_path(folder: Path, digest: str) -> Path:
    return folder / f"arrays-{digest[:12]}.safetensors"


def write_folder(folder: Path, contents: Contents, arrays: Arrays) -> None:
    """The arrays are named by their hash and the manifest goes last, so one rename swaps the old model for the new."""
    packed = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    digest = hashlib.sha256(packed).hexdigest()
    manifest = {"format": FORMAT, **contents.model_dump(mode="json"), "arrays_sha256": digest}
    files = {
        _arrays_path(folder, digest): packed,
        folder / "MLmodel": _MLMODEL.encode(),
        folder / MANIFEST: json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n",
    }
    for path, content in files.items():
        with replacing(path) as file:
            file.write(content)
    for stale in {*folder.glob(_arrays_path(folder, "?" * 12).name), *folder.glob(".????????.partial")} - set(files):
        stale.unlink()


def read_folder(folder: Path) -> tuple[Contents, Arrays]:
    manifest = _read_manifest(folder)
    path = _arrays_path(folder, manifest.arrays_sha256)
    if not path.is_file():
        raise damaged(folder, f"{path.name} is missing.")
    packed = path.read_bytes()
    if hashlib.sha256(packed).hexdigest() != manifest.arrays_sha256:
        raise damaged(folder, f"{path.name} has changed since it was saved.")
    try:
        return manifest, safetensors.numpy.load(packed)
    except safetensors.SafetensorError as error:
        raise damaged(folder, f"{path.name} is no safetensors file ({error}).") from None


def section_of(arrays: Arrays, name: str) -> Arrays:
    """The arrays saved as `name/key`, by their keys."""
    return {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")}


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        inside = folder / "model"
        fix = f"Did you mean {inside}?" if (inside / MANIFEST).is_file() else "Name a folder such as runs/table/model."
        raise UserError(f"There is no saved model in {folder}: it has no {MANIFEST}. {fix}")
    try:
        stated = json.loads((folder / MANIFEST).read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST} is no JSON ({error}).") from None
    if not isinstance(stated, dict) or not isinstance(stated.get("format"), int) or stated["format"] < 1:
        raise damaged(folder, f"{MANIFEST} states no format.")
    if stated["format"] > FORMAT:
        raise UserError(
            f"The model in {folder} has format {stated['format']}, and this version reads formats up to {FORMAT}. "
            "Upgrade aero-harness."
        )
    try:
        return check(Manifest, stated)
    except UserError as error:
        raise damaged(folder, f"in {MANIFEST}, {error}") from None
