"""Chooses the level of the vector primitives, once, and shares those that several jobs use."""

import os


cdef extern from "processor.h":
    int highest_level()

cdef extern from "vectors.h":
    const Vectors* vectors_at(int level)

_NAMES = ("baseline", "avx2", "avx512")
_highest_allowed = os.environ.get("SKCOURSE_SIMD", "").strip().lower() or _NAMES[2]
if _highest_allowed not in _NAMES:
    raise ValueError(f"SKCOURSE_SIMD must be one of {_NAMES}. Got {_highest_allowed!r}.")

level = min(highest_level(), _NAMES.index(_highest_allowed))
vectors = vectors_at(level)

LEVEL = _NAMES[level]
SUPPORTED_LEVELS = _NAMES[: highest_level() + 1]
