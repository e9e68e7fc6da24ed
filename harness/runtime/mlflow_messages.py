"""What a study tells the process that delivers its runs to MLflow. Plain data, so that process needs none of ours."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

Point = tuple[str, float, int]  # a metric's key, its value and the step


@dataclass(frozen=True)
class Opening:
    uri: str | None  # None for the database in `out`
    out: Path
    experiment: str
    request: str  # equal for runs of the same command on the same data
    tags: dict[str, str]  # of every run
    view: dict[str, Any]  # how the link shows the study's configurations


@dataclass(frozen=True)
class Run:
    """Of a fit, or of a configuration."""

    key: str
    name: str
    started: float
    ended: float
    status: str
    parameters: dict[str, Any]
    points: list[Point]
    tags: dict[str, str]
    version: str  # tells a fit that was trained again from its earlier try
    configuration: tuple[str, str] | None = None  # a fit's: its key and name


@dataclass(frozen=True)
class StudyProgress:
    points: list[Point]


@dataclass(frozen=True)
class Ending:
    outcome: str  # equal for runs with the same fits and the same model
    status: str
    points: list[Point]
    final_progress: list[Point]
    tags: dict[str, str]
    files: list[Path]
    model: Path | None
    winners: set[str]  # the keys of the model's configurations
    source: str
    rows: int
    inputs: dict[str, str]  # each one's type
    outputs: list[str]


Message = Opening | Run | StudyProgress | Ending
