"""Reductions over shifted copies of a flat array, the inner loop of every neighbourhood filter.

Each computes ``out[i] = reduce(source[start + i + offset] for offset in offsets)``. The compiler
cannot keep the running values in registers across a loop of unknown length, so these loops are
written on vector types, which LLVM maps to whatever the processor has. Nothing checks bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vivoseg.kernels.compiled import kernel, row_kernel

WIDE = 64
"""Values computed at once: enough independent vectors to hide the arithmetic's latency."""
NARROW = 8


class _Lanes:
    """Emits code for `count` neighbouring outputs."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> None:
        self.builder, self.count = builder, count
        source, self._start, offsets, self.weights, self.scalar, out, self._at = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        self._source, self._offsets, self._out = source, offsets, out
        self.vector = ir.VectorType(out.data.type.pointee, count)

    def spread(self, value: Any) -> Any:
        empty = ir.VectorType(value.type, self.count)(ir.Undefined)
        first = self.builder.insert_element(empty, value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), self.count)(None))

    def weight(self, tap: Any) -> Any:
        return self.spread(self.builder.load(self.builder.gep(self.weights.data, [tap])))

    def fold(self, initial: Any, step: Callable[[Any, Any, Any], Any]) -> Any:
        """`step(running, values, tap)` over all taps."""
        running = cgutils.alloca_once(self.builder, initial.type)
        self.builder.store(initial, running)
        with cgutils.for_range(self.builder, self._offsets.nitems) as loop:
            offset = self.builder.load(self.builder.gep(self._offsets.data, [loop.index]))
            values = self.builder.load(
                self._pointer(self._source, self.builder.add(self._start, offset)), align=1
            )
            self.builder.store(step(self.builder.load(running), values, loop.index), running)
        return self.builder.load(running)

    def store(self, values: Any) -> None:
        self.builder.store(values, self._pointer(self._out, self._at), align=1)

    def _pointer(self, array: Any, index: Any) -> Any:
        vector = ir.VectorType(array.data.type.pointee, self.count)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), vector.as_pointer())


def _vectorised(emit: Callable[[_Lanes], Any], count: int) -> Any:
    @intrinsic
    def loop(
        _: Any, source: Any, start: Any, offsets: Any, weights: Any, scalar: Any, out: Any, at: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lanes = _Lanes(context, builder, signature, arguments, count)
            lanes.store(emit(lanes))
            return context.get_dummy_value()

        return types.none(source, types.intp, offsets, weights, scalar, out, types.intp), generate

    return loop


def _emit_sum(lanes: _Lanes, subtract: bool = False) -> Any:
    builder, vector = lanes.builder, lanes.vector
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes.count}f32"
    )

    def step(total: Any, values: Any, tap: Any) -> Any:
        if values.type != vector:
            values = builder.uitofp(values, vector)
        if subtract:
            values = builder.fsub(values, lanes.spread(lanes.scalar))
        return builder.call(multiply_add, [values, lanes.weight(tap), total])

    return lanes.fold(vector(None), step)


def _emit_lowest(lanes: _Lanes) -> Any:
    def step(lowest: Any, values: Any, tap: Any) -> Any:
        lowered = lanes.builder.fsub(values, lanes.weight(tap))
        return lanes.builder.select(lanes.builder.fcmp_ordered("<", lowered, lowest), lowered, lowest)

    return lanes.fold(lanes.spread(lanes.scalar), step)


def _emit_rank(lanes: _Lanes) -> Any:
    """Settles the answer bit by bit: a bit stays set while few enough values lie below."""
    builder, zero = lanes.builder, lanes.vector(None)
    answer = cgutils.alloca_once(builder, lanes.vector)
    builder.store(zero, answer)
    with cgutils.for_range(builder, lanes.weights.nitems) as loop:
        known = builder.load(answer)
        trial = builder.or_(known, lanes.weight(loop.index))
        below = lanes.fold(
            zero,
            lambda n, values, _: builder.sub(
                n, builder.sext(builder.icmp_unsigned("<", values, trial), n.type)
            ),
        )
        few_enough = builder.icmp_unsigned("<=", below, lanes.spread(lanes.scalar))
        builder.store(builder.select(few_enough, trial, known), answer)
    return builder.load(answer)


_sum_wide = _vectorised(_emit_sum, WIDE)
_offset_sum_wide, _offset_sum_narrow, _offset_sum_one = (
    _vectorised(lambda lanes: _emit_sum(lanes, subtract=True), count) for count in (WIDE, NARROW, 1)
)
_lowest_wide = _vectorised(_emit_lowest, WIDE)
_rank_wide = _vectorised(_emit_rank, 2 * WIDE)


@kernel
def aligned(length: int) -> np.ndarray:
    """A float32 buffer that starts on a cache line."""
    buffer = np.empty(length + 16, np.float32)
    return buffer[-np.intp(buffer.ctypes.data) // 4 % 16 :]


@row_kernel
def weighted_sum(
    source: np.ndarray,
    start: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    baseline: np.float32,
    out: np.ndarray,
    at: int,
    length: int,
) -> None:
    """`length` sums of `weights * (source - baseline)`, into float32 `out` from `at`.

    The source is uint8, uint16 or float32, and must not overlap the output.
    """
    lanes = WIDE if length >= WIDE else NARROW if length >= NARROW else 1
    for chunk in range(0, length, lanes):
        i = min(chunk, length - lanes)
        if baseline == 0 and lanes == WIDE:
            _sum_wide(source, start + i, offsets, weights, baseline, out, at + i)
        elif lanes == WIDE:
            _offset_sum_wide(source, start + i, offsets, weights, baseline, out, at + i)
        elif lanes == NARROW:
            _offset_sum_narrow(source, start + i, offsets, weights, baseline, out, at + i)
        else:
            _offset_sum_one(source, start + i, offsets, weights, baseline, out, at + i)


@kernel
def lowest_below(source: np.ndarray, offsets: np.ndarray, heights: np.ndarray, out: np.ndarray) -> None:
    """The minimum of `source - heights`, in float32. `out` holds at least `WIDE` values."""
    for chunk in range(0, len(out), WIDE):
        i = min(chunk, len(out) - WIDE)
        _lowest_wide(source, i, offsets, heights, np.float32(np.inf), out, i)


@kernel
def ranked(
    source: np.ndarray, offsets: np.ndarray, bits: np.ndarray, rank: np.unsignedinteger, out: np.ndarray
) -> None:
    """The value of this rank, from 0. `bits` lists the powers of two that can occur, largest first.

    All but `offsets` have one unsigned type, and `out` holds at least `2 * WIDE` values.
    """
    for chunk in range(0, len(out), 2 * WIDE):
        i = min(chunk, len(out) - 2 * WIDE)
        _rank_wide(source, i, offsets, bits, rank, out, i)
