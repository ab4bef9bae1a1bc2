"""Named tuples with methods, in compiled code. They have a type of their own, so other named tuples are untouched."""

import inspect
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import TupleModel
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, signature
from numba.extending import NativeValue, lower_builtin, lower_getattr_generic, register_model, typeof_impl, unbox

from tdlambda.compiler.ops import op

C = TypeVar("C", bound=type)


class Static(int):
    """A struct's field that is fixed when compiling, so that loops over it unroll and tests of it vanish."""


class _StructClass(type):
    """The class of struct classes."""


def struct(cls: C) -> C:
    """Let compiled code make the NamedTuple `cls`, by position or by keyword, and call its methods."""
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_") and not hasattr(member, "numba_template"):
            op(member)
    names = {"__slots__": (), "__module__": cls.__module__, "__qualname__": cls.__qualname__, "__doc__": cls.__doc__}
    made = _StructClass(cls.__name__, (cls,), names)
    _define_constructor(made, [kind is Static for kind in cls.__annotations__.values()])
    return cast(C, made)


class _StructType(types.NamedTuple):
    def __bool__(self) -> bool:
        return True  # or Numba would drop an empty struct from the arguments of its own method


register_model(_StructType)(TupleModel)


@unbox(_StructType)
def _unbox(kind: Any, instance: Any, c: Any) -> Any:
    """As a tuple is, but for the static fields, which need no reading."""
    values, failed = [], cgutils.false_bit
    for place, field in enumerate(kind):
        if isinstance(field, types.IntegerLiteral):
            values.append(c.context.get_constant(types.intp, field.literal_value))
        else:
            native = c.unbox(field, c.pyapi.tuple_getitem(instance, place))
            values.append(native.value)
            failed = c.builder.or_(failed, native.is_error)
    return NativeValue(c.context.make_tuple(c.builder, kind, values), is_error=failed)


@typeof_impl.register(Static)
def _type_of_static(value: Static, context: Any) -> Any:
    return types.IntegerLiteral(int(value))


def _define_constructor(cls: Any, static: list[bool]) -> None:
    parameters = inspect.signature(cls)

    class Constructor(AbstractTemplate):
        key = cls
        prefer_literal = True

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            given = parameters.bind(*arguments, **keywords).arguments
            defaults = {name: self.context.resolve_value_type(value) for name, value in cls._field_defaults.items()}
            fields = [(defaults | given)[name] for name in cls._fields]
            fields = [kind if fixed else types.unliteral(kind) for kind, fixed in zip(fields, static, strict=True)]
            return signature(_StructType(fields, cls), *fields).replace(pysig=parameters)

    @lower_builtin(cls, types.VarArg(types.Any))
    def _construct(context: Any, builder: Any, call: Any, values: Any) -> Any:
        made = context.make_tuple(builder, call.return_type, values)
        return impl_ret_borrowed(context, builder, call.return_type, made)

    @typeof_impl.register(cls)
    def _type_of_instance(value: Any, context: Any) -> Any:
        return _StructType([typeof_impl(field, context) for field in value], cls)

    cls.numba_constructor = types.Function(Constructor)


@typeof_impl.register(_StructClass)
def _type_of_class(cls: Any, context: Any) -> Any:
    return cls.numba_constructor


@infer_getattr
class _Methods(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        if name in kind.fields:
            return kind[kind.fields.index(name)]
        template = getattr(getattr(kind.instance_class, name, None), "numba_template", None)
        return template and types.BoundFunction(template, kind)


@lower_getattr_generic(_StructType)
def _field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    place = kind.fields.index(name)
    if isinstance(kind[place], types.IntegerLiteral):
        return context.get_constant(types.intp, kind[place].literal_value)
    return impl_ret_borrowed(context, builder, kind[place], builder.extract_value(value, place))
