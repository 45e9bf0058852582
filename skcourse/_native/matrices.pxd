"""Products of C-ordered matrices in either precision, by the shared primitive or by BLAS."""

from cython cimport floating
from libc.limits cimport INT_MAX
from scipy.linalg.cython_blas cimport dgemm, sgemm

from skcourse._native.vectors cimport level, vectors

include "blas_int.pxi"  # written by setup.py

ctypedef Py_ssize_t size

cdef enum:
    TRANSPOSED_ROWS = 40  # so many rows of a matrix that is read by columns stay in cache
    BLAS_PRODUCTS = 1 << 22  # from here on BLAS repays its start, and may use its threads


cdef inline void product(
    size m, size n, size k, const floating* a, bint transposed, const floating* b, floating* c,
    bint add,
) noexcept nogil:
    """C = AB or C += AB, where B is k × n, and A is m × k or is stored `transposed`."""
    cdef size lanes = (16 << level) // sizeof(floating), rest = n & (lanes - 1)
    # Columns that fill no vector are slow in the shared product, though not in BLAS.
    if is_large(m, n, k) or (2 < n < lanes and m * n * k >= BLAS_PRODUCTS >> 8):
        blas_product(m, n, k, a, transposed, b, False, c, add)
    elif rest and n > lanes and min(m, k) > 3 and not add:  # so a last vector overlaps the others
        some_columns(m, n, k, n - rest, a, transposed, b, c, False)
        some_columns(m, n, k, lanes, a, transposed, b + n - lanes, c + n - lanes, False)
    else:
        some_columns(m, n, k, n, a, transposed, b, c, add)


cdef inline void some_columns(
    size m, size n, size k, size width, const floating* a, bint transposed, const floating* b,
    floating* c, bint add,
) noexcept nogil:
    """The first `width` columns of that product."""
    cdef size a_row = 1 if transposed else k, a_column = m if transposed else 1
    cdef size depth = TRANSPOSED_ROWS if transposed else k
    while k > 0:
        if floating is float:
            vectors.product32(m, width, min(depth, k), a, a_row, a_column, b, n, c, n, add)
        else:
            vectors.product(m, width, min(depth, k), a, a_row, a_column, b, n, c, n, add)
        a, b, k, add = a + min(depth, k) * a_column, b + min(depth, k) * n, k - depth, True


cdef inline bint is_large(size m, size n, size k) noexcept nogil:
    return m * n * k >= BLAS_PRODUCTS and max(m, n, k) <= INT_MAX


cdef inline void blas_product(
    blas_int m, blas_int n, blas_int k, const floating* a, bint a_transposed, const floating* b,
    bint b_transposed, floating* c, bint add,
) noexcept nogil:
    """BLAS reads by columns, so it is asked for Cᵀ = BᵀAᵀ."""
    cdef char of_a = b"T" if a_transposed else b"N", of_b = b"T" if b_transposed else b"N"
    cdef blas_int a_step = m if a_transposed else k, b_step = k if b_transposed else n
    cdef floating one = 1, kept = add
    if floating is float:
        sgemm(&of_b, &of_a, &n, &m, &k, &one, <float*>b, &b_step, <float*>a, &a_step, &kept, c, &n)
    else:
        dgemm(
            &of_b, &of_a, &n, &m, &k, &one, <double*>b, &b_step, <double*>a, &a_step, &kept, c, &n
        )


cdef inline void product_with_transpose(
    size m, size n, size k, const floating* a, const floating* b, floating* c, floating* spare
) noexcept nogil:
    """C = ABᵀ, where A is m × k and B is n × k. `spare` has room for Bᵀ."""
    cdef size i, j
    if is_large(m, n, k):
        blas_product(m, n, k, a, False, b, True, c, False)
    elif m < 4:  # too few rows to repay the transposing
        for i in range(m):
            product(n, 1, k, b, False, a + i * k, c + i * n, False)
    else:
        for i in range(n):
            for j in range(k):
                spare[j * n + i] = b[i * k + j]
        product(m, n, k, a, False, spare, c, False)
