"""How the CPU kernels are compiled: by Numba, which brings its own LLVM, once for each version of their source."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba.extending

# Numba notices an edit only in the file of the function that it caches, and not in the files of its callees.
_SOURCE = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("cpu_*.py"))))
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aero-harness", _SOURCE.hexdigest()[:16])
# NaN and infinity keep their meaning, so that a diverged fit shows as one.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

intrinsic: Any = numba.extending.intrinsic  # the function as written types the call, and is not what is called
helper: Any = numba.njit(**_OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True})


def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """`function` as machine code with a C calling convention, from the cache if it is there."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return numba.cfunc(signature, cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual
