import pytest

from tests.surrogate.making import labelled_table, make_model, mixed_model, wing_table


@pytest.fixture(scope="session")
def wing():
    return make_model(wing_table(), {"steps": 300}, {"name": "rbf"})


@pytest.fixture(scope="session")
def mixed():
    return mixed_model(labelled_table())


@pytest.fixture
def saved(wing, tmp_path):
    wing.save(tmp_path / "model")
    return tmp_path / "model"
