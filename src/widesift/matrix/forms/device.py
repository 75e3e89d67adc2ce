"""A dense block on a GPU. This module does not need CuPy."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from widesift._types import Array, Index


@dataclass(frozen=True, eq=False)
class DeviceValues:
    """`values()` makes a CuPy array. It is called only inside `working()`, so one block exists at a time."""

    values: Callable[[], Any]
    working: Callable[[], AbstractContextManager[None]]

    def take(self, columns: Index) -> "DeviceValues":
        return DeviceValues(lambda: self.values()[:, columns], self.working)

    def on_host(self) -> Array:
        with self.working():
            return np.asarray(self.values().get())
