"""Forward and backward passes of one network over a chunk of a batch.

Activations are [units + 1, STRIDE]: vectors run along the batch, so no width needs padding. The last row is all ones,
which makes the bias one more row of the weights. Functions take pointers, whose types are named here for the reader.
"""

from typing import Any, TypeAlias

import numpy as np

from trainables.kernels import cpu_tiles as tiles
from trainables.kernels.compiling import helper
from trainables.kernels.cpu_tiles import LANES, SPAN, TILE, at, power_of_two

Floats: TypeAlias = Any
Ints: TypeAlias = Any
f32 = np.float32

CHUNK = 128  # rows of a batch at a time: a network's activations stay in the cache
STRIDE = CHUNK + 16  # not a power of two, or the rows would fight over the same cache sets
RELU, SILU, GELU, TANH = range(4)
SET, ADD, TO_INPUTS = range(3)  # the modes of `backward`

# A stack's description is a run of integers: these fields, then its layer sizes. Places count floats in the workspace.
WEIGHTS_AT, COPY_SIZE, UNITS_AT, COPY_UNITS, SLOPES_OFFSET, SPARE_AT, SPARE_SIZE, ACTIVATION, LAYERS, SIZES = range(10)


@helper
def product(
    out: Floats, a: Floats, a_row: int, a_step: int, b: Floats, stride: int, shape: Any, finish: int, other: Floats
) -> None:
    """out = A @ b, where A[r, k] = a[r * a_row + k * a_step] and `shape` is (rows, depth, columns).

    Whole vectors are read and written, so the rows of `b`, `out` and `other`, `stride` apart, must be padded.
    """
    rows, depth, columns = shape
    column = 0
    while column < columns:
        wide = columns - column > (SPAN - 1) * LANES
        for row in range(0, rows, TILE):
            place = row * stride + column
            to, left, right, beside = at(out, place), at(a, row * a_row), at(b, column), at(other, place)
            if wide:
                tiles.wide_product_tile(to, left, a_row, a_step, right, stride, rows - row, depth, finish, beside)
            else:
                tiles.narrow_product_tile(to, left, a_row, a_step, right, stride, rows - row, depth, finish, beside)
        column += SPAN * LANES if wide else LANES


@helper
def dots(out: Floats, a: Floats, b: Floats, stride: int, shape: Any, add: bool) -> None:
    """out (+)= a @ b.T, where `shape` is (rows, length, columns) and the length is padded with zeros."""
    rows, length, columns = shape
    vectors, row = (length + LANES - 1) // LANES, 0
    while row < rows:
        tall = rows - row >= SPAN
        for column in range(0, columns, TILE):
            to, left, right = at(out, row * columns + column), at(a, row * stride), at(b, column * stride)
            if tall:
                tiles.tall_dot_tile(to, columns, left, right, stride, columns - column, vectors, add)
            else:
                tiles.flat_dot_tile(to, columns, left, right, stride, columns - column, vectors, add)
        row += SPAN if tall else 1


@helper
def exp(x: Any) -> Any:
    """Within float32 rounding of e ** x, in arithmetic that LLVM can vectorise."""
    x = f32(-80) if x < f32(-80) else f32(80) if x > f32(80) else x
    whole = np.rint(x * f32(1.4426950408889634))
    r = x - whole * f32(0.6931471805599453)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
    return (f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))) * power_of_two(whole)


@helper
def sigmoid(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-x))


@helper
def softplus(x: Any) -> Any:
    """Only reported losses use it, so six digits are enough: log(1 + e) is 2 atanh(e / (2 + e))."""
    e = exp(-abs(x))
    t = e / (f32(2) + e)
    s = t * t
    series = f32(1) + s * (f32(1 / 3) + s * (f32(1 / 5) + s * (f32(1 / 7) + s * (f32(1 / 9) + s * f32(1 / 11)))))
    return (f32(0) if x < 0 else x) + f32(2) * t * series


@helper
def activate(units: Floats, slopes: Floats, count: int, width: int, kind: int) -> None:
    """Apply a smooth activation in place, and keep its slope. All three are built on one sigmoid."""
    linear = f32(1) if kind == SILU else f32(2) if kind == TANH else f32(1.5957691216057308)
    cubic = f32(0.07135481627260025) if kind == GELU else f32(0)
    for unit in range(count):
        values, slope = at(units, unit * STRIDE), at(slopes, unit * STRIDE)
        for b in range(width):
            z = values[b]
            s = sigmoid(z * (linear + cubic * z * z))
            rise = s * (f32(1) - s) * (linear + f32(3) * cubic * z * z)
            values[b] = f32(2) * s - f32(1) if kind == TANH else z * s
            slope[b] = f32(2) * rise if kind == TANH else s + z * rise


@helper
def output_of(stack: Ints, copy: int, work: Floats) -> Floats:
    """Where `forward` leaves a copy's outputs, and where `backward` expects the loss's gradient to them."""
    outputs = stack[SIZES + stack[LAYERS]]
    return at(work, stack[UNITS_AT] + (copy + 1) * stack[COPY_UNITS] - (outputs + 1) * STRIDE)


@helper
def forward(stack: Ints, copy: int, weights: Floats, work: Floats, below: Floats, width: int) -> None:
    matrix = at(weights, stack[WEIGHTS_AT] + copy * stack[COPY_SIZE])
    units = at(work, stack[UNITS_AT] + copy * stack[COPY_UNITS])
    for layer in range(stack[LAYERS]):
        rows, columns = stack[SIZES + layer] + 1, stack[SIZES + layer + 1]
        hidden = layer + 1 < stack[LAYERS]
        finish = tiles.RECTIFY if hidden and stack[ACTIVATION] == RELU else tiles.PLAIN
        product(units, matrix, np.int64(1), columns, below, np.int64(STRIDE), (columns, rows, width), finish, units)
        if hidden and stack[ACTIVATION] != RELU:
            activate(units, at(units, stack[SLOPES_OFFSET]), columns, width, stack[ACTIVATION])
        below, units, matrix = units, at(units, (columns + 1) * STRIDE), at(matrix, rows * columns)


@helper
def backward(
    stack: Ints, copy: int, weights: Floats, work: Floats, inputs: Floats, width: int, gradient: Floats, mode: int
) -> Floats:
    """With mode SET or ADD, put the weights' gradient in `gradient`. With TO_INPUTS, return the inputs' instead."""
    place = stack[WEIGHTS_AT] + (copy + 1) * stack[COPY_SIZE]
    units = above = output_of(stack, copy, work)
    stride = np.int64(STRIDE)
    for layer in range(stack[LAYERS] - 1, -1, -1):
        rows, columns = stack[SIZES + layer] + 1, stack[SIZES + layer + 1]
        place -= rows * columns
        units = at(units, -rows * STRIDE) if layer else inputs
        if mode != TO_INPUTS:
            dots(at(gradient, place), units, above, stride, (rows, width, columns), mode == ADD)
        if layer or mode == TO_INPUTS:
            rectified = stack[ACTIVATION] == RELU
            finish = tiles.PLAIN if not layer else tiles.WHERE_OTHER_POSITIVE if rectified else tiles.TIMES_OTHER
            other = units if rectified else at(units, stack[SLOPES_OFFSET])
            below = at(work, stack[SPARE_AT] + layer % 2 * stack[SPARE_SIZE])
            shape = (rows - 1, columns, width)
            product(below, at(weights, place), columns, np.int64(1), above, stride, shape, finish, other)
            above = below
    return above
