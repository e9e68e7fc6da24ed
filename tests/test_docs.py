"""The manual's own commands and Python, run as they stand but for shorter searches."""

import json
import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.processes import activated, free_port, serving
from tests.reading.test_records import su2
from tests.reading.test_zones import vspaero_loads
from tests.surrogate.making import make_model, wing_at, wing_frame, wing_table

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
    """The pages' blocks in order, as one Python program. Commands are run if the last is `python -m harness`."""
    program = ["import subprocess, pandas", "frame = pandas.read_csv('wing.csv')"]
    for page in pages:
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE):
            block = re.sub(r'(seconds=|"seconds": )\d+', r"\g<1>2", block).replace(
                "study=table", "study=table search.seconds=2"
            )
            commands = block.replace("\\\n", " ").splitlines()
            if language == "python":
                program.append(block)
            elif language == "yaml" and block.startswith("name: my_study"):
                (folder / "my_study.yaml").write_text(block)
            elif commands[-1].startswith("python -m harness"):
                program += [f"subprocess.run({command!r}, shell=True, check=True)" for command in commands]
        if page == "docs/model.md":  # its last example fits a model of its own
            program.append("model = harness.load('runs/table/model')")
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(program)], cwd=folder, env=activated(), capture_output=True, text=True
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
def test_mlflow_serves_a_model_beside_a_folder_of_polars(tmp_path):
    model, rows, port = make_model(wing_table()), wing_frame(3)[["Mach", "alpha"]], free_port()
    model.save(tmp_path / "runs/table/model")
    (tmp_path / "polars").mkdir()
    command = re.search(r"^.*mlflow models serve .*$", (ROOT / "docs/running.md").read_text(), re.MULTILINE)[0]
    body = json.dumps({"dataframe_records": rows.to_dict("records")})
    with serving(command, tmp_path, port), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        answer = json.load(connection.getresponse())
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), model.predict(rows))


def polar(reynolds):
    rows = wing_at(np.arange(-4.0, 12), 0.2 + reynolds / 2)[["alpha", "CL", "CD"]].to_string(index=False)
    return f"XFOIL Version 6.99\n\n Mach = 0.000  Re = {reynolds:.3f} e 6  Ncrit = 9.000\n\n{rows}\n"


@pytest.fixture
def solver_files(folder):
    runs = wing_frame(30)
    slopes = (wing_at(runs["alpha"] + 1e-6, runs["Mach"]) - runs)[["CL", "CD"]] / 1e-6
    adjoints = runs.join(slopes.add_prefix("d").add_suffix("_dx1")).rename(columns={"alpha": "x1", "Mach": "x2"})
    meshes = [wing_frame(20, seed).assign(mesh=mesh) for seed, mesh in enumerate(["coarse", "medium", "fine"])]
    files = {
        "adjoints.csv": adjoints.to_csv(index=False),
        "all.csv": pd.concat(meshes).to_csv(index=False),
        "in.dat": runs.iloc[:, :3].to_string(index=False, header=False),
        "out.dat": runs.iloc[:, 2:].to_string(index=False, header=False),
        "wing.lod": vspaero_loads(2) + vspaero_loads(4),
    }
    for n in range(1, 11):
        files[f"polars/{n}.txt"] = polar(n / 20)
        files[f"runs/{n}/forces_breakdown.dat"] = su2(n)
        files[f"runs/M0.{n % 3 + 5}_a{n}/surface_flow.csv"] = f"x,Cp\n0,1\n0.5,{-n / 10}\n1,0.1\n"
        files[f"a{n}/postProcessing/forceCoeffs/0/coefficient.dat"] = f"# Time Cd Cl\n1 0.5 0\n2 0.0{n} {n / 10}\n"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


@pytest.mark.long
@pytest.mark.parametrize("page", ["python", "few_runs", "fields", "polars", "data", "formats", "studies"])
def test_a_guide(solver_files, page):
    follow(solver_files, f"docs/{page}.md")
