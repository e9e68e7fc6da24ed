"""The manual's own commands and Python, run as they stand but for shorter searches."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.surrogate.making import wing_at, wing_frame

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "reports/README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).strip().lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def follow(folder, *pages):
    """The pages' blocks in order, as one Python program. A block of commands is run if all are `python -m harness`."""
    program = ["import subprocess, pandas", "frame = pandas.read_csv('wing.csv')"]
    for page in pages:
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE):
            block = re.sub(r'(seconds=|"seconds": )\d+', r"\g<1>2", block).replace(
                "study=table", "study=table search.seconds=2"
            )
            commands = block.replace("\\\n", " ").splitlines()
            if language == "python":
                program.append(block)
            elif all(command.startswith("python -m harness") for command in commands):
                program += [f"subprocess.run({command!r}, shell=True, check=True)" for command in commands]
        if page == "docs/model.md":  # its last example fits a model of its own
            program.append("model = harness.load('runs/table/model')")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(program)], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def folder(tmp_path):
    for name, rows, seed in [("wing", 60, 0), ("new", 5, 1), ("rans", 20, 2), ("euler", 40, 3), ("panel", 60, 4)]:
        frame = wing_frame(rows, seed)
        for output in ("CL", "CD") if name == "rans" else ():
            frame[f"d{output}_dalpha"] = (wing_at(frame["alpha"] + 1e-6, frame["Mach"])[output] - frame[output]) / 1e-6
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


@pytest.mark.long
def test_from_the_readme_to_an_exported_and_plotted_model(folder):
    subprocess.run([sys.executable, "-m", "harness.run", "study=smoke"], cwd=folder, check=True, capture_output=True)
    follow(folder, "README.md", "docs/model.md", "docs/export.md", "docs/report.md", "docs/errors.md")
    assert {"predicted.xlsx", "wing.c", "map.pdf", "shared_reports"} <= {path.name for path in folder.iterdir()}


@pytest.mark.long
@pytest.mark.parametrize("page", ["python", "few_runs", "fields"])
def test_a_guide(folder, page):
    follow(folder, f"docs/{page}.md")
