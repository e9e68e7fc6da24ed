from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from harness.data.table import Table
from harness.plot import plot
from tests.surrogate.making import labelled_table, make_model, wing_frame
from trainables.errors import UserError

RBF = {"name": "rbf"}


def labelled_lines(axes):
    return {line.get_label(): line for line in axes.lines if not line.get_label().startswith("_")}


def test_curves_show_the_models_own_predictions_and_the_data_at_those_values(wing):
    data = wing_frame(40).assign(Mach=np.resize([0.3, 0.6, 0.45, 0.45], 40))
    settings = dict(matplotlib.rcParams)
    (axes,) = wing.plot("alpha", Mach=[0.3, 0.6], alpha=[-4, 30], outputs="cl", data=data).axes
    for mach in (0.3, 0.6):
        alpha, lift = labelled_lines(axes)[f"Mach = {mach}"].get_data()
        rows = pd.DataFrame({"alpha": alpha, "Mach": mach})
        np.testing.assert_allclose(lift, wing.predict(rows)["CL"].mask(wing.outside(rows)))
        assert np.isfinite(lift[40]) and np.isnan(lift[-1])
    assert sum(len(line.get_xdata()) for line in axes.lines if line.get_marker() == "o") == 20
    assert dict(matplotlib.rcParams) == settings


def test_the_command_draws_a_map(saved, tmp_path):
    plot({"model": str(saved), "x": "alpha", "y": "Mach", "outputs": "CD", "to": str(tmp_path / "map.png")})
    assert Image.open(tmp_path / "map.png").width > 600


def test_inputs_that_are_left_open_are_named_in_the_title():
    figure = make_model(labelled_table(), RBF).plot(flap="down")
    assert figure.get_suptitle().startswith("flap = down, Mach = 0.")
    assert [(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes] == [("alpha", "CL"), ("alpha", "CD")]


@pytest.mark.parametrize("moving", [0, 0.01])
def test_a_field_is_drawn_round_its_surface_even_if_its_points_move(moving):
    mach, angle = (axis.ravel() for axis in np.meshgrid(np.linspace(0.2, 0.6, 6), np.arange(40) / 6.4, indexing="ij"))
    angle = angle + moving * mach
    frame = pd.DataFrame({"Mach": mach, "x": np.cos(angle), "y": np.sin(angle), "Cp": mach * np.sin(angle)})
    model = make_model(replace(Table(frame, ["Mach", "x", "y"], ["Cp"]), coordinates=["x", "y"]), RBF)
    x, pressure = labelled_lines(model.plot(Mach=0.4).axes[0])["model, 90 % interval"].get_data()
    np.testing.assert_allclose(abs(pressure), 0.4 * np.sqrt(1 - x**2), atol=0.01)
    assert pressure.min() < -0.39 and pressure.max() > 0.39
    with pytest.raises(UserError, match=r"at\.x=VALUE"):
        model.plot(x=0.5)


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        ({"x": "alpah"}, "Did you mean 'alpha'"),
        ({"Mahc": 0.5}, "Did you mean 'Mach'"),
        ({"Mach": "fast"}, "finite number"),
        ({"x": "alpha", "alpha": 2}, "takes a range"),
        ({"x": "alpha", "y": "alpha"}, "two inputs"),
        ({"alpha": 1, "Mach": 0.5}, "No input is left"),
        ({"Mach": np.linspace(0, 1, 50)}, "1 to 12 values"),
        ({"outputs": ["CM"]}, "no column 'CM'"),
        ({"to": "wing.csv"}, "ends in .png"),
    ],
)
def test_a_wrong_request_names_its_fix(wing, asked, advice):
    with pytest.raises(UserError, match=advice):
        wing.plot(**asked)


def test_a_notebook_shows_the_error_and_names_stay_text():
    model = make_model(Table(wing_frame().rename(columns={"CL": "<i>"}), ["alpha", "Mach"], ["<i>"]), RBF)
    page = model._repr_html_()
    assert "<i>" not in page
    assert float(page.partition("&lt;i&gt;")[2].split()[0]) == pytest.approx(model.expected_rmse["<i>"], rel=0.05)
    assert model.plot()._repr_png_().startswith(b"\x89PNG")
