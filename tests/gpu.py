"""CuPy where there is a GPU, and elsewhere a stand-in that runs the same code on NumPy.

The stand-in refuses to mix its arrays with the host's, as CuPy does. It runs a kernel with one thread to a
block, so only a real GPU can show a race.
"""

import importlib
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np


class Place(nullcontext):
    """A device or a stream."""

    def __init__(self, non_blocking=False):
        super().__init__(self)

    def synchronize(self):
        pass


Place.null = Place()


class DeviceArray(np.ndarray):
    __module__ = "cupy"
    device = Place()

    def get(self):
        return np.array(self)

    def set(self, values, stream):
        self.view(np.ndarray)[...] = values

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _marked(getattr(ufunc, method)(*_plain(inputs), **_plain(options)))

    def __array_function__(self, function, types, inputs, options):
        if function is np.asarray:
            return _marked(np.array(*inputs, **options))
        return _marked(function(*_plain(inputs), **_plain(options)))


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if type(value) is np.ndarray:
        raise TypeError("an array of the host in an operation on the GPU")
    return value.view(np.ndarray) if isinstance(value, DeviceArray) else value


def _marked(value):
    if isinstance(value, tuple):
        return tuple(map(_marked, value))
    return value.view(DeviceArray) if isinstance(value, np.ndarray) else value


def _atomic(combine):
    def update(array, index, *values):
        old = array[index]
        array[index] = combine(old, *values)
        return old

    return update


def _launcher(function):
    def launch(grid, block, arguments):
        for jit.blockIdx.x in range(grid[0]):
            function(*_plain(arguments))

    return launch


jit = SimpleNamespace(
    threadIdx=SimpleNamespace(x=0),
    blockIdx=SimpleNamespace(x=0),
    blockDim=SimpleNamespace(x=1),
    shared_memory=lambda dtype, size: np.full(size, 12345, dtype),
    syncthreads=lambda: None,
    atomic_add=_atomic(lambda old, value: old + value),
    atomic_max=_atomic(max),
    atomic_cas=_atomic(lambda old, expected, value: value if old == expected else old),
    rawkernel=lambda: _launcher,
)


def _stand_in():
    def creating(function):
        return lambda *inputs, **options: _marked(function(*inputs, **options))

    cupy = SimpleNamespace(
        **{name: creating(getattr(np, name)) for name in ("empty", "zeros", "ones", "ascontiguousarray")},
        **{name: getattr(np, name) for name in ("where", "sqrt", "floor", "isinf", "stack", "concatenate")},
        linalg=np.linalg,
        asarray=creating(np.array),
        asnumpy=lambda array, order: np.array(_plain(array), order=order),
        fuse=lambda: lambda function: function,
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
        cuda=SimpleNamespace(
            Stream=Place, runtime=SimpleNamespace(memGetInfo=lambda: (10**10, 0), CUDARuntimeError=OSError)
        ),
    )
    # Only widesift may see it: other libraries look for CuPy too.
    sys.modules.update(cupy=cupy, cupyx=SimpleNamespace(jit=jit, empty_pinned=np.empty))
    importlib.import_module("widesift.matrix.gpu")
    importlib.import_module("widesift.screening.kernels.gpu")
    del sys.modules["cupy"], sys.modules["cupyx"]
    return cupy


try:
    import cupy

    REAL = cupy.cuda.runtime.getDeviceCount() > 0
except (ImportError, RuntimeError):
    REAL = False
if not REAL:
    cupy = _stand_in()
