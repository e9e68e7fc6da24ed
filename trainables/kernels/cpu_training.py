"""One fit's training loop, and the optimisers' updates."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from trainables.kernels import cpu_families as fields
from trainables.kernels.compiling import helper, intrinsic
from trainables.kernels.cpu_families import BATCH, FAN_IN, FIRST_STACK, OUTPUTS, PARAMETERS, STACK_FIELDS, STREAMS
from trainables.kernels.cpu_layers import ADD, CHUNK, LAYERS, SET, SIZES, STRIDE, Floats, Ints, dots, f32, product
from trainables.kernels.cpu_tiles import FLOATS, LANES, PLAIN, at

# The optimiser's numbers for the step in hand.
RATE, DECAY, BETA1, BETA2, EPSILON, MEMORY, UNBIAS1, UNBIAS2 = range(8)

_INTS, _DOUBLES = types.CPointer(types.int64), types.CPointer(types.float64)
GRADIENT = types.void(_INTS, FLOATS, FLOATS, FLOATS, _DOUBLES)
UPDATE = types.void(_INTS, FLOATS, FLOATS, types.CPointer(FLOATS), _DOUBLES)
TRAIN = types.void(
    *(types.voidptr, types.voidptr, _INTS, FLOATS, FLOATS, FLOATS, types.CPointer(FLOATS), _DOUBLES),
    *(FLOATS, types.CPointer(types.int32), _DOUBLES, types.int64, types.int64, _DOUBLES),
)


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call a compiled function by address, so that each family and optimiser is compiled only if it is used."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> None:
        values = [builder.extract_value(given[1], index) for index in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.bitcast(given[0], kind.as_pointer()), values)

    return types.void(address, arguments), generate


@helper
def gather(plan: Ints, work: Floats, rows: Floats, order: Ints, count: int, share: float) -> None:
    """Turn `count` rows of the table into columns of the chunk. Padding repeats a row, with no weight."""
    fan_in = plan[FAN_IN]
    columns = fan_in + plan[OUTPUTS] + 2
    weights, shares = at(work, columns * STRIDE), at(work, (columns + 1) * STRIDE)
    for b in range(plan[fields.WIDTH]):
        row = at(rows, order[min(b, count - 1)] * columns)
        for column in range(columns):
            work[(column + (column >= fan_in)) * STRIDE + b] = row[column]
        shares[b] = share if b < count else 0
        weights[b] *= shares[b]


def train(
    find_gradient: Any, update: Any, plan: Ints, weights: Floats, gradient: Floats, work: Floats, state: Any,
    numbers: Floats, rows: Floats, order: Ints, rates: Floats, done: int, steps: int, losses: Floats,
) -> None:  # fmt: skip
    for step in range(steps):
        for stream in range(plan[STREAMS]):
            batch, size = at(order, (step * plan[STREAMS] + stream) * plan[BATCH]), plan[BATCH]
            while batch[size - 1] < 0:
                size -= 1
            for start in range(0, size, CHUNK):
                count = min(CHUNK, size - start)
                plan[fields.WIDTH] = (count + LANES - 1) // LANES * LANES
                plan[fields.MODE], plan[fields.STREAM] = ADD if start else SET, stream
                plan[fields.DRAW] = (done + step) * plan[BATCH] + start
                gather(plan, work, rows, at(batch, start), count, f32(1 / (size * plan[STREAMS])))
                call(find_gradient, (plan, weights, gradient, work, losses))
        numbers[RATE] = rates[step]
        numbers[UNBIAS1] = 1 / (1 - numbers[BETA1] ** float(done + step + 1))
        numbers[UNBIAS2] = 1 / (1 - numbers[BETA2] ** float(done + step + 1))
        call(update, (plan, weights, gradient, state, numbers))


@helper
def adam_direction(gradient: Floats, mean: Floats, square: Floats, count: int, numbers: Floats) -> None:
    """Update both moments, and replace the gradient by the direction of the step."""
    new1, new2, epsilon = f32(1 - numbers[BETA1]), f32(1 - numbers[BETA2]), f32(numbers[EPSILON])
    unbias1, unbias2 = f32(numbers[UNBIAS1]), f32(numbers[UNBIAS2])
    for i in range(count):
        g = gradient[i]
        m, v = mean[i] + new1 * (g - mean[i]), square[i] + new2 * (g * g - square[i])
        mean[i], square[i] = m, v
        gradient[i] = m * unbias1 / (np.sqrt(v * unbias2) + epsilon)


@helper
def descend(weights: Floats, direction: Floats, count: int, numbers: Floats) -> None:
    rate, decay = f32(numbers[RATE]), f32(numbers[DECAY])
    for i in range(count):
        weights[i] -= rate * (direction[i] + decay * weights[i])


def adam(plan: Ints, weights: Floats, gradient: Floats, state: Any, numbers: Floats) -> None:
    for start in range(0, plan[PARAMETERS], 1024):  # in pieces that stay in the first cache between the two loops
        count = min(1024, plan[PARAMETERS] - start)
        adam_direction(at(gradient, start), at(state[0], start), at(state[1], start), count, numbers)
        descend(at(weights, start), at(gradient, start), count, numbers)


@helper
def copy_matrix(to: Floats, to_stride: int, source: Floats, source_stride: int, rows: int, columns: int) -> None:
    for row in range(rows):
        target, other = at(to, row * to_stride), at(source, row * source_stride)
        for column in range(columns):
            target[column] = other[column]
        for column in range(columns, to_stride):
            target[column] = 0


@helper
def remember(covariance: Floats, latest: Floats, stride: int, side: int, new: float) -> None:
    for row in range(side):
        target, other = at(covariance, row * side), at(latest, row * stride)
        for column in range(side):
            target[column] += new * (other[column] - target[column])


def soap(plan: Ints, weights: Floats, gradient: Floats, state: Any, numbers: Floats) -> None:
    """`state` points to the mean, square, covariance and basis, and to three spare matrices."""
    mean, square, covariance, basis = state[0], state[1], state[2], state[3]
    first, second, third = state[4], state[5], state[6]
    one, plain, new = np.int64(1), np.int64(PLAIN), f32(1 - numbers[MEMORY])
    for number in range(plan[fields.STACKS]):
        stack = at(plan, FIRST_STACK + number * STACK_FIELDS)
        for index in range(plan[fields.COPIES] * stack[LAYERS]):
            layer = index % stack[LAYERS]
            r, c = stack[SIZES + layer] + 1, stack[SIZES + layer + 1]
            stride, right = (c + LANES - 1) // LANES * LANES, at(basis, r * r)
            copy_matrix(first, stride, gradient, c, r, c)
            dots(second, first, first, stride, (r, c, r), np.bool_(False))
            remember(covariance, second, r, r, new)
            product(second, first, one, stride, first, stride, (c, r, c), plain, second)
            remember(at(covariance, r * r), second, stride, c, new)

            product(second, basis, one, r, first, stride, (r, r, c), plain, second)
            copy_matrix(third, stride, right, c, c, c)
            product(first, second, stride, one, third, stride, (r, c, c), plain, first)
            copy_matrix(gradient, c, first, stride, r, c)
            adam_direction(gradient, mean, square, r * c, numbers)
            copy_matrix(first, stride, gradient, c, r, c)
            product(second, basis, r, one, first, stride, (r, r, c), plain, second)
            dots(gradient, second, third, stride, (r, c, c), np.bool_(False))
            descend(weights, gradient, r * c, numbers)

            weights, gradient, mean, square = (
                at(weights, r * c),
                at(gradient, r * c),
                at(mean, r * c),
                at(square, r * c),
            )
            covariance, basis = at(covariance, r * r + c * c), at(basis, r * r + c * c)
