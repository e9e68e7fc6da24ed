"""A symmetric body at the opposite angle has the mirrored field. Where the rows show this, it gives cases for free.

They matter most between zero and the smallest angle that was run, where a model would otherwise extrapolate.
Rows cannot prove a symmetry, so a study should try fits both with and without it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from trainables.families.snapshots import distinct
from trainables.task import Rows

PROBED_CASES, LEAST_ANGLES = 24, 6
MATCH = 1e-3  # of the coordinates' ranges: how near to a point its partner's image must lie
REACH = 0.25  # of the angle's range: how far past it images are kept
LEAST_CORRELATION = 0.7  # between the sizes of the angle and of the asymmetry
MOST_SLOPE_RATIO = 3  # asymmetry may grow so much faster at some angle than at a typical one
MOST_INTERCEPT = 0.35  # of the asymmetry at the smaller angles: what may remain when it is extrapolated to zero


class Symmetry(NamedTuple):
    coordinate: int  # these two features change sign
    angle: int
    parity: np.ndarray  # [outputs]: 1 as for pressure, or -1 as for a force across the plane


def with_mirror_images(rows: Rows) -> Rows:
    symmetry = find_symmetry(rows)
    if symmetry is None:
        return rows
    sources = np.flatnonzero(_image_is_near(rows.x[:, symmetry.angle]))
    both = rows[np.concatenate([np.arange(len(rows)), sources])]
    both.x[len(rows) :, [symmetry.coordinate, symmetry.angle]] *= -1
    both.y[len(rows) :] *= symmetry.parity
    return replace(both, gradients=None)


def find_symmetry(rows: Rows) -> Symmetry | None:
    low, high = rows.x.min(0), rows.x.max(0)
    planes = [n for n in rows.coordinates if abs(low[n] + high[n]) < MATCH * (high[n] - low[n])]
    if not planes:
        return None
    others = [n for n in range(len(low)) if n not in rows.coordinates]
    conditions, cases = distinct(rows.x[:, others])
    for angle, values in zip(others, conditions.T, strict=True):
        ranks = np.unique(np.linspace(0, len(values) - 1, PROBED_CASES).astype(int))
        probed = np.argsort(abs(values))[ranks]
        if len(np.unique(abs(values[probed]))) < LEAST_ANGLES or not _image_is_near(values).any():
            continue
        fields = [rows[np.flatnonzero(cases == case)] for case in probed]
        for coordinate in planes:
            parity = _parity(fields, abs(values[probed]), coordinate)
            if parity is not None:
                return Symmetry(coordinate, angle, parity)
    return None


def _image_is_near(angles: np.ndarray) -> np.ndarray:
    reach = REACH * np.ptp(angles)
    return (angles.min() - reach <= -angles) & (-angles <= angles.max() + reach)


def _parity(fields: list[Rows], angles: np.ndarray, coordinate: int) -> np.ndarray | None:
    """Each output's parity, if the points are symmetric and the fields become so as the rising `angles` near zero."""
    images = [_mirrored_values(field, coordinate) for field in fields]
    pairs = [(field.y, image) for field, image in zip(fields, images, strict=True) if image is not None]
    if len(pairs) < len(fields):
        return None
    values, image = pairs[0]
    parity = np.where((values * image).sum(0) < 0, -1, 1)
    asymmetry = np.array([abs(values - parity * image).mean(0) for values, image in pairs])  # linear in a shock's shift
    spread = np.vstack([field.y for field in fields]).std(0)
    asymmetry = asymmetry / np.where(spread > 0, spread, np.inf)
    if np.ptp(asymmetry.sum(1)) < MATCH or np.corrcoef(angles, asymmetry.sum(1))[0, 1] < LEAST_CORRELATION:
        return None
    return parity if all(_vanishes_at_zero(angles, column) for column in asymmetry.T) else None


def _vanishes_at_zero(angles: np.ndarray, asymmetry: np.ndarray) -> bool:
    slope = np.median(asymmetry[angles > 0] / angles[angles > 0])
    smaller = angles <= np.quantile(np.unique(angles), 1 / 3)
    intercept = np.polyfit(angles[smaller], asymmetry[smaller], 1)[1]
    in_proportion = (asymmetry <= MOST_SLOPE_RATIO * slope * angles + 0.02 * asymmetry.max() + MATCH).all()
    return bool(in_proportion and intercept <= MOST_INTERCEPT * asymmetry[smaller].mean() + MATCH)


def _mirrored_values(field: Rows, coordinate: int) -> np.ndarray | None:
    """The outputs at each point's mirror image, if the field has a point there."""
    places = list(field.coordinates)
    extent = np.ptp(field.x[:, places], axis=0)
    points = field.x[:, places] / np.where(extent > 0, extent, 1)
    images = points * np.where(np.array(places) == coordinate, -1, 1)
    distance, partner = KDTree(points).query(images)
    return field.y[partner] if np.quantile(distance, 0.95) < MATCH else None
