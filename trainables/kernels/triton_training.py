"""The GPU kernel: a team of programs takes each fit through many steps.

A step has three phases of independent jobs: forward for each sheet, the loss and backward for each sheet, and an update
for each band of weights. A fit's jobs are numbered through all steps, and its team draws them in order from a counter.
A job starts once every job of the earlier phases has finished. Those were drawn by programs that are already running,
so the kernel cannot deadlock, however few programs the chip runs at once. No sum depends on who does which job.
"""

import triton
import triton.language as tl

from trainables.kernels.triton_layers import ROWS, THIN, UNIT, read_layer, sigmoid, sweep, update

COUNTER_STRIDE = tl.constexpr(16)  # a cache line each


@triton.jit
def _gather(sheet: tl.tensor, picked: tl.tensor, fan_in: tl.tensor) -> None:
    for first in range(0, fan_in, THIN):
        unit = first + tl.arange(0, THIN)[:, None]
        tl.store(sheet + unit * UNIT + tl.arange(0, ROWS)[None, :], tl.load(picked[None, :] + unit, unit < fan_in, 0.0))


@triton.jit
def _losses(
    sheet: tl.tensor,
    copies: tl.tuple,
    ends: tl.tuple,
    y: tl.tensor,
    share: tl.tensor,
    GATE: tl.constexpr,
    LABELLED: tl.constexpr,
    COPIES: tl.constexpr,
) -> tl.tuple:
    """Write the deltas of this copy's outputs and logit. Return the rows' L_f and this copy's part of their L_c."""
    copy, copy_count, copy_size = copies
    outputs, f_at, logit_at = ends
    this_copy = sheet + tl.arange(0, ROWS)
    every = this_copy[None, :] + (tl.arange(0, COPIES)[:, None] - copy) * copy_size
    real = tl.arange(0, COPIES)[:, None] < copy_count
    weight = share * tl.load(y + outputs + 1) / outputs
    if GATE == "none":
        gates, gate = 1.0, 1.0
    else:
        logits, logit = tl.load(every + logit_at, real, -float("inf")), tl.load(this_copy + logit_at)
        if GATE == "softmax":
            top = tl.max(logits, 0)
            gates = tl.exp(logits - top[None, :])
            total = tl.sum(gates, 0)
            gates, gate = gates / total[None, :], tl.exp(logit - top) / total
        else:
            gates, gate = sigmoid(logits), sigmoid(logit)

    squares, by_gate, surprise = tl.full((ROWS,), 0, tl.float32), tl.full((ROWS,), 0, tl.float32), 0.0
    for output in range(outputs):
        at = f_at + output * UNIT
        predicted = tl.sum(gates * tl.load(every + at, real, 0.0), 0)
        error = predicted - tl.load(y + output)
        squares += error * error
        tl.store(this_copy + at + ROWS, 2 * weight * error * gate)
        if GATE != "none" and not LABELLED:
            f = tl.load(this_copy + at)
            by_gate += error * (f - predicted if GATE == "softmax" else f * sigmoid(-logit))

    if LABELLED:
        chosen = tl.load(y + outputs) == copy
        tl.store(this_copy + logit_at + ROWS, share * (gate - chosen.to(tl.float32)))
        if GATE == "softmax":
            surprise = tl.where(chosen, top - logit + tl.log(total), 0.0)
        else:
            surprise = tl.maximum(tl.where(chosen, -logit, logit), 0.0) + tl.log(1 + tl.exp(-tl.abs(logit)))
    elif GATE != "none":
        tl.store(this_copy + logit_at + ROWS, 2 * weight * gate * by_gate)
    return tl.sum(weight * squares), tl.sum(share * surprise)


# Triton would otherwise compile again whenever one of these is 1 or a multiple of 16.
_SIZES = [
    "team",
    "steps",
    "batch",
    "parameters",
    "fit_entries",
    "copies",
    "units",
    "depth",
    "layer_count",
    "band_count",
]


