"""Graphs as one C99 file: a table for each constant, and a loop for each step."""

import json
import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from harness.surrogate.graph.runtime import Graph, Step

MOST_ON_STACK = 8_192  # doubles; a thread's stack can be as small as half a megabyte
_EXPRESSIONS = {
    **{"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}", "negative": "-{}"},
    **{"less": "{} < {}", "equal": "{} == {}", "where": "{} != 0 ? {} : {}", "power": "pow({}, {})"},
    **{"maximum": "{0} < {1} ? {1} : {0}", "minimum": "{1} < {0} ? {1} : {0}", "absolute": "fabs({})"},
    **{name: name + "({})" for name in ("floor", "exp", "log", "sqrt", "sin", "tanh", "erf")},
}
_HEAD = """\
/* A surrogate model, exported by aero-harness. It is C99, needs only the standard library, and is thread-safe.

   void {name}_predict(const double *x, double *y);
   void {name}_jacobian(const double *x, double *dy);    dy[i * {features} + j] is d y[i] / d x[j]

   Both take one row, in physical units. Past the training ranges, predictions are extrapolations.
   An input that is not finite, or a lack of memory, gives NaN.

{columns}

   C         cc -O2 -c {name}.c, and link with -lm. Avoid -ffast-math, which changes the rounding.

   Fortran   interface
               subroutine {name}_predict(x, y) bind(c, name="{name}_predict")
                 use iso_c_binding, only: c_double
                 real(c_double), intent(in) :: x({features})
                 real(c_double), intent(out) :: y({outputs})
               end subroutine
             end interface
             Declare the Jacobian in the same way, with dy({features}, {outputs}): dy(j, i) is d y(i) / d x(j).

   MATLAB    Build a library (cc -O2 -shared -fPIC {name}.c -o {name}.so -lm), put the two declarations above in
             {name}.h, and then: loadlibrary('{name}', '{name}.h');
             [~, y] = calllib('{name}', '{name}_predict', x, zeros(1, {outputs}));
*/
#include <math.h>
#include <stdlib.h>
"""
_FUNCTION = """
void {name}(const double *x, double *y)
{{
    {workspace}
    int usable = {allocated};
    for (int i = 0; i < {features}; i++) usable = usable && isfinite(x[i]);
    if (usable) {{
{body}
    }}
    for (int i = 0; i < {size}; i++) y[i] = usable ? {answer} : NAN;{release}
}}
"""


def c_name(stem: str) -> str:
    """The start of the functions' names: valid in both C and Fortran."""
    name = re.sub(r"\W", "_", stem, flags=re.ASCII)[:50]
    return name if name[:1].isalpha() else f"model_{name}"


def c_file(
    name: str,
    prediction: Graph,
    jacobian: Graph,
    features: list[str],
    outputs: list[str],
    bounds: list[tuple[float, float]],
) -> str:
    columns = [
        f"   x[{n}]  {_quoted(feature)}, from {low:.10g} to {high:.10g}"
        for n, (feature, (low, high)) in enumerate(zip(features, bounds, strict=True))
    ]
    columns += [f"   y[{n}]  {_quoted(output)}" for n, output in enumerate(outputs)]
    head = _HEAD.format(name=name, features=len(features), outputs=len(outputs), columns="\n".join(columns))
    tables: dict[str, str] = {}  # each table's name by its values, so that the two functions share them
    functions = _function(f"{name}_predict", prediction, tables) + _function(f"{name}_jacobian", jacobian, tables)
    declared = [f"static const {table.replace('NAME', label, 1)}\n" for table, label in tables.items()]
    return "\n".join([head, "".join(declared)]) + functions


def _quoted(text: str) -> str:
    """ASCII that cannot end a comment, start one, or form a trigraph."""
    return json.dumps(text).replace("*", r"\u002a").replace("??", r"?\u003f")


def _table(array: np.ndarray) -> str:
    numbers = [repr(number).replace("inf", "INFINITY").replace("nan", "NAN") for number in array.ravel().tolist()]
    lines = ",\n    ".join(", ".join(numbers[start : start + 8]) for start in range(0, len(numbers), 8))
    return f"{'double' if array.dtype.kind == 'f' else 'int'} NAME[] = {{{lines}}};"


