"""One layer on the GPU, a tile at a time: forward, backward, and its gradient with Adam's step.

A sheet is the workspace of one copy for ROWS rows of a batch: [units, 2, ROWS], each unit's values and then its deltas
(the loss's derivatives by its sums). A layer's units are padded to whole tiles with zeros, so sheets need no masks.
Shapes are read from a table at run time, so one compiled kernel serves every width, depth and batch size.
"""

import triton
import triton.language as tl

from trainables.optimisers import Adam

ROWS = tl.constexpr(64)  # the height of a Hopper warp group's product
UNIT = tl.constexpr(2 * ROWS.value)
THIN, WIDE = tl.constexpr(16), tl.constexpr(64)  # a tile's side: thin for at most THIN units
DEEP = tl.constexpr(ROWS.value // 2)  # the most terms of a sum in one product
RUN = tl.constexpr(1024)  # the parameters that Adam steps at a time
LAYER_FIELDS = tl.constexpr(7)
BETA1, BETA2, EPSILON = map(tl.constexpr, (*Adam.betas, Adam.epsilon))


@triton.jit
def read_layer(layers: tl.tensor, index: tl.tensor, copy: tl.tensor) -> tl.tuple:
    """Fan-in, fan-out, where the copy's matrix starts, where its two sides start in a sheet, and if it is hidden."""
    at = layers + index * LAYER_FIELDS
    matrix = tl.load(at + 2) + copy.to(tl.int64) * tl.load(at + 3)
    return tl.load(at), tl.load(at + 1), matrix, tl.load(at + 4) * UNIT, tl.load(at + 5) * UNIT, tl.load(at + 6) != 0


@triton.jit
def sigmoid(z: tl.tensor) -> tl.tensor:
    small = tl.exp(-tl.abs(z))
    return tl.where(z < 0, small, 1.0) / (1 + small)


@triton.jit
def _activate(z: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tuple:
    """A smooth activation's value and slope."""
    if ACTIVATION == "silu":
        s = sigmoid(z)
        value, slope = z * s, s * (1 + z * (1 - s))
    elif ACTIVATION == "gelu":
        s = sigmoid(z * (1.5957691216 + 0.0713548163 * z * z))
        value, slope = z * s, s * (1 + z * (1 - s) * (1.5957691216 + 0.2140644489 * z * z))
    else:
        tl.static_assert(ACTIVATION == "tanh")
        q = z * z  # near zero the sigmoid's form cancels, and the series is exact in float32
        series = z + z * q * (-1 / 3 + q * (2 / 15 + q * (-17 / 315 + q * (62 / 2835))))
        value = tl.where(q < 0.0625, series, 2 * sigmoid(2 * z) - 1)
        slope = 1 - value * value
    return value, slope


@triton.jit
def _sweep(
    sheet: tl.tensor,
    weights: tl.tensor,
    layer: tl.tuple,
    BACK: tl.constexpr,
    K: tl.constexpr,
    N: tl.constexpr,
    ACTIVATION: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Carry a sheet's values forward through a layer, or its deltas back: N units at a time, K terms a product."""
    fan_in, fan_out, matrix, below, above, hidden = layer
    if BACK:
        terms, units, source, target = fan_out, fan_in, sheet + above + ROWS, sheet + below
    else:
        terms, units, source, target = fan_in, fan_out, sheet + below, sheet + above
    row = tl.arange(0, ROWS)[:, None]
    # Addresses hoisted out of this loop would spill registers.
    for first_unit in tl.range(0, units, N, disable_licm=True):
        unit = first_unit + tl.arange(0, N)[None, :]
        total = tl.full((ROWS, N), 0, tl.float32)
        for first_term in range(0, terms, K):
            term = first_term + tl.arange(0, K)
            at = unit * fan_out + term[:, None] if BACK else term[:, None] * fan_out + unit
            tile = tl.load(weights + matrix + at, (term[:, None] < terms) & (unit < units), 0.0)
            total = tl.dot(tl.load(source + term[None, :] * UNIT + row), tile, total, input_precision=PRECISION)
        values = target + unit * UNIT + row
        if BACK:
            if ACTIVATION == "relu":
                tl.store(values + ROWS, tl.where(tl.load(values) > 0, total, 0.0))
            else:
                tl.store(values + ROWS, total * tl.load(values + ROWS))
        else:
            total += tl.load(weights + matrix + fan_in * fan_out + unit, unit < units, 0.0)
            if ACTIVATION == "relu":
                value = tl.where(total < 0, 0.0, total)  # a maximum would hide a NaN
            else:
                value, slope = _activate(total, ACTIVATION)
                if hidden:
                    tl.store(values + ROWS, slope)  # the slope waits where the delta will go
            tl.store(values, tl.where(hidden, value, total))


@triton.jit
def sweep(
    sheet: tl.tensor,
    weights: tl.tensor,
    layer: tl.tuple,
    BACK: tl.constexpr,
    ACTIVATION: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    tl.debug_barrier()  # other threads of this program wrote the layer's source
    tiling = 2 * (layer[BACK] > THIN) + (layer[1 - BACK] > THIN)
    for case in tl.static_range(4):
        if tiling == case:
            _sweep(
                sheet,
                weights,
                layer,
                BACK,
                DEEP if case // 2 else THIN,
                WIDE if case % 2 else THIN,
                ACTIVATION,
                PRECISION,
            )


@triton.jit
def _gradient(
    sheets: tl.tuple,
    gradients: tl.tensor,
    layer: tl.tuple,
    top: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    sheet, sheet_count, sheet_size = sheets
    fan_in, fan_out, matrix, below, above, _ = layer
    source, row = top + tl.arange(0, M)[:, None], tl.arange(0, DEEP)
    for first_unit in tl.range(0, fan_out, N, disable_licm=True):
        unit = first_unit + tl.arange(0, N)
        total, delta_sums = tl.full((M, N), 0, tl.float32), tl.full((DEEP, N), 0, tl.float32)
        for half in range(2 * sheet_count):
            part = sheet + half // 2 * sheet_size + half % 2 * DEEP
            deltas = tl.load(part + above + ROWS + unit[None, :] * UNIT + row[:, None])
            values = tl.load(part + below + source * UNIT + row[None, :])
            total = tl.dot(values, deltas, total, input_precision=PRECISION)
            delta_sums += deltas
        column = gradients + matrix + unit
        tl.store(column[None, :] + source * fan_out, total, (source < fan_in) & (unit[None, :] < fan_out))
        if top + M >= fan_in:
            tl.store(column + fan_in * fan_out, tl.sum(delta_sums, 0), unit < fan_out)


@triton.jit
def _adam(state: tl.tuple, start: tl.tensor, count: tl.tensor, numbers: tl.tensor) -> None:
    weights, means, squares, gradients = state
    rate, shrink, correction = tl.load(numbers + 1), tl.load(numbers + 2), tl.load(numbers + 3)
    for first in range(0, count, RUN):
        at, mask = start + first + tl.arange(0, RUN), tl.arange(0, RUN) < count - first
        weight, gradient = tl.load(weights + at, mask, 0.0), tl.load(gradients + at, mask, 0.0)
        mean, square = tl.load(means + at, mask, 0.0), tl.load(squares + at, mask, 0.0)
        tl.debug_barrier()  # the thread that reads an element need not be the one that writes it
        mean += (1 - BETA1) * (gradient - mean)
        square = BETA2 * square + (1 - BETA2) * gradient * gradient
        weight -= rate * mean / (tl.sqrt(square * correction) + EPSILON) + shrink * weight
        tl.store(means + at, mean, mask)
        tl.store(squares + at, square, mask)
        tl.store(weights + at, weight, mask)


@triton.jit
def update(
    sheets: tl.tuple, state: tl.tuple, layer: tl.tuple, top: tl.tensor, numbers: tl.tensor, PRECISION: tl.constexpr
) -> None:
    """Step a band of a matrix, WIDE rows from row `top`, by its gradient over all of a copy's sheets.

    The last band takes in the biases. A band is contiguous, which spares Adam an address register for each element.
    """
    fan_in, fan_out, matrix, _, _, _ = layer
    tiling = 2 * (fan_in > THIN) + (fan_out > THIN)
    for case in tl.static_range(4):
        if tiling == case:
            _gradient(sheets, state[3], layer, top, WIDE if case // 2 else THIN, WIDE if case % 2 else THIN, PRECISION)
    tl.debug_barrier()
    height = tl.where(top + WIDE < fan_in, WIDE, fan_in + 1 - top)
    _adam(state, matrix + top * fan_out, height * fan_out, numbers)
