"""Processor instructions that numba has no words for. They assume a little-endian machine."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

# Kernels index with unsigned numbers, which spares numba's test for a negative index, and allocate
# nothing, which keeps compilation short.
kernel = njit(cache=True, nogil=True)

Lowering = tuple[Any, Callable[..., Any]]

BLOCK = 64
_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, BLOCK)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), pointee.as_pointer())


@intrinsic
def eight_bytes(_typing: Any, text: Any, _at: Any) -> Lowering:
    """text[at : at + 8] as one number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _WORD), align=1)

    return types.uint64(text, types.int64), build


@intrinsic
def lowest_bit(_typing: Any, _bits: Any) -> Lowering:
    """The position of the lowest bit that is set."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), build


@intrinsic
def lower_and_mark(_typing: Any, text: Any, _at: Any) -> Lowering:
    """Lower-cases text[at : at + 64] in place. Returns a bit for each letter, digit or non-ASCII byte."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def each(value: int) -> Any:
            return ir.Constant(_BYTES, [value] * BLOCK)

        def within(block: Any, first: str, count: int) -> Any:
            return builder.icmp_unsigned("<", builder.sub(block, each(ord(first))), each(count))

        address = _address(context, builder, signature, arguments, _BYTES)
        block = builder.load(address, align=1)
        block = builder.select(within(block, "A", 26), builder.or_(block, each(32)), block)
        builder.store(block, address, align=1)
        marks = builder.or_(within(block, "a", 26), within(block, "0", 10))
        return builder.bitcast(builder.or_(marks, builder.icmp_signed("<", block, each(0))), _WORD)

    return types.uint64(text, types.int64), build
