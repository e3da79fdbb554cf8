"""The vector operations of the search for regions. They take contiguous arrays, and check no bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INTEGER, _WORD = ir.IntType(32), ir.IntType(64)
_FOUR_FLOATS, _EIGHT_FLOATS = ir.VectorType(ir.FloatType(), 4), ir.VectorType(ir.FloatType(), 8)
_EIGHT_INTEGERS, _BYTES = ir.VectorType(_INTEGER, 8), ir.VectorType(ir.IntType(8), 64)


class _Code:
    """Writes the code of one operation. Its methods take the operation's arguments by their numbers."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self._builder, self._signature, self._arguments = context, builder, signature, arguments

    def entries(self, array: int, start: int, vector: Any) -> Any:
        """Return the address of the vector that begins at `array[start]`."""
        address = self._builder.gep(self._data(array), [self._arguments[start]])
        return self._builder.bitcast(address, vector.as_pointer())

    def row(self, array: int, row: int, vector: Any) -> Any:
        """Return the address of `array[row]`, where each row is one vector."""
        return self._builder.gep(self._builder.bitcast(self._data(array), vector.as_pointer()), [self._arguments[row]])

    def spread(self, value: int, vector: Any) -> Any:
        """Return a vector that has the value in each lane."""
        first = self._builder.insert_element(vector(ir.Undefined), self._arguments[value], _INTEGER(0))
        return self._builder.shuffle_vector(first, first, ir.VectorType(_INTEGER, vector.count)(None))

    def load(self, address: Any) -> Any:
        return self._builder.load(address, align=1)

    def store(self, value: Any, address: Any) -> Any:
        self._builder.store(value, address, align=1)
        return self._context.get_dummy_value()

    def _data(self, array: int) -> Any:
        kind = self._context.make_array(self._signature.args[array])
        return kind(self._context, self._builder, self._arguments[array]).data


@intrinsic
def add_four(typing_context: Any, sums: Any, at: Any, terms: Any, row: Any) -> Any:
    """Do `sums[at] += terms[row]`, for rows of four float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        target, source = code.row(0, 1, _FOUR_FLOATS), code.row(2, 3, _FOUR_FLOATS)
        return code.store(builder.fadd(code.load(target), code.load(source)), target)

    return types.void(sums, types.int64, terms, types.int64), generate


@intrinsic
def weigh_four(typing_context: Any, weighed: Any, at: Any, terms: Any, row: Any, weight: Any) -> Any:
    """Do `weighed[at] = terms[row] * [w, w, w², w²]`, for rows of four float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        weights = code.spread(4, _FOUR_FLOATS)
        squares = builder.fmul(weights, weights)
        factors = builder.shuffle_vector(weights, squares, ir.VectorType(_INTEGER, 4)([0, 1, 6, 7]))
        return code.store(builder.fmul(code.load(code.row(2, 3, _FOUR_FLOATS)), factors), code.row(0, 1, _FOUR_FLOATS))

    return types.void(weighed, types.int64, terms, types.int64, types.float32), generate


@intrinsic
def put_eight(typing_context: Any, values: Any, start: Any, steps: Any, row: Any, first: Any) -> Any:
    """Do `values[start : start + 8] = first + steps[row]`, for uint32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        sums = builder.add(code.load(code.row(2, 3, _EIGHT_INTEGERS)), code.spread(4, _EIGHT_INTEGERS))
        return code.store(sums, code.entries(0, 1, _EIGHT_INTEGERS))

    return types.void(values, types.int64, steps, types.int64, types.uint32), generate


@intrinsic
def pick_eight(typing_context: Any, values: Any, start: Any, steps: Any, row: Any, first: Any) -> Any:
    """Do `values[start : start + 8] = values[first + steps[row]]`, for values of 32 bits and steps below 8."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        old, lanes = code.load(code.entries(0, 4, _EIGHT_INTEGERS)), code.load(code.row(2, 3, _EIGHT_INTEGERS))
        if "+avx2" in context.codegen().magic_tuple()[2]:  # LLVM does not find this one instruction by itself
            kind = ir.FunctionType(_EIGHT_INTEGERS, [_EIGHT_INTEGERS] * 2)
            new = builder.call(
                cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.permd"), [old, lanes]
            )
        else:
            new = _EIGHT_INTEGERS(ir.Undefined)
            for lane in map(_INTEGER, range(8)):
                picked = builder.extract_element(old, builder.extract_element(lanes, lane))
                new = builder.insert_element(new, picked, lane)
        return code.store(new, code.entries(0, 1, _EIGHT_INTEGERS))

    return types.void(values, types.int64, steps, types.int64, types.int64), generate


@intrinsic
def floats_at_least(typing_context: Any, values: Any, start: Any, least: Any) -> Any:
    """Return 8 bits, of which bit k is set if the float32 `values[start + k]` is at least `least`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        passes = builder.fcmp_ordered(">=", code.load(code.entries(0, 1, _EIGHT_FLOATS)), code.spread(2, _EIGHT_FLOATS))
        return builder.zext(builder.bitcast(passes, ir.IntType(8)), _WORD)

    return types.uint64(values, types.int64, types.float32), generate


@intrinsic
def bytes_at_least(typing_context: Any, values: Any, start: Any, least: Any) -> Any:
    """Return 64 bits, of which bit k is set if the byte `values[start + k]` is at least `least`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        passes = builder.icmp_unsigned(">=", code.load(code.entries(0, 1, _BYTES)), code.spread(2, _BYTES))
        return builder.bitcast(passes, _WORD)

    return types.uint64(values, types.int64, types.uint8), generate
