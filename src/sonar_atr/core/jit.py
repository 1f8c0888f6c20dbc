"""One way to compile a hot loop: cached on disk, free of the GIL, and typed for mypy."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` with the project's defaults.

    Kernels are serial. Spread them with `core.threads.map_threads`: Numba's own thread pools
    are not safe under a threaded server, and spin against those of BLAS and OpenCV.
    """
    return cast(
        Callable[[Function], Function],
        numba.njit(cache=True, nogil=True, error_model="numpy", **options),
    )
