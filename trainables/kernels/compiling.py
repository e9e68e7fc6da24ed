"""How the CPU kernels are compiled: by Numba, which brings its own LLVM, once for each version of their source."""

import hashlib
import os
import pickle
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba.extending

# NaN and infinity keep their meaning, so that a diverged fit shows as one.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_BORROWING_NUMBAS_CONFIG = threading.Lock()

intrinsic: Any = numba.extending.intrinsic  # the function as written types the call, and is not what is called
helper: Any = numba.njit(**_OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True})


@cache
def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """`function` as machine code with a C calling convention, from the cache if there is one that works."""
    if folder := cache_folder():
        with _BORROWING_NUMBAS_CONFIG, suppress(OSError, EOFError, pickle.UnpicklingError):
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                return numba.cfunc(signature, cache=True, **_OPTIONS)(function)
            finally:
                numba.config.CACHE_DIR = usual
    return numba.cfunc(signature, **_OPTIONS)(function)


def cache_folder() -> Path | None:
    """A writable folder for this version of the kernels: in the user's cache, or else among the temporary files."""
    # Numba notices an edit only in the file of the function that it caches, and not in the files of its callees.
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("cpu_*.py")))
    for find_root in (_user_cache, _private_temporary_folder):
        with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home
            folder = find_root() / hashlib.sha256(source).hexdigest()[:16]
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aero-harness")


def _private_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"aero-harness-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:  # what the cache holds is run as code
        raise PermissionError(f"Others can write to {folder}.")
    return folder
