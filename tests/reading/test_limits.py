import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import UserError, read_table
from harness.reading import limits, lines, rows

TITLES = "a line of the title\n" * 401

CAPPED = """
import resource, sys
from harness import UserError, read_table

read_table(sys.argv[1])  # the imports and Arrow's pools come first
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 300_000_000,) * 2)
for path in sys.argv[2:]:
    try:
        print(len(read_table(path)), "rows")
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the size of the process from /proc")
def test_files_past_a_limit_are_refused_under_a_memory_cap(write, tmp_path, monkeypatch):
    text = pa.DictionaryArray.from_arrays([0] * 50_000, ["x" * 100_000])
    pq.write_table(pa.table({"label": text}), tmp_path / "text.parquet", store_schema=False)
    files = {
        write("1.5," * 10_000_000, "one_line"): "line 1 is longer than the limit of 1,000,000 bytes",
        write("x,y\r1,2\r3," + "4" * 20_000_000, "one_cell"): "line 3 is longer than the limit",
        write(("1.5," * 200_000 + "\n") * 20, "wide"): "200,000 columns, and the limit is 5,000",
        write("x,y\n1,2\n" + "\n" * 21_000_000, "blank"): "lines, and the limit is 20,000,000",
        write("VARIABLES=x\nZONE I=190000000\n190000000*1\n", "repeats"): "the limit is 20,000,000",
        tmp_path / "text.parquet": "bytes, and the limit is 2,000,000,000",
        write("x,y\r" + "1.25,2.5\r" * 200_000, "old_mac"): "200000 rows",
    }
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")  # the others reserve a gigabyte that they do not use
    command = [sys.executable, "-c", CAPPED, write("x,y\n1,2\n"), *files]
    answers = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    for expected, answer in zip(files.values(), answers, strict=True):
        assert expected in answer


@pytest.mark.parametrize(
    "titles", [TITLES, "".join(f"note number {i}\n" for i in range(401))], ids=["words", "counted"]
)
def test_a_table_that_starts_late_names_the_limit_and_can_be_pointed_at(read, titles):
    content = titles + "x,y\n" + "1,2\n" * 3
    with pytest.raises(UserError, match=r"line 403 .*limit of 400 lines.*data\.header"):
        read(content, drop_bad_rows=True)
    assert read(content, header=402) == {"x": [1] * 3, "y": [2] * 3}


def test_a_sheet_that_starts_late_does_too(tmp_path):
    book = openpyxl.Workbook()
    for row in [["title"]] * 401 + [["x", "y"], [1, 2]]:
        book.active.append(row)
    book.save(path := tmp_path / "late.xlsx")
    with pytest.raises(UserError, match="limit of 400 lines"):
        read_table(path)
    assert read_table(path, header=402).to_dict("list") == {"x": [1], "y": [2]}


def test_one_far_cell_does_not_widen_a_sheet_without_limit(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, 2], [3, 4]]:
        book.active.append(row)
    book.active["XFD3"] = "note"
    book.save(path := tmp_path / "wide.xlsx")
    with pytest.raises(UserError, match="the limit is 5,000"):
        read_table(path)


def test_any_number_of_comments_may_precede_the_names(read):
    assert read("# a remark\n" * 11_000 + "# x y\n1 2\n") == {"x": [1], "y": [2]}


def test_broken_lines_are_listed_up_to_a_limit(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_BROKEN_LINES", 2)
    with pytest.raises(UserError, match=r"line 4 .*limit of 2"):
        read("x,y\n1,2\n3,4\n5\n6\n7\n", drop_bad_rows=True)


def test_files_that_share_no_names_are_refused_before_they_are_joined(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    write("a,b\n1,2\n", "1.csv")
    write("c,d\n1,2\n", "2.csv")
    with pytest.raises(UserError, match="4 columns, and the limit is 3"):
        read_table(tmp_path / "*.csv")


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_a_line_may_be_as_long_as_the_limit_and_no_longer(read, monkeypatch, end):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 8)
    assert read(f"x,y{end}1,2{end}3,456789{end}")["y"] == [2, 456789]
    with pytest.raises(UserError, match="line 3 is longer"):
        read(f"x,y{end}1,2{end}3,4567890{end}")
