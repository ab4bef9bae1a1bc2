"""Functions that compiled code can call. Each stays a plain Python function too."""

import functools
import gc
import hashlib
import inspect
import linecache
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import compiler, errors, typing
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from tdlambda.compiler.libraries import Defined, Unfinished, with_callees

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would break isnan. Without the runtime (`_nrt`) nothing allocates or counts references.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
INLINED: dict[str, Any] = {**OPTIONS, "forceinline": True}
DEFERRED: dict[str, Any] = {**OPTIONS, "forceinline": False}
GUARDED: dict[str, Any] = {**INLINED, "_nrt": True, "boundscheck": True}


def op(function: F) -> F:
    """Compiled code inlines `function`. It checks no index and cannot allocate."""
    return register(function, INLINED)


def summing_op(function: F) -> F:
    """`op` that may reorder its arithmetic, so that a dense sum vectorises. Elsewhere reordering only slows."""
    return register(function, {**INLINED, "fastmath": {"reassoc", "contract"}})


def subroutine(function: F) -> F:
    """`op` for work that dwarfs a call: one copy of it compiles faster than one for each caller."""
    return register(function, {**OPTIONS, "forceinline": False})


def deferred_subroutine(function: F) -> F:
    """`subroutine` for a kernel with many levels of them. It is optimised only once, with that kernel.

    That compiles much faster, but a network's layers ran a tenth slower so.
    """
    return register(function, DEFERRED)


def guarded_op(function: F) -> F:
    """`op` for users' code: it may allocate, and an index out of range raises instead of crashing."""
    return register(function, GUARDED)


def written_op(source: str, **names: Any) -> Callable[..., Any]:
    """The `op` that `source`, one generated `def`, defines. It can use `names`, which are ours."""
    return _written_op(source, tuple(names.items()))


@functools.cache
def _written_op(source: str, names: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    used = [(name, getattr(value, "__qualname__", None)) for name, value in names]
    digest = hashlib.sha256(f"{source}{used}".encode()).hexdigest()[:16]
    file, scope = f"<tdlambda {digest}>", {"__name__": __name__, **dict(names)}
    linecache.cache[file] = len(source), None, source.splitlines(True), file  # so that errors can quote it
    exec(compile(source, file, "exec"), scope)
    function = scope.popitem()[1]
    function.__qualname__ = f"{function.__name__}_{digest}"
    return op(function)


def register(function: F, options: dict[str, Any], build_ir: Callable[[], Any] | None = None) -> F:
    """Teach Numba to call `function`, compiled with `options` from its bytecode or else from `build_ir()`."""
    results: dict[tuple[Any, ...], Any] = {}

    def compiled(arguments: tuple[Any, ...]) -> Any:
        if arguments not in results:
            results[arguments] = errors.TypingError(f"Unsupported recursion: {function.__name__} calls itself")
            try:
                results[arguments] = _compile(function, options, build_ir, arguments)
            except errors.NumbaError as error:  # kept, as each level of calls above would otherwise try twice
                results[arguments] = error
            except BaseException:
                del results[arguments]
                raise
        if isinstance(results[arguments], Exception):
            raise results[arguments]
        return results[arguments]

    class Template(AbstractTemplate):
        key = staticmethod(function)
        this: Any = None  # the type whose method it is called as

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            receiver = () if self.this is None else (self.this,)
            parameters = inspect.signature(function)
            try:
                parameters.bind(*receiver, *arguments, **keywords)
            except TypeError as error:
                raise errors.TypingError(f"{function.__name__} is given unsupported arguments: {error}") from None
            folded = typing.fold_arguments(
                parameters,
                (*receiver, *arguments),
                keywords,
                lambda index, parameter, given: given,
                lambda index, parameter, default: types.Omitted(default),
                lambda index, parameter, rest: types.StarArgTuple(rest),
            )
            signature = compiled(tuple(folded)).signature.replace(pysig=parameters)
            return signature.as_method() if receiver else signature

    @lower_builtin(function, types.VarArg(types.Any))
    def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(tuple(signature.args))
        context.add_linking_libs(list(with_callees(result.library, set())))
        return context.call_internal(builder, result.fndesc, result.signature, values)

    infer_global(function, types.Function(Template))
    function.numba_template = Template  # type: ignore[attr-defined]
    return cast(F, function)


def _compile(function: Any, options: dict[str, Any], build_ir: Any, arguments: tuple[Any, ...]) -> Any:
    flags, library = compiler.Flags(), None
    cpu_target.options.parse_as_flags(flags, {**options, "nopython": True, "no_cpython_wrapper": True})
    contexts = cpu_target.typing_context, cpu_target.target_context
    if options is GUARDED:  # finished, since users' code may print
        library = Defined(contexts[1].codegen(), function.__qualname__)
    elif options["forceinline"] or options is DEFERRED:
        flags.no_compile, library = True, Unfinished(contexts[1].codegen(), function.__qualname__)
    if options is DEFERRED:  # there are many, whose garbage would pile up until the kernel is done
        gc.collect(0)
    if build_ir:
        return compiler.compile_ir(*contexts, build_ir(), arguments, None, flags, {}, library=library)
    return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library=library)


@op
def nothing(*arguments: Any) -> int:
    """For a part that has no work to do. Its answer, 0, is also the status OK."""
    return 0
