"""Arrays that record what NumPy's operators do to them, as the steps of a graph."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from harness.surrogate.graph.runtime import FUNCTIONS, Graph

Shape = tuple[int, ...]


@dataclass(eq=False)
class Node:
    operation: str
    operands: Sequence["Node"]
    shape: Shape
    constant: np.ndarray | None = None
    age: int = field(default_factory=itertools.count().__next__)


class Traced(NDArrayOperatorsMixin):
    """Some entries of a node. Slicing, transposing and the like only rearrange `positions`, and cost no step."""

    def __init__(self, node: Node, positions: np.ndarray) -> None:
        self.node, self.positions, self.shape = node, positions, positions.shape

    def at(self, positions: np.ndarray) -> "Traced":
        return Traced(self.node, positions)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Any:
        return matmul(*operands) if ufunc is np.matmul else elementwise(ufunc.__name__, *operands)


Value = Any  # a Traced, or a constant: a NumPy array or a number


def new_value(operation: str, operands: Sequence[Node], shape: Shape, seen_as: Shape | None = None) -> Traced:
    return Traced(Node(operation, operands, shape), np.arange(math.prod(shape)).reshape(seen_as or shape))


def entries(value: Value) -> np.ndarray:
    return value.positions if isinstance(value, Traced) else np.asarray(value, float)


def rearranged(value: Value, arrange: Any) -> Value:
    """`arrange` is any function of an array that only moves, copies or drops its entries."""
    moved = np.asarray(arrange(entries(value)))
    return value.at(moved) if isinstance(value, Traced) else moved


def _constant(array: np.ndarray) -> Node:
    return Node("constant", (), array.shape, np.array(array, order="C"))


def node_of(value: Value, shape: Shape) -> Node:
    """The entries of `value`, in order, as a node of this shape."""
    if not isinstance(value, Traced):
        return _constant(entries(value).reshape(shape))
    node, positions = value.node, value.positions.ravel()
    size = math.prod(node.shape)
    if len(positions) == size and (positions == np.arange(size)).all():
        return node if node.shape == shape else Node("reshape", [node], shape)
    flat = node if len(node.shape) == 1 else Node("reshape", [node], (size,))
    return Node("take", [flat, _constant(positions.reshape(shape))], shape)


def _without_repeats(array: np.ndarray, axes: Sequence[int] | None = None) -> np.ndarray:
    """Each axis along which nothing changes is cut to length 1, to be broadcast."""
    for axis in range(array.ndim) if axes is None else axes:
        if array.shape[axis] > 1 and (array == (first := array.take([0], axis))).all():
            array = first
    return array


def _spread(value: Traced, shape: Shape) -> Traced:
    return value if value.shape == shape else value.at(np.broadcast_to(value.positions, shape))


def _all_are(value: Value, number: float) -> bool:
    return not isinstance(value, Traced) and value.size == 1 and value.item() == number


def elementwise(operation: str, *operands: Value) -> Value:
    if not any(isinstance(operand, Traced) for operand in operands):
        return FUNCTIONS[operation](*map(entries, operands))
    whole = np.broadcast(*map(entries, operands)).shape
    least = [
        rearranged(operand, lambda array: _without_repeats(array[(None,) * (len(whole) - array.ndim)]))
        for operand in operands
    ]
    neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(operation)
    if neutral is not None and _all_are(least[1], neutral):
        return _spread(least[0], whole)
    needed = np.broadcast(*map(entries, least)).shape
    axes = [axis for axis, size in enumerate(needed) if size > 1]

    def squeezed(shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in axes) or (1,)

    def operand_node(operand: Value) -> Node:
        if isinstance(operand, Traced):
            return node_of(operand, squeezed(operand.shape))
        return node_of(operand, () if operand.size == 1 else (1, *squeezed(operand.shape)))  # NumPy's quickest forms

    return _spread(new_value(operation, [*map(operand_node, least)], squeezed(needed), needed or None), whole or (1,))


def where(condition: Value, chosen: Value, otherwise: Value) -> Value:
    return elementwise("where", condition, chosen, otherwise)


def matmul(left: Value, right: Value) -> Traced:
    """[rows, inner] by [inner, columns], or a stack of each."""
    whole = (*left.shape[:-1], right.shape[-1])
    left = rearranged(left, lambda array: _without_repeats(array, [-2]))
    count, (rows, inner), columns = math.prod(left.shape[:-2]), left.shape[-2:], whole[-1]
    before: Shape = (count, rows)
    matrix: Shape = (count, inner, columns)
    if count == 1 and not isinstance(right, Traced):  # then one product serves all the rows of a batch
        before, matrix = (rows,) if rows > 1 else (), (inner, columns)
    operands = [node_of(left, (*before, inner)), node_of(right, matrix)]
    return _spread(new_value("matmul", operands, (*before, columns), (*left.shape[:-1], columns)), whole)


def reduced(operation: str, value: Traced, axes: Any = None) -> Traced:
    """The sum, amax or argmax over some axes, or over all. They stay, with length 1."""
    axes = [] if axes is None else np.ravel(axes).tolist()
    for axis in sorted(axis % len(value.shape) for axis in axes or range(len(value.shape))):
        shape = value.shape
        if shape[axis] > 1 or operation == "argmax":
            before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
            operand = node_of(value, (before, shape[axis], after))
            value = new_value(operation, [operand], (before, after), (*shape[:axis], 1, *shape[axis + 1 :]))
    return value


def gathered(sources: Sequence[Value], labels: np.ndarray) -> Value:
    """Entry number `label`, counted from 1 through all the sources, for each of `labels`. The label 0 gives 0."""
    result: Value = np.zeros(labels.shape)
    filled, start = labels == 0, 1
    for source in sources:
        local = labels - start
        start += entries(source).size
        if (here := (local >= 0) & (labels < start)).any():
            positions = np.where(here, local, local[here][0])
            part = rearranged(source, lambda array, at=positions: array.ravel()[at])
            result = where(here, part, result) if filled.any() else part
            filled = filled | here
    return result


def looked_up(table: np.ndarray, positions: Traced) -> Traced:
    flat = (positions.positions.size,)
    return new_value("lookup", [_constant(table.ravel()), node_of(positions, flat)], flat, positions.shape)


def as_graph(start: Traced, answer: Value, shape: Shape) -> Graph:
    """The steps that lead from `start` to `answer`, and no others."""
    if not isinstance(answer, Traced):  # it still needs a row for each row of the input
        answer = where(0, start.at(start.positions.ravel()[:1]), answer)
    last = Node("reshape", [node_of(answer, shape)], shape)  # so that the answer is never the input itself
    needed, waiting = {start.node, last}, [last]
    while waiting:
        fresh = set(waiting.pop().operands) - needed
        needed |= fresh
        waiting += fresh
    numbers = {node: number for number, node in enumerate(sorted(needed, key=lambda node: node.age))}
    steps = [(node.operation, [numbers[operand] for operand in node.operands], list(node.shape)) for node in numbers]
    return Graph(steps, {number: node.constant for node, number in numbers.items() if node.constant is not None})
