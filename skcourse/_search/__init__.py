"""The exact neighbour search: ``build_index(X, metric).query(queries, k)``.

Equal distances go by row order, and the answer is the same whichever method finds it.
"""

from skcourse._search.dense import Method
from skcourse._search.general import PrecomputedIndex
from skcourse._search.index import Converted, Found, Index
from skcourse._search.metrics import METRICS, POWERS, SPARSE_METRICS, build_index

__all__ = [
    "METRICS",
    "POWERS",
    "SPARSE_METRICS",
    "Converted",
    "Found",
    "Index",
    "Method",
    "PrecomputedIndex",
    "build_index",
]
