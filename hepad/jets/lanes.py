"""Eight floats as one value inside kernels.

Jets are short, and their loops have an inner loop over axes. LLVM vectorises neither well, so the kernels say it
themselves. The type is generic LLVM, which each processor splits into the registers it has.

A float can carry a small integer, its tag, in its lowest bits. The minimum of tagged distances then also says whose
distance it is. That costs a relative precision of 3e-11.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
TAG_MASK = (1 << 17) - 1

_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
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


def _llvm(builder: Any, name: str, lanes: Any) -> Any:
    """Apply one of LLVM's own functions, such as sqrt, to each lane."""
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64"), [lanes])


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine all lanes into one number, by combining their two halves again and again."""
    while (half := lanes.type.count // 2) > 0:
        halves = (ir.VectorType(_INDEX, half)(list(range(start, start + half))) for start in (0, half))
        lanes = combine(*(builder.shuffle_vector(lanes, lanes, indices) for indices in halves))
    return builder.extract_element(lanes, _INDEX(0))


def _tagged(builder: Any, values: Any, tags: Any) -> Any:
    """Return `values` with their lowest bits replaced by `tags`."""
    return builder.bitcast(builder.or_(_bits(builder, values, _VALUES), builder.bitcast(tags, _INTEGERS)), _FLOATS)


def _where_tag(builder: Any, keys: Any, tag: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes in which `keys` carry this `tag`, and `otherwise` in the others."""
    matches = builder.icmp_signed("==", _bits(builder, keys, _TAGS), builder.bitcast(tag, _INTEGERS))
    return builder.select(matches, then, otherwise)


spread = _operation(lambda builder, value: value)
minimum = _operation(_smaller)
sqrt = _operation(lambda builder, lanes: _llvm(builder, "sqrt", lanes))
rint = _operation(lambda builder, lanes: _llvm(builder, "rint", lanes))
total = _operation(lambda builder, lanes: _fold(builder, lanes, builder.fadd), types.float64)
least = _operation(lambda builder, lanes: _fold(builder, lanes, lambda a, b: _smaller(builder, a, b)), types.float64)
tagged = _operation(_tagged)
untagged = _operation(lambda builder, keys: builder.bitcast(_bits(builder, keys, _VALUES), _FLOATS))
where_tag = _operation(_where_tag)


def _overload_arithmetic(function: Any, instruction: str) -> None:
    """Let kernels write an operator such as + between lanes, or between lanes and a float."""
    apply = _operation(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    @overload(function, jit_options={"forceinline": True, "_nrt": False})
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants the signature of the implementation, to the letter
        if a == _LANES and b in (_LANES, types.float64):
            return lambda a, b: apply(a, b)
        return None


for _function, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _overload_arithmetic(_function, _instruction)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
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