@triton.jit(do_not_specialize=_SIZES)
def train(
    weights: tl.tensor,  # [fits, parameters], as are the next three
    means: tl.tensor,
    squares: tl.tensor,
    gradients: tl.tensor,
    rows: tl.tensor,  # [fits, fit_entries]
    order: tl.tensor,  # [fits, steps, batch]
    numbers: tl.tensor,  # [fits, steps, 4]: a row's share, the corrected rate, the decay and the square's correction
    work: tl.tensor,  # [fits, copies, sheets, units, 2, ROWS]
    layers: tl.tensor,  # [layer_count, LAYER_FIELDS]: the `depth` layers of f, then those of c
    bands: tl.tensor,  # [band_count, 2]: a layer, and the band's first row in its matrix
    counters: tl.tensor,  # [fits, 2, COUNTER_STRIDE]: the jobs drawn and the jobs finished, from zero
    sums: tl.tensor,  # [fits, copies, sheets, 2]: L_f and L_c, from zero
    team: tl.tensor,
    steps: tl.tensor,
    batch: tl.tensor,
    parameters: tl.tensor,
    fit_entries: tl.tensor,
    copies: tl.tensor,
    units: tl.tensor,
    depth: tl.tensor,
    layer_count: tl.tensor,
    band_count: tl.tensor,
    ACTIVATION: tl.constexpr,
    GATE: tl.constexpr,
    LABELLED: tl.constexpr,
    COPIES: tl.constexpr,  # a power of two, at least `copies`
    PRECISION: tl.constexpr,
) -> None:
    fit = (tl.program_id(0) // team).to(tl.int64)
    start = fit * parameters
    state = (weights + start, means + start, squares + start, gradients + start)
    sheet_count, sheet_size = (batch + ROWS - 1) // ROWS, units.to(tl.int64) * UNIT
    passes, copy_size = copies * sheet_count, sheet_count * sheet_size
    jobs = 2 * passes + copies * band_count
    work += fit * copies * copy_size
    drawn = counters + 2 * fit * COUNTER_STRIDE
    finished = drawn + COUNTER_STRIDE

    ticket, seen = tl.atomic_add(drawn, 1, sem="relaxed"), tl.full((), 0, tl.int64)
    while ticket < steps.to(tl.int64) * jobs:
        step, job = fit * steps + ticket // jobs, (ticket % jobs).to(tl.int32)
        phase = tl.minimum(job // passes, 2)
        job -= phase * passes
        while seen < ticket - job:
            seen = tl.atomic_add(finished, 0, sem="acquire")
        tl.debug_barrier()

        if phase == 2:
            copy, band = job % copies, bands + job // copies * 2
            sheets, top = (work + copy * copy_size, sheet_count, sheet_size), tl.load(band + 1)
            update(sheets, state, read_layer(layers, tl.load(band), copy), top, numbers + 4 * step, PRECISION)
        else:
            copy, sheet = job // sheet_count, work + job * sheet_size
            place = job % sheet_count * ROWS + tl.arange(0, ROWS)
            row = tl.load(order + step * batch + place, place < batch, -1)
            fan_in = tl.load(layers)
            _, outputs, _, _, f_at, _ = read_layer(layers, depth - 1, copy)
            picked = rows + fit * fit_entries + tl.maximum(row, 0).to(tl.int64) * (fan_in + outputs + 2)
            if phase == 0:
                _gather(sheet, picked, fan_in)
                for index in range(layer_count):
                    sweep(sheet, state[0], read_layer(layers, index, copy), 0, ACTIVATION, PRECISION)
            else:
                share = tl.where(row >= 0, tl.load(numbers + 4 * step), 0.0)
                ends = (outputs, f_at, read_layer(layers, layer_count - 1, copy)[4])
                l_f, l_c = _losses(
                    sheet, (copy, copies, copy_size), ends, picked + fan_in, share, GATE, LABELLED, COPIES
                )
                tl.atomic_add(sums + 2 * (fit * passes + job), l_f.to(tl.float64), copy == 0, sem="relaxed")
                tl.atomic_add(sums + 2 * (fit * passes + job) + 1, l_c.to(tl.float64), sem="relaxed")
                for later in range(1, layer_count):
                    if layer_count - later != depth:  # the inputs need no deltas
                        sweep(sheet, state[0], read_layer(layers, layer_count - later, copy), 1, ACTIVATION, PRECISION)

        tl.debug_barrier()  # one thread reports the job, after every thread's stores
        tl.atomic_add(finished, 1, sem="release")
        ticket = tl.atomic_add(drawn, 1, sem="relaxed")
