"""Rebuild a finished study's report, with no training: python -m harness.report study=NAME [out=runs] [to=FOLDER]

study=  the study's name or file
out=    the folder that the study ran into
to=     also copy the report, with its figures, spec and results, to FOLDER/NAME
"""

import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.cli import run_command
from search_spaces.loading import read_study
from search_spaces.parsing import check
from search_spaces.study import StudyName
from trainables.errors import UserError, suggest
from trainables.schema import Schema


class Options(Schema):
    study: StudyName
    out: Path = Path("runs")
    to: Path | None = None


def main(words: dict[str, Any]) -> None:
    if str(words.get("study")).endswith((".yaml", ".yml")):
        written = read_study(words["study"])
        words = {"out": written.get("out", "runs")} | words | {"study": written["name"]}
    options = check(Options, words)
    folder = options.out.expanduser() / options.study
    if not (folder / "summary.json").exists():
        finished = [path.parent.name for path in folder.parent.glob("*/summary.json")]
        advice = suggest(options.study, finished) if finished else "Run it first, or set out=."
        raise UserError(f"There is no finished study in {folder}. {advice}")
    _rebuild(folder)
    print(f"Report: {folder / 'report.md'}")
    if options.to:
        print(f"Copy:   {_copy(folder, options.to.expanduser() / options.study)}")


def _rebuild(folder: Path) -> None:
    from harness.report.document import write_report
    from harness.study.folder import claimed, staged
    from harness.study.opening import open_evidence
    from harness.study.store import FILE, Store

    if not (folder / FILE).exists():
        raise UserError(
            f"{folder} is a copy of a report, without {FILE}. Set out= to the folder that the study ran into."
        )
    with claimed(folder), closing(Store(folder)) as store, staged(folder) as staging:
        write_report(open_evidence(folder, store), staging)


def _copy(folder: Path, to: Path) -> Path:
    from harness.study.folder import FILES, staged
    from harness.study.store import FILE

    if (to / FILE).exists():
        raise UserError(f"{to} holds a study of its own, whose results would be overwritten. Choose another to=.")
    to.mkdir(parents=True, exist_ok=True)
    with staged(to) as staging:
        for name in (name for name in FILES if (folder / name).exists()):  # an older study has no report.html
            (shutil.copytree if (folder / name).is_dir() else shutil.copyfile)(folder / name, staging / name)
    return to / "report.md"


if __name__ == "__main__":
    run_command(main, __doc__)
