import pytest

from harness import read_table


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.dat"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """The columns of a file with this content, as lists."""
    return lambda content, **options: read_table(write(content), **options).to_dict("list")
