"""The few vector operations that LLVM does not find by itself.

They are written in LLVM's generic vector types, so they compile for any little-endian processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
"""Rows that `move_right` handles at once. Columns of bins and of leaf ids are padded to a multiple of it."""

_BYTE, _LANE, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def padded(rows: int) -> int:
    """Round a number of rows up to a multiple of LANES."""
    return -(-rows // LANES) * LANES


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Any) -> Any:
    """Return the address of `array[index]`, as a pointer to a whole `vector` of values."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


@intrinsic
def add_pair(typing_context: Any, sums: Any, at: Any, first: Any, second: Any) -> Any:
    """Do `sums.flat[at] += first` and `sums.flat[at + 1] += second` in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_WORD, 2)
        pair = vector(ir.Undefined)
        for lane, value in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, value, _LANE(lane))
        target = _pointer(context, builder, signature.args[0], arguments[0], arguments[1], vector)
        builder.store(builder.add(builder.load(target, align=8), pair), target, align=8)
        return context.get_dummy_value()

    return types.void(sums, types.int64, types.int64, types.int64), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, at: Any) -> Any:
    """Ask the processor to start loading `array.flat[at]` into its cache. That is harmless past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _pointer(context, builder, signature.args[0], arguments[0], arguments[1], _BYTE)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _LANE, _LANE, _LANE])
        to_read, second_level, data = _LANE(0), _LANE(2), _LANE(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, second_level, data])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@intrinsic
def move_right(
    typing_context: Any, leaves: Any, bins: Any, start: Any, parent: Any, child: Any, last_left: Any, missing_left: Any
) -> Any:
    """Of the `LANES` rows from `start`, move those in leaf `parent` with a bin above `last_left` to leaf `child`.

    Returns the bit masks of the rows that stayed in `parent` and of those that moved.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_BYTE, LANES)

        def broadcast(value: Any) -> Any:
            first = builder.insert_element(vector(ir.Undefined), builder.trunc(value, _BYTE), _LANE(0))
            return builder.shuffle_vector(first, vector(ir.Undefined), ir.VectorType(_LANE, LANES)(None))

        leaves_at, bins_at = (
            _pointer(context, builder, signature.args[k], arguments[k], arguments[2], vector) for k in (0, 1)
        )
        parent, child, last_left, shift = map(broadcast, arguments[3:])
        leaves = builder.load(leaves_at, align=1)
        # Missing values sit in bin 255. A shift by one wraps them around to 0, which is left of everything.
        bins = builder.add(builder.load(bins_at, align=1), shift)
        inside = builder.icmp_unsigned("==", leaves, parent)
        moved = builder.and_(inside, builder.icmp_unsigned(">", bins, builder.add(last_left, shift)))
        builder.store(builder.select(moved, child, leaves), leaves_at, align=1)
        masks = [builder.bitcast(mask, _WORD) for mask in (builder.xor(inside, moved), moved)]
        return context.make_tuple(builder, signature.return_type, masks)

    return types.UniTuple(types.uint64, 2)(leaves, bins, *[types.int64] * 5), generate


@intrinsic
def count_bits(typing_context: Any, mask: Any) -> Any:
    """Return the number of bits that are set in `mask`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate
