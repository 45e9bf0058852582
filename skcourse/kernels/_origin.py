"""Moving explicit features to the origin, since inner products far from it cancel."""

import numpy as np
from scipy import sparse

from skcourse._utils.arrays import Floats, Matrix, canonical
from skcourse.kernels._base import Kernel, Prepared
from skcourse.kernels._expansion import centred_features
from skcourse.kernels._vectors import Linear

_FAR = 100  # times a column's range


def less(X: Matrix, origin: Floats) -> Matrix:
    """X − origin. A sparse X fills up only in the columns where the origin is not 0."""
    if not sparse.issparse(X):
        return X - origin
    return sparse.csr_array(X) - sparse.csr_array(origin[None])[np.zeros(X.shape[0], np.intp)]


def near_origin(X: Matrix) -> tuple[Matrix, Floats | None]:
    """A sparse X less an origin, and that origin, or None where no column lies far from 0.

    Centring would fill X. But only a column without zeros, such as one of Unix times, can be far
    from 0 for its spread, and shifting that fills nothing.
    """
    X = canonical(sparse.csr_array(X))
    columns, values = X.indices[: X.indptr[1]], X.data[: X.indptr[1]]
    if not len(columns):
        return X, None
    places = np.searchsorted(columns, X.indices).clip(max=len(columns) - 1)
    gaps = np.abs(X.data - values[places])
    is_close = (columns[places] == X.indices) & (gaps < np.abs(values[places]) / _FAR)
    is_far = np.bincount(places[is_close], minlength=len(columns)) == X.shape[0]
    if not is_far.any():
        return X, None
    origin = np.zeros(X.shape[1])
    origin[columns[is_far]] = values[is_far]
    return less(X, origin), origin


def shifted_features(
    kernel: Kernel, rows: Prepared, share: Floats
) -> tuple[Kernel, Prepared, Floats | None]:
    """As `centred_features`, but sparse features are moved too, as far as `near_origin` does."""
    features = kernel.features(rows)
    if sparse.issparse(features) and share.any():
        shifted, origin = near_origin(features)
        if origin is not None:
            return Linear(), shifted, origin
    return centred_features(kernel, rows, share)
