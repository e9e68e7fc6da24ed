import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import harness
from harness.data.table import Table
from harness.export import export
from harness.predict import predict
from harness.suggest import suggest
from harness.surrogate import table_files
from search_spaces.parsing import parse_words
from tests.surrogate.making import make_model, wing_frame, wing_table
from trainables.errors import UserError

ROOT = Path(__file__).parents[2]
CASES = pd.DataFrame({"case": ["a", "=b", "c"], "mach": [0.3, 0.5, 0.95], "alpha": [1, 2, 3]})
WORDS = {"model": "model", "data": "new.csv", "to": "out.csv"}


@pytest.fixture(autouse=True)
def in_a_folder_with_cases(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    CASES.to_csv("new.csv", index=False)


@pytest.mark.parametrize(
    ("to", "read"), [("out.csv", pd.read_csv), ("new/out.parquet", pd.read_parquet), ("out.XLSX", pd.read_excel)]
)
def test_the_file_gains_one_column_an_output(wing, capsys, to, read):
    predict(WORDS | {"to": to})
    pd.testing.assert_frame_equal(read(to), CASES.join(wing.predict(CASES)))
    assert "1 of 3 rows lie outside" in capsys.readouterr().out


def test_taken_names_and_intervals(wing):
    CASES.assign(CL=7.0, CL_predicted=8.0, outside="no").to_csv("new.csv", index=False)
    predict(WORDS | {"intervals": "0.8"})
    written = pd.read_csv("out.csv")
    assert list(written)[3:] == [
        *("CL", "CL_predicted", "outside", "CL_predicted_predicted", "CD"),
        *("CL_low", "CL_high", "CD_low", "CD_high", "outside_predicted"),
    ]
    assert (written["CL"] == 7).all() and written["outside_predicted"].tolist() == [False, False, True]
    np.testing.assert_allclose(written[["CL_high", "CD_high"]], wing.interval(CASES, 0.8)[1])


@pytest.mark.parametrize("to", ["out.csv", "out.parquet", "out.xlsx"])
def test_odd_names_stay_text(to):
    names = ["=1+1", "α|$", "rms[Rho]", '<b>,"x"']
    frame = wing_frame(40).set_axis(names, axis=1)
    make_model(Table(frame, names[:2], names[2:]), {"name": "rbf"}).save("model")
    frame[names[:2]].to_parquet("new.parquet")
    predict(WORDS | {"data": "new.parquet", "to": to})
    assert list(harness.read_table(to)) == names
    if to.endswith("xlsx"):
        assert {cell.data_type for cell in openpyxl.load_workbook(to).active[1]} == {"s"}


def test_gaps_and_dates_in_other_columns_reach_a_sheet():
    extra = CASES.assign(note=[None, "x", None], load=[np.nan, 1.5, np.inf], day=pd.Timestamp("2024-03-01"))
    table_files.write_table(extra, Path("out.xlsx"))
    pd.testing.assert_frame_equal(pd.read_excel("out.xlsx"), extra, check_dtype=False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"to": "new.csv"}, "overwritten"),
        ({"to": "link.csv"}, "overwritten"),
        ({"data": "n*.csv", "to": "./new.csv"}, "overwritten"),
        ({"to": "out.txt"}, "ends in .csv"),
        ({"intervals": "90"}, "less than 1"),
        ({"intervals": "0.999"}, "too few held-out rows"),
        ({"interval": "0.9"}, "Did you mean 'intervals'"),
        ({"model": "nowhere"}, "no saved model"),
        ({"data": "bad.csv"}, "bad.csv, line 3, column 'alpha'"),
    ],
)
def test_a_refused_request_changes_nothing(words, message):
    Path("link.csv").symlink_to("new.csv")
    Path("bad.csv").write_text("alpha,Mach\n1,0.3\n,0.4\n")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    with pytest.raises(UserError, match=message):
        predict(WORDS | words)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_a_failed_write_keeps_the_earlier_file():
    Path("out.xlsx").write_text("earlier")
    with pytest.raises(UserError, match="cannot hold the text"):
        table_files.write_table(CASES.assign(note="\x07"), Path("out.xlsx"))
    assert Path("out.xlsx").read_text() == "earlier" and not list(Path().glob(".*"))


def test_suggest_chooses_among_a_files_cases_and_keeps_their_columns(capsys):
    suggest(WORDS | {"count": "5"})
    chosen = pd.read_csv("out.csv")
    assert list(chosen) == list(CASES) and chosen["case"][0] == "c"
    assert "Only 3 points" in capsys.readouterr().out


def test_a_small_file_is_predicted_without_importing_torch(wing):
    words = {key: str(Path(value).resolve()) for key, value in WORDS.items()}
    program = f"import sys; from harness.predict import predict; predict({words}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), CASES.join(wing.predict(CASES)))


def test_export_names_its_formats():
    with pytest.raises(UserError, match=r"ends in \.onnx, \.c or \.py"):
        export({"model": "model", "to": "new.csv"})


def test_a_mistake_ends_without_a_traceback(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "harness.predict", "model=m"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 2 and "to is needed" in done.stderr and "Traceback" not in done.stderr


def run_examples(page, names):
    manual = (ROOT / "docs" / page).read_text("utf-8")
    commands = re.findall(r"^python -m harness\.(predict|suggest|export) ([^#\n]*)", manual, re.MULTILINE)
    assert len(commands) >= 3
    for command, words in commands:
        globals()[command](parse_words(shlex.split(words)))
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        if "harness.fit" not in example:  # that one takes a minute; benchmarks/next_runs.py runs the same loop
            exec(example, names)
    return names


def test_the_manuals_examples_run():
    make_model(wing_table(120), {"name": "gp", "kernel": "gaussian"}, {"name": "rbf"}).save("runs/table/model")
    names = run_examples("model.md", {})

    # With CL fixed, drag rises with Mach alone, so the optimum is at the lowest Mach number.
    alpha, mach = names["best"].x
    assert names["best"].success and mach == pytest.approx(names["model"].bounds[1][0], abs=0.02)
    assert 1.3 * np.sin((alpha + 2) / 12) / np.sqrt(1 - mach**2) == pytest.approx(0.8, abs=2e-3)


def test_the_export_manuals_examples_run(wing, monkeypatch):
    wing.save("runs/table/model")
    monkeypatch.syspath_prepend(".")
    names = run_examples("export.md", {})
    del sys.modules["wing"]
    for name in ("y", "outputs"):
        np.testing.assert_allclose(np.ravel(names[name]), wing.predict([4.0, 0.5]), atol=1e-9)
    for name in ("dy", "jacobian"):
        np.testing.assert_allclose(np.squeeze(names[name]), wing.jacobian([4.0, 0.5]), atol=1e-9)
