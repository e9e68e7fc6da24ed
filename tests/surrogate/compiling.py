import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from harness.surrogate.graph.c_file import c_name


def compiled(source, outputs):
    """An exported C file's prediction and Jacobian, as functions of many rows."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *strict, "-shared", "-fPIC", source, "-o", source.with_suffix(".so"), "-lm"], check=True)
    library = ctypes.CDLL(str(source.with_suffix(".so")))

    def call(function, x, shape):
        answers = np.zeros((len(x), *shape))
        for row, answer in zip(np.ascontiguousarray(x, float), answers, strict=True):
            getattr(library, f"{c_name(source.stem)}_{function}")(row.ctypes, answer.ctypes)
        return answers

    return lambda x: call("predict", x, [outputs]), lambda x: call("jacobian", x, [outputs, len(x[0])])