def _function(name: str, graph: Graph, tables: dict[str, str]) -> str:
    offsets, size = _offsets(graph.steps)
    cells, lines = ["x[{}]"], list[str]()  # each step's value, as C that lacks only an index
    for number, step in enumerate(graph.steps[1:], 1):
        if step.operation == "constant":
            cells.append(tables.setdefault(_table(graph.constants[number]), f"c{len(tables)}") + "[{}]")
        elif step.operation == "reshape":
            cells.append(cells[step.operands[0]])
        else:
            cells.append(f"w[{offsets[number]} + {{}}]")
            shapes = [graph.steps[operand].shape for operand in step.operands]
            lines += _statements(step, cells[-1], [cells[operand] for operand in step.operands], shapes)
    on_stack = size <= MOST_ON_STACK
    return _FUNCTION.format(
        name=name,
        workspace=f"double w[{max(size, 1)}];" if on_stack else f"double *w = malloc({size} * sizeof *w);",
        allocated="1" if on_stack else "w != NULL",
        release="" if on_stack else "\n    free(w);",
        features=graph.steps[0].shape[0],
        body=textwrap.indent("\n".join(lines), " " * 8),
        size=math.prod(graph.steps[-1].shape),
        answer=cells[-1].format("i"),
    )


def _offsets(steps: list[Step]) -> tuple[dict[int, int], int]:
    """Where each value lies in the workspace, and its size. A place is used again once its value has been read."""
    owner: list[int] = []
    for number, step in enumerate(steps):
        owner.append(owner[step.operands[0]] if step.operation == "reshape" else number)
    last_read = {owner[operand]: number for number, step in enumerate(steps) for operand in step.operands}
    offsets, free, end = dict[int, int](), defaultdict[int, list[int]](list), 0
    for number, step in enumerate(steps):
        if step.operands and owner[number] == number:
            size = math.prod(step.shape)
            offsets[number], end = (free[size].pop(), end) if free[size] else (end, end + size)
            for read in {owner[operand] for operand in step.operands} & offsets.keys():
                if last_read[read] == number:
                    free[math.prod(steps[read].shape)].append(offsets[read])
    return offsets, end


def _statements(step: Step, target: str, sources: list[str], shapes: list[list[int]]) -> Iterator[str]:
    size, first = math.prod(step.shape), sources[0]
    if step.operation in _EXPRESSIONS:
        indices = [f"i{axis}" for axis in range(len(step.shape))]
        cells = [
            source.format(_index(**dict(zip(indices[::-1], shape[::-1], strict=False))))
            for source, shape in zip(sources, shapes, strict=True)
        ]
        sizes = dict(zip(indices, step.shape, strict=True))
        cell = target.format(_index(**dict(reversed(sizes.items()))))
        yield f"{_loops(**sizes)}{cell} = {_EXPRESSIONS[step.operation].format(*cells)};"
    elif step.operation == "matmul":
        (inner, columns), count = shapes[1][-2:], math.prod(shapes[1][:-2])
        rows = size // (count * columns)
        left, right = _index(k=inner, i=rows, b=count), _index(j=columns, k=inner, b=count)
        yield f"for (int i = 0; i < {size}; i++) {target.format('i')} = 0;"
        yield (
            f"{_loops(b=count, i=rows, k=inner, j=columns)}{target.format(_index(j=columns, i=rows, b=count))} += "
            f"{first.format(left)} * {sources[1].format(right)};"
        )
    elif step.operation == "take":
        yield f"for (int i = 0; i < {size}; i++) {target.format('i')} = {first.format(sources[1].format('i'))};"
    elif step.operation == "lookup":
        position = f"(int) fmin(fmax({sources[1].format('i')}, 0), {shapes[0][0] - 1})"
        yield f"for (int i = 0; i < {size}; i++) {target.format('i')} = {first.format(position)};"
    else:
        yield _reduction(step.operation, target, first, shapes[0])


def _reduction(operation: str, target: str, source: str, shape: Sequence[int]) -> str:
    before, along, after = shape

    def cell(k: str) -> str:
        return source.format(_index(**{"j": after, k: along, "i": before}))

    start, update, result = {
        "sum": ("double total = 0", f"total += {cell('k')}", "total"),
        "amax": ("int top = 0", f"if ({cell('k')} > {cell('top')}) top = k", cell("top")),
        "argmax": ("int top = 0", f"if ({cell('k')} > {cell('top')}) top = k", "top"),
    }[operation]
    return (
        f"{_loops(i=before, j=after)}{{ {start}; for (int k = 0; k < {along}; k++) {{ {update}; }} "
        f"{target.format(_index(j=after, i=before))} = {result}; }}"
    )


def _loops(**sizes: int) -> str:
    return "".join(f"for (int {name} = 0; {name} < {size}; {name}++) " for name, size in sizes.items() if size > 1)


def _index(**sizes: int) -> str:
    """The flat position for these indices, the fastest first. An axis of length 1 is broadcast."""
    terms, stride = [], 1
    for name, size in sizes.items():
        if size > 1:
            terms.append(name if stride == 1 else f"{stride} * {name}")
        stride *= size
    return " + ".join(reversed(terms)) or "0"
