"""Processor instructions that numba has no words for. They assume a little-endian machine."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tcservice.kernels import compiled

# Kernels index with unsigned numbers, which spares numba's test for a negative index, and allocate
# nothing, which keeps compilation short.
kernel = compiled

Lowering = tuple[Any, Callable[..., Any]]

BLOCK = 64
_BYTE = ir.IntType(8)
_WORD = ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, BLOCK)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any, first: int = 0) -> Any:
    """A pointer from two neighbouring arguments: an array and a position in it."""
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    return builder.bitcast(builder.gep(array.data, [arguments[first + 1]]), pointee.as_pointer())


@intrinsic
def eight_bytes(_typing: Any, text: Any, _at: Any) -> Lowering:
    """text[at : at + 8] as one number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _WORD), align=1)

    return types.uint64(text, types.int64), build


@intrinsic
def copy_bytes(_typing: Any, target: Any, _to: Any, source: Any, _at: Any, _length: Any) -> Lowering:
    """target[to : to + length] = source[at : at + length]. A loop would take far longer to compile."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, at = (_address(context, builder, signature, arguments, _BYTE, first) for first in (0, 2))
        cgutils.raw_memcpy(builder, to, at, arguments[4], 1)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64, types.int64), build


@intrinsic
def prefetch(_typing: Any, array: Any, _at: Any) -> Lowering:
    """Starts to bring the array's item, counted flat, into the cache."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, number = _address(context, builder, signature, arguments, _BYTE), ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])  # for reading, to keep, as data
        return context.get_dummy_value()

    return types.void(array, types.int64), build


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
