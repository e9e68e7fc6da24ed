import openpyxl
import pandas as pd
import pytest

from harness import UserError, read_table
from harness.reading import Origin

ROWS = [["alpha", "CL"], [0, 0.125], [2, 1.375]]
TABLE = {"alpha": [0, 2], "CL": [0.125, 1.375]}


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_the_table_is_found_among_notes_titles_and_margins(workbook):
    rows = [["Tunnel run"], ["Mach", 0.3], [], *([None, *row] for row in ROWS)]
    frame = read_table(workbook(notes=[["Read me"], ["version", 2]], data=rows))
    assert frame.to_dict("list") == TABLE | {"Mach": [0.3, 0.3]}
    assert Origin.of(frame).locate(1).endswith("book.xlsx, sheet 'data', row 6")


def test_stored_numbers_are_not_mistaken_for_thousands(workbook):
    assert read_table(workbook(data=[["x", "y"], ["0,5", 1.375], ["1,5", 2.125]])).to_dict("list") == {
        "x": [0.5, 1.5],
        "y": [1.375, 2.125],
    }


def test_several_tables_need_a_choice(workbook):
    path = workbook(**{"Re=1e5": ROWS, "Re=2e5": ROWS})
    with pytest.raises(UserError, match=r"'Re=1e5', 'Re=2e5'.*data\.sheet"):
        read_table(path)
    with pytest.raises(UserError, match="no sheet 'Re=3e5'"):
        read_table(path, sheet="Re=3e5")
    assert list(read_table(path, sheet="re=2e5")["Re"]) == [2e5] * 2
    assert list(read_table(path, sheet="*")["Re"]) == [1e5, 1e5, 2e5, 2e5]


def test_parquet_keeps_a_named_index_alone(tmp_path):
    pd.DataFrame(TABLE).set_index("alpha").to_parquet(tmp_path / "named.parquet")
    pd.DataFrame(TABLE, index=[7, 3]).to_parquet(tmp_path / "filtered.parquet")
    for name in ("named", "filtered"):
        assert read_table(tmp_path / f"{name}.parquet").to_dict("list") == TABLE


def test_a_frame_that_was_read_can_be_edited_and_saved(write, tmp_path):
    frame = read_table(write("alpha,CL\n0,0.125\n2,9.5\n"))
    frame.loc[1, "CL"] = 1.375
    frame.to_parquet(tmp_path / "copy.parquet")
    assert read_table(tmp_path / "copy.parquet").to_dict("list") == TABLE
