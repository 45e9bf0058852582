"""The semantic kernel, under which texts may be alike without a word in common."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._saving import public
from skcourse._utils.arrays import Floats, Matrix, as_csr, to_dense
from skcourse._utils.pairwise import inner_products, squared_norms
from skcourse._utils.threads import blocks, checkpoint
from skcourse._utils.validation import check_vectors
from skcourse.exceptions import InvalidParameterError
from skcourse.kernels._base import Kernel


@public
class Semantic(Kernel):
    """K(x, z) = Σ_st x_s · S_st · z_t, for bags of words x and z and similarities S of the terms.

    Give either S itself, or a vector for each term, in which case S = VVᵀ. Sparse bags are never
    made dense as a whole.

    Parameters
    ----------
    similarity : array or sparse matrix of shape (n_terms, n_terms), optional
        S. It must be symmetric, and should be positive semi-definite, which `diagnose` can check
        on your documents.
    vectors : array or sparse matrix of shape (n_terms, n_dimensions), optional
        V, such as word embeddings or the topics of each term. It always gives a valid kernel.

    Examples
    --------
    >>> from skcourse.kernels import Semantic
    >>> car_auto_fish = [[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]]
    >>> Semantic(car_auto_fish)([[1, 0, 0]], [[0, 1, 0], [0, 0, 1]])
    array([[0.9, 0. ]])
    """

    def __init__(self, similarity: Any = None, *, vectors: Any = None) -> None:
        self.similarity = similarity
        self.vectors = vectors

    @property
    def is_cheap(self) -> bool:
        return self.similarity is None

    def prepare(self, X: Matrix) -> Matrix:
        """With `vectors`, each document's sum of them. Otherwise the bags themselves."""
        matrix = self._matrix()
        if X.shape[1] != matrix.shape[0]:
            raise ValueError(
                f"Semantic knows {matrix.shape[0]} terms, and X has {X.shape[1]} columns."
            )
        return as_csr(X) if self.vectors is None else X @ matrix

    def block(self, A: Matrix, B: Matrix) -> Floats:
        if self.vectors is not None:
            return inner_products(A, B)
        matrix, out = self._matrix(), np.empty((A.shape[0], B.shape[0]))
        for rows in _blocks(A, matrix):
            checkpoint()
            out[rows] = to_dense(B @ (A[rows] @ matrix).T).T
        return out

    def weighted_sum(self, A: Matrix, B: Matrix, weights: Floats) -> Floats:
        total = B.T @ weights
        return A @ (total if self.vectors is not None else self._matrix() @ total)

    def diagonal(self, A: Matrix) -> Floats:
        if self.vectors is not None:
            return squared_norms(A)
        matrix = self._matrix()
        parts = (A[rows] for rows in _blocks(A, matrix))
        return np.concatenate(
            [np.ravel(part.multiply(part @ matrix).sum(axis=1)) for part in parts]
        )

    def features(self, A: Matrix) -> Matrix | None:
        return None if self.vectors is None else A

    def _matrix(self) -> Matrix:
        given = self.vectors if self.similarity is None else self.similarity
        return as_csr(given) if sparse.issparse(given) else np.asarray(given, dtype=np.float64)

    def _check_parameters(self) -> None:
        if (self.similarity is None) == (self.vectors is None):
            raise InvalidParameterError(
                "Semantic needs either similarity or vectors, and not both."
            )
        name = "vectors" if self.similarity is None else "similarity"
        try:
            matrix = check_vectors(getattr(self, name))
        except (TypeError, ValueError) as error:
            raise InvalidParameterError(
                f"The {name!r} parameter of Semantic must be a matrix of finite numbers: {error}"
            ) from error
        if self.vectors is None and not _is_symmetric(matrix):
            raise InvalidParameterError(
                "The 'similarity' parameter of Semantic must be square and symmetric. For a matrix "
                "with a vector for each term, write Semantic(vectors=...)."
            )


def _blocks(bags: Matrix, similarity: Matrix) -> Iterator[slice]:
    """Cut the bags so that a block's product with S is small, however many terms there are."""
    n_rows, width = bags.shape
    if sparse.issparse(similarity):
        entries = int(np.diff(similarity.indptr)[bags.indices].sum())
        width = min(width, entries // max(n_rows, 1))
    return blocks(n_rows, width=width)


def _is_symmetric(matrix: Matrix) -> bool:
    """Sv and Sᵀv agree for a random v only if S = Sᵀ, and take no copy of S."""
    if matrix.shape[0] != matrix.shape[1]:
        return False
    probe = np.random.default_rng(0).normal(size=matrix.shape[0])
    image = matrix @ probe
    return bool(np.abs(image - probe @ matrix).max() <= 1e-5 * np.abs(image).max())
