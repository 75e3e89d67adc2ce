"""The numba options of every kernel.

Kernels are serial and release the GIL; `_threads` runs them side by side. numba's cache only notices
a change to the kernel's own file, so after editing a kernel that another file calls, delete the
`__pycache__` folders.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would make `isnan` false. These two flags are what lets reductions vectorise.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # A call that is left as one goes to whichever kernel's copy of the callee was loaded first. The copies
    # round differently, so results would depend on what the process had run before.
    "forceinline": True,
}


def kernel(function: F) -> F:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(F, numba.njit(**_OPTIONS)(function))


def subroutine(function: F) -> F:
    """Compile a function that only kernels call. It has no Python wrapper, which compiles faster."""
    return register_jitable(**_OPTIONS)(function)


def by_type(choices: dict[type, Callable[..., None]]) -> Callable[..., None]:
    """A subroutine that is one of several, chosen by the named tuple that is its first argument."""

    def chosen(*arguments: Any) -> None:
        choices[type(arguments[0])](*arguments)

    cast(Any, overload)(chosen, jit_options=_OPTIONS, strict=False)(
        lambda first, *_: choices[first.instance_class]
    )
    return chosen


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once if a kernel has to be compiled, rather than loaded, inside the block."""
    pending = [callback]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


# numba compiles a function anew for each literal that it is given. These make literals ordinary values.
integer: Callable[[Any], int] = cast(Any, numba.int64)
flag: Callable[[bool], bool] = cast(Any, numba.boolean)
