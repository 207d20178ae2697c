"""The one way that a kernel is compiled and cached."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

from samefold.core.console import say
from samefold.core.files import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops use vector instructions. NaN and infinity keep their meaning.
_VECTOR_MATH = {"reassoc", "contract", "nsz"}


@cache
def _cache_folder() -> str:
    # Numba misses an edit to a callee in another file, so each state of the kernels has its own folder.
    digest = source_digest(Path(__file__).parent.glob("*.py"))
    return str(user_cache_path("samefold") / "kernels" / digest[:16])


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Says why a first call takes some seconds."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            say("Compiling samefold's solvers. This takes some seconds, and is kept for later runs.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def _compile(function: Function, **flags: Any) -> Function:
    usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **flags)(function))
    finally:
        numba.config.CACHE_DIR = usual_folder


def kernel(function: Function) -> Function:
    """Compile on first use, with arithmetic in the order written. Kernels live in this folder."""
    return _compile(function, fastmath={"contract"})


def vector_kernel(function: Function) -> Function:
    """As `kernel`, for loops whose sums may be reordered."""
    return _compile(function, fastmath=_VECTOR_MATH)
