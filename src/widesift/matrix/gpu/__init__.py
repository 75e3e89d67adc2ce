"""Dense matrices on a CUDA GPU, through CuPy. Only this folder imports it."""

try:
    import cupy  # noqa: F401
except ImportError as error:
    raise ImportError(
        "a GPU needs CuPy; install the build for your CUDA, as in: python -m pip install 'cupy-cuda13x[ctk]'"
    ) from error

from widesift.matrix.gpu.transfer import upload, wrap

__all__ = ["upload", "wrap"]
