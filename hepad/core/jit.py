"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import binding
from numba import config, njit, types
from numba.core import caching, codegen, compiler
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

REORDER = frozenset({"reassoc", "nsz", "contract"})
"""Lets sums of floats vectorise. NaN and infinity keep their meaning."""


def kernel(*, fastmath: frozenset[str] = frozenset()) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL, and is cached if there is a place to write."""

    def decorate(function: Function) -> Function:
        # The name names the cache's files. Numba checks only the kernel's own file for changes, and unlike processors
        # that fill one cache at the same time could overwrite each other's code.
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
        dispatcher = _dispatcher(function, fastmath)
        # Kernels take plain arrays, so they do not wait for the extensions that other libraries have for numba.
        dispatcher._compilation_chain_init_hook = lambda: None  # noqa: SLF001
        with suppress(RuntimeError):  # neither the install nor the home directory is writable
            dispatcher._cache = _Cache(function)  # noqa: SLF001
        return cast(Function, dispatcher)

    return decorate


def helper(*, fastmath: frozenset[str] = frozenset(), inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function that only kernels call.

    One with `fastmath` is always inlined. Otherwise a fresh kernel calls the helper's own code, and a cached kernel a
    copy that was optimised once more. The two can round differently, so the first run would differ from later ones.
    """
    options = {"forceinline": True} if fastmath else {"forceinline": inline, "pipeline_class": _HelperCompiler}
    return lambda function: _dispatcher(function, fastmath, no_cpython_wrapper=True, **options)


class _Cache(caching.FunctionCache):
    """Loads a kernel without first setting up numba's compiler, which takes longer than all the loading."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


class _HelperCompiler(compiler.Compiler):
    """Compiles a helper only as far as its kernels need it, which makes a first run sooner ready.

    Numba would optimise the helper and make machine code of it, and then do both again for the copy in each kernel.
    Helpers with `fastmath` still take that longer way, since their loops were measured to run faster after it.
    """

    def define_pipelines(self) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _HelperLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Replace numba's optimisation: keep a copy for the kernels, and mark the rest as needing no machine code."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


def _dispatcher(function: Callable[..., Any], fastmath: frozenset[str], **options: Any) -> Any:
    # Without the runtime (_nrt) a kernel cannot allocate, and in return a slice of an array costs nothing.
    common = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return njit(function, fastmath=set(fastmath), **common, **options)


@cache
def _digest(package: Path) -> str:
    """Of a package's source and of the processor."""
    processor = [binding.get_host_cpu_name(), codegen.get_host_cpu_features(), config.CPU_NAME, config.CPU_FEATURES]
    sources = [Path(__file__), Path(__file__).with_name("elementary.py"), *sorted(package.glob("*.py"))]
    return hashlib.sha256(b"".join([repr(processor).encode(), *map(Path.read_bytes, sources)])).hexdigest()[:12]


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def float_bits(typing_context: Any, value: Any) -> Any:
    """The bits of a float64 as an int64. Floats that are not negative keep their order."""
    return types.int64(types.float64), _bitcast


@intrinsic
def bits_float(typing_context: Any, bits: Any) -> Any:
    """The inverse of `float_bits`."""
    return types.float64(types.int64), _bitcast
