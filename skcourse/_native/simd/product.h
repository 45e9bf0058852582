/* The matrix product C = AB or C += AB, written once for both precisions.

Define REAL and PRODUCT, the name to give it, and include this file. A block of C stays in registers
while a few rows of A and columns of B stream past, so that each value loaded is used many times.
*/
#include "levels.h"

#define VECTOR EXPANDED(PRODUCT, vector)
#define BLOCK EXPANDED(PRODUCT, block)
#define ROWS EXPANDED(PRODUCT, rows)

typedef REAL VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));
#define LANES ((ptrdiff_t)(sizeof(VECTOR) / sizeof(REAL)))
#define DEPTH 256 /* so many rows of B stay in cache */

/* A block of at most 6 rows and 5 vectors. Both sizes are constants wherever this is called. */
INLINE void BLOCK(int height, int width, ptrdiff_t k, const REAL *a, ptrdiff_t a_row,
                  ptrdiff_t a_column, const REAL *b, ptrdiff_t b_row, REAL *c, ptrdiff_t c_row,
                  int add) {
    VECTOR sums[6][5], right[5];
    for (int i = 0; i < height; i++)
        for (int j = 0; j < width; j++) sums[i][j] = (VECTOR){0};
    for (ptrdiff_t l = 0; l < k; l++, a += a_column, b += b_row) {
        for (int j = 0; j < width; j++) right[j] = ((const VECTOR *)b)[j];
        for (int i = 0; i < height; i++)
            for (int j = 0; j < width; j++) sums[i][j] += a[i * a_row] * right[j];
    }
    for (int i = 0; i < height; i++)
        for (int j = 0; j < width; j++) {
            VECTOR *out = (VECTOR *)(c + i * c_row) + j;
            if (add) sums[i][j] += *out;
            *out = sums[i][j];
        }
}

/* A few whole rows of C: by several vectors, then by one vector, then by single columns. */
INLINE void ROWS(int height, ptrdiff_t n, ptrdiff_t k, const REAL *a, ptrdiff_t a_row,
                 ptrdiff_t a_column, const REAL *b, ptrdiff_t b_row, REAL *c, ptrdiff_t c_row,
                 int add) {
    ptrdiff_t j = 0;
    /* One or two rows need a wider block, or each multiply-add would wait for the last. */
    for (; height <= 2 && j + 5 * LANES <= n; j += 5 * LANES)
        BLOCK(height, 5, k, a, a_row, a_column, b + j, b_row, c + j, c_row, add);
    for (; j + 2 * LANES <= n; j += 2 * LANES)
        BLOCK(height, 2, k, a, a_row, a_column, b + j, b_row, c + j, c_row, add);
    for (; j + LANES <= n; j += LANES)
        BLOCK(height, 1, k, a, a_row, a_column, b + j, b_row, c + j, c_row, add);
    for (; j < n; j++) {
        REAL sums[6] = {0};
        for (ptrdiff_t l = 0; l < k; l++)
            for (int i = 0; i < height; i++) sums[i] += a[i * a_row + l * a_column] * b[l * b_row + j];
        for (int i = 0; i < height; i++) c[i * c_row + j] = sums[i] + (add ? c[i * c_row + j] : 0);
    }
}

static void PRODUCT(ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, const REAL *a, ptrdiff_t a_row,
                    ptrdiff_t a_column, const REAL *b, ptrdiff_t b_row, REAL *c, ptrdiff_t c_row,
                    int add) {
    for (;; k -= DEPTH, a += DEPTH * a_column, b += DEPTH * b_row, add = 1) {
        const ptrdiff_t depth = k < DEPTH ? k : DEPTH;
        ptrdiff_t i = 0;
        for (; i + 6 <= m; i += 6)
            ROWS(6, n, depth, a + i * a_row, a_row, a_column, b, b_row, c + i * c_row, c_row, add);
        for (; i + 2 <= m; i += 2)
            ROWS(2, n, depth, a + i * a_row, a_row, a_column, b, b_row, c + i * c_row, c_row, add);
        if (i < m)
            ROWS(1, n, depth, a + i * a_row, a_row, a_column, b, b_row, c + i * c_row, c_row, add);
        if (k <= DEPTH) return;
    }
}

#undef VECTOR
#undef BLOCK
#undef ROWS
#undef LANES
#undef DEPTH
#undef REAL
#undef PRODUCT
