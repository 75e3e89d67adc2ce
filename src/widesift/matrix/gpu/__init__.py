"""Dense matrices on a CUDA GPU, through CuPy. Only this folder imports it."""

from widesift._runtime.optional import import_optional

import_optional("cupy", "a GPU needs CuPy", "'cupy-cuda13x[ctk]' (cuda12x for CUDA 12)", ImportError)

from widesift.matrix.gpu.transfer import upload, wrap  # noqa: E402

__all__ = ["upload", "wrap"]
