"""An argument that is unpacked for compiled code only once. Unpacking a learner's arrays costs more than a step."""

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import TupleModel
from numba.extending import NativeValue, register_model, typeof_impl, unbox


class Pinned(NamedTuple):
    """Compiled code reads `pinned[0]`. The arrays in `value` may change in place, but must not be resized."""

    value: Any
    unpacked: list[bytes | None]


def pinned(value: Any) -> Pinned:
    return Pinned(value, [None])


class _PinnedType(types.Tuple):
    def __new__(cls, inner: Any) -> Any:
        return object.__new__(cls)

    def __init__(self, inner: Any) -> None:
        super().__init__([inner])
        self.name = f"Pinned({inner})"


register_model(_PinnedType)(TupleModel)


@typeof_impl.register(Pinned)
def _type_of(value: Pinned, context: Any) -> Any:
    return _PinnedType(typeof_impl(value.value, context))


@unbox(_PinnedType)
def _unbox(kind: Any, instance: Any, c: Any) -> Any:
    builder, api, native_type = c.builder, c.pyapi, c.context.get_value_type(kind)
    holder = api.tuple_getitem(instance, 1)
    unpacked = api.list_getitem(holder, 0)
    result, failed = cgutils.alloca_once(builder, native_type), cgutils.alloca_once_value(builder, cgutils.false_bit)
    size = c.context.get_constant(types.intp, c.context.get_abi_sizeof(native_type))
    with builder.if_else(builder.icmp_unsigned("==", unpacked, api.borrow_none())) as (first_time, again):
        with first_time:
            native = c.unbox(kind[0], api.tuple_getitem(instance, 0))
            builder.store(c.context.make_tuple(builder, kind, [native.value]), result)
            builder.store(native.is_error, failed)
            with builder.if_then(builder.not_(native.is_error)):
                copy = api.bytes_from_string_and_size(builder.bitcast(result, cgutils.voidptr_t), size)
                api.list_setitem(holder, c.context.get_constant(types.intp, 0), copy)  # which takes the reference
        with again:
            cgutils.raw_memcpy(builder, result, api.bytes_as_string(unpacked), size, 1)
    return NativeValue(builder.load(result), is_error=builder.load(failed))
