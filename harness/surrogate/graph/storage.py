"""A graph as plain arrays. Its steps only name arithmetic in runtime.py, so reading one runs no code of its own."""

import json

import numpy as np

from harness.surrogate.graph.runtime import Graph
from trainables.task import Arrays


def as_arrays(graph: Graph) -> Arrays:
    steps = np.frombuffer(json.dumps(graph.steps, separators=(",", ":")).encode(), np.uint8)
    return {"steps": steps} | {str(number): array for number, array in graph.constants.items()}


def from_arrays(arrays: Arrays) -> Graph:
    constants = {int(number): array for number, array in arrays.items() if number != "steps"}
    return Graph(json.loads(arrays["steps"].tobytes()), constants)
