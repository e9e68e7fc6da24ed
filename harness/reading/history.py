"""The true end of a solver's history, which is what `data.last_row` keeps."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from harness.reading.block import Block
from harness.reading.lines import Lines
from harness.reading.numbers import PLAIN
from harness.reading.origin import Origin


def last_rows(block: Block) -> Block:
    """One row for each run in the block, and for each patch where several share the steps of one run."""
    keys = [*block.restated, *_patch_columns(block)]
    if not keys:
        return block.part(slice(-1, None))
    return block.part(np.flatnonzero(~block.frame.duplicated(keys, keep="last")))


def doubt_the_last_line(block: Block, lines: Lines) -> None:
    """Without a line break it may have been cut short, and 2.1e-2 would be read as 2.1."""
    if len(block.lines) < 2 or block.lines[-1] != lines.numbers[-1]:
        return
    endings = {re.sub(r"\d", "0", re.sub(r".*[\s,;.]", "", text)).replace("-", "+") for _, text in lines[-3:]}
    if len(endings) == 1 and len(endings.pop()) > 3:  # as many decimals as a fixed format gave the rows above
        return
    block.broken[int(block.lines[-1])] = "has no line break at its end, so its last value may be cut short"
    block.frame, block.lines = block.frame.iloc[:-1], block.lines[:-1]


def without_superseded(files: dict[Path, list[Block]], origin: Origin) -> dict[Path, list[Block]]:
    """OpenFOAM starts a new file at each restart, in a folder named by its time. The latest holds the end."""
    runs: dict[Path, list[Path]] = {}
    for path, blocks in files.items():
        timed = "postProcessing" in path.absolute().parts and re.fullmatch(PLAIN, path.parent.name)
        if timed and blocks[0].frame.columns[0] == "Time":
            runs.setdefault(path.parent.parent / re.sub(r"_\d[\d.e+-]*?(?=\.dat$|$)", "", path.name), []).append(path)
    superseded = [path for paths in runs.values() for path in sorted(paths, key=_start)[:-1]]
    if superseded:
        origin.notes.append(f"Restarts continue {len(superseded):,} of the files, such as {superseded[0]}.")
    left_out = set(superseded)
    return {path: blocks for path, blocks in files.items() if path not in left_out}


def _start(path: Path) -> tuple[float, int]:
    """A second start from the same time adds that time to the file's name."""
    return float(path.parent.name), len(path.name)


def _patch_columns(block: Block) -> list[str]:
    """The columns of labels, if they tell apart the rows of one step."""
    frame = block.frame
    numeric = [name for name, kind in frame.dtypes.items() if kind.kind in "fiu"]
    if len(numeric) in (0, frame.shape[1]):
        return []
    labels = [name for name in frame if name not in numeric and pd.to_numeric(frame[name], "coerce").isna().all()]
    step = [*block.restated, numeric[0]]
    return labels if frame.duplicated([*step, *labels]).sum() < frame.duplicated(step).sum() / 2 else []
