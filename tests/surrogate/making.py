"""Small trained models that the surrogate's tests share."""

import numpy as np
import pandas as pd

from harness.data.table import Table
from harness.surrogate import HeldOut, Part, Surrogate
from harness.surrogate.ensemble import Ensemble
from trainables.families import family
from trainables.model import fit_alone
from trainables.pack import Pack
from trainables.rarity import in_tail
from trainables.routes import PlainRoute
from trainables.settings import NetworkSettings
from trainables.task import Rows, Task


def wing_frame(count=240, seed=0):
    alpha, mach = np.random.default_rng(seed).uniform([-4, 0.2], [12, 0.7], (count, 2)).T
    return wing_at(alpha, mach)


def wing_at(alpha, mach):
    lift = 1.3 * np.sin((alpha + 2) / 12) / np.sqrt(1 - mach**2)
    return pd.DataFrame({"alpha": alpha, "Mach": mach, "CL": lift, "CD": 0.01 + 0.04 * lift**2 + 0.02 * mach**4})


def wing_table(count=240):
    return Table(wing_frame(count), ["alpha", "Mach"], ["CL", "CD"])


def train_part(table, trained, name="fcn", weight=1.0, seed=0, **settings):
    rows = Rows(table.x, table.y, in_tail(table.y, table.y), table.features, table.outputs)[trained]
    if issubclass(family(name), NetworkSettings):
        settings = {"widths": "2*12", "activation": "silu", "steps": 60, "lr": 0.02} | settings
    task = Task(family(name)(**settings), seed, rows, rows[:50], np.ptp(rows.y, axis=0))
    if isinstance(task.settings, NetworkSettings):
        pack = Pack([task], route=PlainRoute)
        pack.train()
        outcome = pack.outcome(0)
    else:
        outcome = fit_alone(task)
    return Part(name, settings, outcome.arrays, np.ones(len(table.outputs)) * weight)


def make_model(table, *recipes, held_share=0.25):
    """An equal ensemble of one fit a recipe, calibrated on rows that none of them trained on."""
    order = np.random.default_rng(0).permutation(len(table.frame))
    held, trained = np.split(order, [int(held_share * len(order))])
    recipes = recipes or [{}]
    parts = [
        train_part(table, trained, **{"weight": 1 / len(recipes), "seed": seed} | recipe)
        for seed, recipe in enumerate(recipes)
    ]
    return Surrogate.create(parts, table, trained, HeldOut(held, Ensemble(parts).predict(table.x[held])))


def labelled_table(count=160):
    """With a text input between the numeric ones."""
    frame = wing_frame(count).assign(flap=np.resize(["up", "down"], count))
    frame["CL"] += 0.4 * (frame["flap"] == "down")
    return Table(frame, ["alpha", "flap", "Mach"], ["CL", "CD"], {"flap": ["down", "up"]})


def table_of(x, y, **roles):
    inputs = [f"x{n}" for n in range(x.shape[1])]
    return Table(pd.DataFrame(x, columns=inputs).assign(y=y), inputs, ["y"], **roles)


def grid(*axes):
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])


def circle_rows(points=60, speeds=8):
    angle, speed = grid(np.linspace(0, 2 * np.pi, points, endpoint=False), np.linspace(0.1, 0.3, speeds)).T
    return np.column_stack([np.cos(angle), np.sin(angle), speed])


EVERY_FAMILY = {
    "fcn": {"activation": "gelu", "periodic": 1, "input_scale": "log", "output_scale": "log"},
    "clusternet": {"k": 2, "activation": "tanh"},
    "local": {"k": 3},
    "cgan": {"generator_inputs": 8, "lr": 1e-3},
    "gp": {"kernel": "matern32", "warp": 2, "envelope": True, "iterations": 3},
    "rbf": {},
}


def mixed_model(table):
    return make_model(table, *({"name": name, **settings} for name, settings in EVERY_FAMILY.items()))
