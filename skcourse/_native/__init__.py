"""The inner loops, in Cython, over the vector primitives in `simd/`.

The functions here trust their callers for shapes and indices. They start no thread, and release
the interpreter lock so that `parallel_map` can run them side by side.
"""

from importlib.util import find_spec

if find_spec(f"{__name__}.vectors") is None:
    raise ImportError(
        "skcourse's compiled loops are not built for this Python. In the root of the clone, "
        "run: python -m pip install -e ."
    )
