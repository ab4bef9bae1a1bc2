"""The kinds of LLVM module that our functions are compiled into."""

import re
from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary

_MAY_OVERFLOW = re.compile(r"(= (?:add|sub|mul|shl))(?: nsw| nuw)+")
_MAY_BE_UNDEFINED = re.compile(r'^ *(%"[^"]+)" = ((?:shl|ashr|lshr) (i\d+) .*|fpto[su]i .* to (i\d+))$', re.MULTILINE)


class Unfinished(JITCodeLibrary):
    """Code that exists only to be linked into its callers. Optimising it and making machine code would be in vain."""

    def finalize(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


def with_callees(library: Any, seen: set[Any]) -> Iterator[Any]:
    """Callers come first, because the linker takes only the functions that are wanted by then."""
    if library not in seen:
        seen.add(library)
        yield library
        for callee in library._linking_libraries if isinstance(library, Unfinished) else ():
            yield from with_callees(callee, seen)


class Defined(JITCodeLibrary):
    """Users' code, in which every whole number has some definite value.

    LLVM takes an overflow, a long shift or `int(nan)` never to happen, and would drop the check of such an index.
    """

    def add_ir_module(self, module: Any) -> None:
        text = _MAY_OVERFLOW.sub(r"\1", cgutils.normalize_ir_text(str(module)))
        text = _MAY_BE_UNDEFINED.sub(r'\1.loose" = \2\n\1" = freeze \3\4 \1.loose"', text)
        self.add_llvm_module(binding.parse_assembly(text))


class Sealed(JITCodeLibrary):
    """A kernel, which keeps its callees to itself: their names hold a counter, and can recur in another process."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.name.startswith("_ZN8tdlambda") and function.linkage.name == "linkonce_odr":
                function.linkage = "private"  # an "internal" name would still reach the JIT's table of symbols
        super()._optimize_final_module()
