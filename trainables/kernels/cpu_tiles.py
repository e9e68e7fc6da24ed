"""The innermost loops of the two matrix products, written as LLVM vectors so that a whole tile stays in registers."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from trainables.kernels.compiling import intrinsic

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
_REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16
TILE = 4  # the rows of a product tile, and the columns of a dot tile
SPAN = _REGISTERS // 8  # the vectors across a product tile, and the rows of a dot tile

# What a product does to its result on the way out, with `other` shaped like the result.
PLAIN, RECTIFY, WHERE_OTHER_POSITIVE, TIMES_OTHER = range(4)

_FLOAT, _INDEX, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZERO = _VECTOR([0.0] * LANES)
FLOATS = types.CPointer(types.float32)


class _Emitter:
    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        self.fma = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
        # Or LLVM halves the vectors on some AVX-512 processors.
        set.add(builder.function.attributes, f'"min-legal-vector-width"="{32 * LANES}"')

    def at(self, pointer: Any, index: Any, stride: Any = 1) -> Any:
        index, stride = (_INDEX(value) if isinstance(value, int) else value for value in (index, stride))
        return self.builder.gep(pointer, [self.builder.mul(index, stride)])

    def clamped(self, index: int, count: Any) -> Any:
        """Past an edge a tile repeats its last row or column, which saves a loop for the remainder."""
        last = self.builder.sub(count, _INDEX(1))
        return self.builder.select(self.builder.icmp_signed("<", last, _INDEX(index)), last, _INDEX(index))

    def load(self, pointer: Any, kind: Any = _VECTOR) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=4)

    def store(self, value: Any, pointer: Any) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: Any) -> Any:
        lanes = list(lanes)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_LANE, len(lanes))(lanes))

    def broadcast(self, pointer: Any) -> Any:
        single = self.builder.insert_element(_ZERO, self.builder.load(pointer), _LANE(0))
        return self.shuffle(single, single, [0] * LANES)

    def outer_sums(self, count: Any, left: Any, right: Any, rows: int, columns: int) -> list[list[Any]]:
        """sums[r][c] = the sum over k < count of left(r, k) * right(c, k), lane by lane."""
        builder = self.builder
        sums = [[cgutils.alloca_once_value(builder, _ZERO) for _ in range(columns)] for _ in range(rows)]
        with cgutils.for_range(builder, count) as loop:
            others = [right(column, loop.index) for column in range(columns)]
            for row in range(rows):
                factor = left(row, loop.index)
                for total, other in zip(sums[row], others, strict=True):
                    builder.store(builder.call(self.fma, [factor, other, builder.load(total)]), total)
        return [[builder.load(total) for total in row] for row in sums]

    def totals(self, vectors: list[Any]) -> list[Any]:
        """Vectors whose successive lanes hold the total of each of `vectors`, found by folding them in pairs."""
        for level in range(LANES.bit_length() - 1):
            bit = 1 << level
            lanes = [lane + LANES * bool(lane & bit) for lane in range(LANES)]
            pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
            vectors = [
                self.builder.fadd(self.shuffle(a, b, lanes), self.shuffle(a, b, [lane ^ bit for lane in lanes]))
                for a, b in pairs
            ]
        return vectors


def _product_tile(vectors: int) -> Any:
    """out[r, :] = the sum over k of a[r * a_row + k * a_step] * b[k, :], for up to TILE rows and `vectors` vectors."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        out, a, a_row, a_step, b, stride, rows, depth, finish, other = arguments
        emit = _Emitter(builder)
        row_numbers = [emit.clamped(row, rows) for row in range(TILE)]
        sums = emit.outer_sums(
            depth,
            lambda row, k: emit.broadcast(emit.at(emit.at(a, row_numbers[row], a_row), k, a_step)),
            lambda column, k: emit.load(emit.at(emit.at(b, k, stride), column, LANES)),
            TILE,
            vectors,
        )
        endings = {
            PLAIN: lambda value, _: value,
            RECTIFY: lambda value, _: builder.select(builder.fcmp_ordered("<", value, _ZERO), _ZERO, value),
            WHERE_OTHER_POSITIVE: lambda value, at: builder.select(
                builder.fcmp_ordered(">", emit.load(at), _ZERO), value, _ZERO
            ),
            TIMES_OTHER: lambda value, at: builder.fmul(value, emit.load(at)),
        }
        for kind, ending in endings.items():
            with builder.if_then(builder.icmp_signed("==", finish, _INDEX(kind))):
                for row, values in zip(row_numbers, sums, strict=True):
                    for column, value in enumerate(values):
                        to, at = (emit.at(emit.at(base, row, stride), column, LANES) for base in (out, other))
                        emit.store(ending(value, at), to)

    @intrinsic
    def tile(
        _: Any, out: Any, a: Any, a_row: Any, a_step: Any, b: Any, stride: Any,
        rows: Any, depth: Any, finish: Any, other: Any,
    ) -> Any:  # fmt: skip
        index = types.int64
        return types.void(FLOATS, FLOATS, index, index, FLOATS, index, index, index, index, FLOATS), generate

    return tile


def _dot_tile(rows: int) -> Any:
    """out[r, c] = (its old value, if `add`) + a[r, :] . b[c, :], for `rows` rows and up to TILE columns."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        out, out_stride, a, b, stride, columns, vectors, add = arguments
        emit = _Emitter(builder)
        sums = emit.outer_sums(
            vectors,
            lambda row, k: emit.load(emit.at(emit.at(a, row, stride), k, LANES)),
            lambda column, k: emit.load(emit.at(emit.at(b, emit.clamped(column, columns), stride), k, LANES)),
            rows,
            TILE,
        )
        totals = emit.totals([value for row in sums for value in row])
        results = []
        for row in range(rows):
            vector, lane = divmod(row * TILE, LANES)
            results.append(
                (emit.shuffle(totals[vector], _ZERO, range(lane, lane + TILE)), emit.at(out, row, out_stride))
            )

        def put(value: Any, to: Any) -> None:
            emit.store(builder.select(add, builder.fadd(value, emit.load(to, value.type)), value), to)

        with builder.if_else(builder.icmp_signed(">=", columns, _INDEX(TILE)), likely=True) as (whole, partial):
            with whole:
                for values, to in results:
                    put(values, to)
            with partial:
                for column in range(TILE - 1):
                    with builder.if_then(builder.icmp_signed(">", columns, _INDEX(column))):
                        for values, to in results:
                            put(builder.extract_element(values, _LANE(column)), emit.at(to, column))

    @intrinsic
    def tile(
        _: Any, out: Any, out_stride: Any, a: Any, b: Any, stride: Any, columns: Any, vectors: Any, add: Any
    ) -> Any:
        index = types.int64
        return types.void(FLOATS, index, FLOATS, FLOATS, index, index, index, types.boolean), generate

    return tile


wide_product_tile, narrow_product_tile = _product_tile(SPAN), _product_tile(1)
tall_dot_tile, flat_dot_tile = _dot_tile(SPAN), _dot_tile(1)


@intrinsic
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The pointer `offset` elements further on."""
    return pointer(pointer, types.int64), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """2 ** exponent, for a whole float32 from -126 to 127."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], _LANE), _LANE(127))
        return builder.bitcast(builder.shl(biased, _LANE(23)), _FLOAT)

    return types.float32(types.float32), generate
