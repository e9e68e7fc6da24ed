"""Each family's gradient over one chunk of a batch, which the training loop has gathered into the workspace.

The chunk's rows are: the inputs, a row of ones, the outputs, then label, weight and share (see `Batch`). Each function
sets or adds to `gradient` as `mode` says, and adds to `losses`.
"""

import numpy as np

from trainables.kernels.compiling import helper
from trainables.kernels.cpu_layers import (
    ADD,
    SIZES,
    STRIDE,
    TO_INPUTS,
    Floats,
    Ints,
    backward,
    exp,
    f32,
    forward,
    output_of,
    sigmoid,
    softplus,
)
from trainables.kernels.cpu_tiles import at

# The plan is a run of integers: these fields, then each stack's description. WIDTH, MODE, STREAM and DRAW are those of
# the chunk in hand.
FAN_IN, OUTPUTS, PARAMETERS, STREAMS, BATCH, COPIES, SIGMOID, LABELLED, SCRATCH_AT, NOISE_AT, NOISE_DRAWS = range(11)
STACKS, WIDTH, MODE, STREAM, DRAW = range(11, 16)
FIRST_STACK, STACK_FIELDS = 16, 32


@helper
def targets(plan: Ints, work: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The chunk's outputs, labels, weights and shares."""
    y = at(work, (plan[FAN_IN] + 1) * STRIDE)
    label = at(y, plan[OUTPUTS] * STRIDE)
    return y, label, at(label, STRIDE), at(label, 2 * STRIDE)


@helper
def squared_error(plan: Ints, work: Floats, predicted: Floats) -> np.float32:
    """Return L_f, and replace the predictions by its gradient. A target that is NaN is unknown, and costs nothing."""
    y, _, weight, _ = targets(plan, work)
    total, scale, width = f32(0), f32(1) / f32(plan[OUTPUTS]), plan[WIDTH]
    for output in range(plan[OUTPUTS]):
        values, true = at(predicted, output * STRIDE), at(y, output * STRIDE)
        for b in range(width):
            error = values[b] - true[b] if true[b] == true[b] else f32(0)
            total += error * error * weight[b]
            values[b] = f32(2) * scale * error * weight[b]
    return total * scale


def separate(plan: Ints, weights: Floats, gradient: Floats, work: Floats, losses: Floats) -> None:
    """One network for each stream: the FCN, and local experts."""
    stack, copy = at(plan, FIRST_STACK), plan[STREAM]
    forward(stack, copy, weights, work, work, plan[WIDTH])
    losses[0] += squared_error(plan, work, output_of(stack, copy, work))
    backward(stack, copy, weights, work, work, plan[WIDTH], gradient, plan[MODE])


@helper
def open_gates(plan: Ints, gates: Ints, work: Floats, c: Floats) -> np.float32:
    """Fill c [k, STRIDE], replace the gates' logits by L_c's gradient, and return L_c."""
    _, label, _, share = targets(plan, work)
    k, width, loss = plan[COPIES], plan[WIDTH], f32(0)
    top, total = at(c, k * STRIDE), at(c, (k + 1) * STRIDE)
    for b in range(width):
        top[b], total[b] = -np.inf, 0
    if not plan[SIGMOID]:
        for j in range(k):
            logit = output_of(gates, j, work)
            for b in range(width):
                top[b] = logit[b] if logit[b] > top[b] else top[b]
        for j in range(k):
            logit = output_of(gates, j, work)
            for b in range(width):
                total[b] += exp(logit[b] - top[b])
        for b in range(width):
            loss += share[b] * np.log(total[b])
    for j in range(k):
        logit, gate = output_of(gates, j, work), at(c, j * STRIDE)
        if plan[SIGMOID]:
            for b in range(width):
                gate[b] = sigmoid(logit[b])
                loss += share[b] * softplus(-logit[b] if label[b] == f32(j) else logit[b])
        else:
            for b in range(width):
                gate[b] = exp(logit[b] - top[b]) / total[b]
                loss += share[b] * (top[b] - logit[b] if label[b] == f32(j) else f32(0))
        for b in range(width):
            logit[b] = share[b] * (gate[b] - f32(label[b] == f32(j)))
    return loss


def mixture(plan: Ints, weights: Floats, gradient: Floats, work: Floats, losses: Floats) -> None:
    """The ClusterNet."""
    experts, gates = at(plan, FIRST_STACK), at(plan, FIRST_STACK + STACK_FIELDS)
    k, outputs, width = plan[COPIES], plan[OUTPUTS], plan[WIDTH]
    predicted = at(work, plan[SCRATCH_AT])
    error, c = at(predicted, outputs * STRIDE), at(predicted, 2 * outputs * STRIDE)
    for j in range(k):
        forward(gates, j, weights, work, work, width)
    losses[1] += open_gates(plan, gates, work, c) * f32(plan[LABELLED])
    for place in range(outputs * STRIDE):
        predicted[place] = 0
    for j in range(k):
        forward(experts, j, weights, work, work, width)
        f, gate = output_of(experts, j, work), at(c, j * STRIDE)
        for row in range(0, outputs * STRIDE, STRIDE):
            for b in range(width):
                predicted[row + b] += f[row + b] * gate[b]
    for place in range(outputs * STRIDE):
        error[place] = predicted[place]
    losses[0] += squared_error(plan, work, error)
    for j in range(k - 1, -1, -1):  # the last expert's activations are still in the cache
        f, gate, logit = output_of(experts, j, work), at(c, j * STRIDE), output_of(gates, j, work)
        for row in range(0, outputs * STRIDE, STRIDE):
            if not plan[LABELLED]:
                for b in range(width):
                    rival = gate[b] * f[row + b] if plan[SIGMOID] else predicted[row + b]
                    logit[b] = (logit[b] if row else f32(0)) + error[row + b] * gate[b] * (f[row + b] - rival)
            for b in range(width):
                f[row + b] = error[row + b] * gate[b]
        backward(experts, j, weights, work, work, width, gradient, plan[MODE])
        backward(gates, j, weights, work, work, width, gradient, plan[MODE])


@helper
def copy_rows(to: Floats, source: Floats, source_stride: int, rows: int, width: int) -> None:
    for row in range(rows):
        for b in range(width):
            to[row * STRIDE + b] = source[row * source_stride + b]


@helper
def cross_entropy(gradient: Floats, logit: Floats, sign: float, weight: Floats, width: int) -> np.float32:
    """The loss softplus(sign * logit), and its gradient."""
    loss = f32(0)
    for b in range(width):
        loss += weight[b] * softplus(sign * logit[b])
        gradient[b] = weight[b] * sign * sigmoid(sign * logit[b])
    return loss


def adversarial(plan: Ints, weights: Floats, gradient: Floats, work: Floats, losses: Floats) -> None:
    """The conditional GAN."""
    generator, judge = at(plan, FIRST_STACK), at(plan, FIRST_STACK + STACK_FIELDS)
    fan_in, outputs, width, first, stride = plan[FAN_IN], plan[OUTPUTS], plan[WIDTH], plan[STREAM], np.int64(STRIDE)
    y, _, weight, _ = targets(plan, work)
    logit = at(work, plan[SCRATCH_AT])
    seed = at(logit, STRIDE)
    row = at(seed, (generator[SIZES] + 1) * STRIDE)
    noise = at(work, plan[NOISE_AT] + plan[DRAW] % plan[NOISE_DRAWS])
    copy_rows(seed, work, stride, fan_in, width)
    copy_rows(at(seed, fan_in * STRIDE), noise, plan[NOISE_DRAWS] + STRIDE, generator[SIZES] - fan_in, width)
    forward(generator, first, weights, work, seed, width)
    fake, verdict = output_of(generator, first, work), output_of(judge, first, work)

    copy_rows(row, work, stride, fan_in, width)
    for real in (True, False):
        copy_rows(at(row, fan_in * STRIDE), y if real else fake, stride, outputs, width)
        forward(judge, first, weights, work, row, width)
        copy_rows(logit, verdict, stride, np.int64(1), width)
        losses[1] += cross_entropy(verdict, logit, f32(-1 if real else 1), weight, width)
        backward(judge, first, weights, work, row, width, gradient, plan[MODE] if real else ADD)

    losses[0] += cross_entropy(verdict, logit, f32(-1), weight, width)
    to_row = backward(judge, first, weights, work, row, width, gradient, np.int64(TO_INPUTS))
    copy_rows(fake, at(to_row, fan_in * STRIDE), stride, outputs, width)
    backward(generator, first, weights, work, seed, width, gradient, plan[MODE])
