"""Eight floats as one value inside kernels.

Jets are short, and their loops have an inner loop over axes. LLVM vectorises neither well, so the kernels say it
themselves. The type is generic LLVM, which each processor splits into the registers it has.

A float can carry a small integer, its tag, in its lowest bits. The minimum of tagged distances then also says whose
distance it is. That costs a relative precision of 3e-11.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hepad.core.arrays import Array

WIDTH = 8
TAG_MASK = (1 << 17) - 1

_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_SINGLES, _HALF = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.DoubleType(), WIDTH // 2)
_INDEX = ir.IntType(32)
_TAGS, _VALUES = _INTEGERS([TAG_MASK] * WIDTH), _INTEGERS([~TAG_MASK] * WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES = _LanesType()


def aligned_zeros(size: int, dtype: Any = np.float64) -> Array:
    """Return zeros that start at a multiple of 64 bytes in memory, where lanes are loaded and stored fastest."""
    length = size * np.dtype(dtype).itemsize
    memory = np.zeros(length + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:length].view(dtype)


def _spread(builder: Any, value: Any) -> Any:
    """Return a value as eight lanes: lanes as they are, a float in each lane, or an integer as each lane's tag."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(_FLOATS(ir.Undefined), builder.bitcast(value, ir.DoubleType()), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _operation(build: Callable[..., Any], result: Any = _LANES) -> Any:
    """Return a function for kernels, whose machine code `build` writes. Numbers among its arguments become lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *(_spread(builder, argument) for argument in arguments))

    typers = {
        2: lambda context, a: (result(a), generate),
        3: lambda context, a, b: (result(a, b), generate),
        5: lambda context, a, b, c, d: (result(a, b, c, d), generate),
    }
    return intrinsic(typers[build.__code__.co_argcount])


def _bits(builder: Any, lanes: Any, mask: Any) -> Any:
    """Return those bits of each lane that `mask` has, as integers."""
    return builder.and_(builder.bitcast(lanes, _INTEGERS), mask)


def _llvm(builder: Any, name: str, *arguments: Any) -> Any:
    """Apply one of LLVM's own functions, such as sqrt, to each lane. No lane may be NaN."""
    kind = arguments[0].type
    name = f"llvm.{name}.v{kind.count}f{32 if kind == _SINGLES else 64}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * len(arguments)), name)
    return builder.call(function, arguments, fastmath=["nnan", "nsz"])


def _rough_inverse_fourth_root(builder: Any, lanes: Any) -> Any:
    """Return x^(−1/4) of each lane to single precision, which takes a third of the time of double precision."""
    root = _llvm(builder, "sqrt", _llvm(builder, "sqrt", builder.fptrunc(lanes, _SINGLES)))
    return builder.fpext(builder.fdiv(_SINGLES([1.0] * WIDTH), root), _FLOATS)


def _halves(builder: Any, lanes: Any) -> list[Any]:
    half = lanes.type.count // 2
    indices = (ir.VectorType(_INDEX, half)(list(range(start, start + half))) for start in (0, half))
    return [builder.shuffle_vector(lanes, lanes, own) for own in indices]


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine all lanes into one number, by combining their two halves again and again."""
    while lanes.type.count > 1:
        lanes = combine(*_halves(builder, lanes))
    return builder.extract_element(lanes, _INDEX(0))


def _least(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _below(builder: Any, a: Any, b: Any) -> Any:
    """Return an integer whose bit k is set if the lane k of `a` is less than that of `b`."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH)), ir.IntType(64))


def _tagged(builder: Any, values: Any, tags: Any) -> Any:
    """Return `values` with their lowest bits replaced by `tags`."""
    return builder.bitcast(builder.or_(_bits(builder, values, _VALUES), builder.bitcast(tags, _INTEGERS)), _FLOATS)


def _where_tag(builder: Any, keys: Any, tag: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes in which `keys` carry this `tag`, and `otherwise` in the others."""
    matches = builder.icmp_signed("==", _bits(builder, keys, _TAGS), builder.bitcast(tag, _INTEGERS))
    return builder.select(matches, then, otherwise)


spread = _operation(lambda builder, value: value)
minimum = _operation(lambda builder, a, b: _llvm(builder, "minnum", a, b))
maximum = _operation(lambda builder, a, b: _llvm(builder, "maxnum", a, b))
absolute = _operation(lambda builder, lanes: _llvm(builder, "fabs", lanes))
power = _operation(lambda builder, lanes, exponent: _llvm(builder, "pow", lanes, exponent))
rough_inverse_fourth_root = _operation(_rough_inverse_fourth_root)
sqrt = _operation(lambda builder, lanes: _llvm(builder, "sqrt", lanes))
rint = _operation(lambda builder, lanes: _llvm(builder, "rint", lanes))
total = _operation(lambda builder, lanes: _fold(builder, lanes, builder.fadd), types.float64)
least = _operation(_least, types.float64)
below = _operation(_below, types.int64)
tagged = _operation(_tagged)
where_tag = _operation(_where_tag)


def _overload_arithmetic(function: Any, instruction: str) -> None:
    """Let kernels write an operator such as + between lanes, or between lanes and a float."""

    @type_callable(function)
    def result(context: Any) -> Any:
        return lambda a, b: _LANES if a == _LANES and b in (_LANES, types.float64) else None

    @lower_builtin(function, _LanesType, types.Any)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], _spread(builder, arguments[1]), flags=["contract"])


for _function, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _overload_arithmetic(_function, _instruction)


def _leave_loops_rolled(context: Any, builder: Any, *_: Any) -> Any:
    """Keep LLVM from unrolling this function's loops. They are short, so it would only take longer to compile."""
    builder.function.attributes.add("optsize")
    return context.get_dummy_value()


@intrinsic
def short_loops(typing_context: Any) -> Any:
    """Say that the calling function's loops are short. Loading or storing lanes says so too."""
    return types.void(), _leave_loops_rolled


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    _leave_loops_rolled(context, builder)
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Return `array[start : start + WIDTH]` as lanes, without checking its bounds. Integers are loaded as tags."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes to `array[start : start + WIDTH]`, without checking its bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(array, types.int64, _LANES), generate


def _half_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(data, _HALF.as_pointer())


@intrinsic
def add_to(typing_context: Any, sums: Any, lanes: Any) -> Any:
    """Add all lanes to a running total, which is spread over an array of `WIDTH // 2` partial sums."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _half_address(context, builder, signature, arguments)
        terms = builder.fadd(*_halves(builder, arguments[1]), flags=["contract"])
        builder.store(builder.fadd(builder.load(address, align=8), terms), address, align=8)
        return context.get_dummy_value()

    return types.void(sums, _LANES), generate


@intrinsic
def take_total(typing_context: Any, sums: Any) -> Any:
    """Return the running total that `add_to` has made, and set it back to 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _half_address(context, builder, signature, arguments)
        result = _fold(builder, builder.load(address, align=8), builder.fadd)
        builder.store(_HALF(None), address, align=8)
        return result

    return types.float64(sums), generate
