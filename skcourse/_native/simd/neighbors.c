#include "neighbors.h"

#include <math.h>
#include <string.h>

/* The speed comes from summing for many rows side by side, so each sum keeps its order. A term is
   rounded before it is weighted, so with weights of 1 a fused multiply-add changes nothing. */
INLINE void sum_terms(Term term, const double *query, const double *panel, const double *weights,
                      ptrdiff_t n_columns, double *out) {
    double sums[PANEL_ROWS] = {0};
    for (ptrdiff_t j = 0; j < n_columns; j++, panel += PANEL_ROWS) {
        const double value = query[j], weight = weights[j];
#pragma omp simd simdlen(PANEL_ROWS)
        for (int i = 0; i < PANEL_ROWS; i++) {
            const double gap = fabs(panel[i] - value), square = gap * gap;
            if (term == MAGNITUDE) sums[i] += weight * gap;
            if (term == SQUARE) sums[i] += weight * square;
            if (term == LARGEST) sums[i] = sums[i] > gap ? sums[i] : gap;
            if (term == PRODUCT) sums[i] += weight * (panel[i] * value);
            if (term == KNOWN_SQUARE) sums[i] += weight * (square > 0 ? square : 0);
        }
    }
    memcpy(out, sums, sizeof sums);
}

/* Each call has a constant term, and so becomes a loop of its own. */
static void column_sums(Term term, const double *query, const double *panel, const double *weights,
                        ptrdiff_t n, double *sums) {
    switch (term) {
    case MAGNITUDE: sum_terms(MAGNITUDE, query, panel, weights, n, sums); break;
    case SQUARE: sum_terms(SQUARE, query, panel, weights, n, sums); break;
    case LARGEST: sum_terms(LARGEST, query, panel, weights, n, sums); break;
    case PRODUCT: sum_terms(PRODUCT, query, panel, weights, n, sums); break;
    case KNOWN_SQUARE: sum_terms(KNOWN_SQUARE, query, panel, weights, n, sums); break;
    }
}

#ifdef __GNUC__
typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));
#else
typedef float Vector;
#endif
enum { LANES = sizeof(Vector) / sizeof(float) };

/* A tile of scores, two vectors of queries at a time, so that the sums stay in registers. */
INLINE void multiply(const float *panel, const float *queries, ptrdiff_t width, Tile *tile) {
    for (int first = 0; first < TILE_WIDTH; first += 2 * LANES) {
        Vector sums[TILE_HEIGHT][2], right[2];
        for (int i = 0; i < TILE_HEIGHT; i++)
            sums[i][0] = sums[i][1] = panel[width * TILE_HEIGHT + i] - (Vector){0};
        for (ptrdiff_t j = 0; j < width; j++) {
            for (int v = 0; v < 2; v++)
                memcpy(&right[v], queries + j * TILE_WIDTH + first + v * LANES, sizeof(Vector));
            for (int i = 0; i < TILE_HEIGHT; i++)
                for (int v = 0; v < 2; v++) sums[i][v] += panel[j * TILE_HEIGHT + i] * right[v];
        }
        for (int i = 0; i < TILE_HEIGHT; i++)
            for (int v = 0; v < 2; v++) {
                const Vector total = sums[i][v];
                memcpy(&tile->scores[i][first + v * LANES], &total, sizeof total);
            }
    }
}

INLINE float least(float a, float b) { return a < b ? a : b; }

/* A search throws nearly every product away, so each tile is tested before the next is computed. */
static ptrdiff_t next_tile(const float *panels, ptrdiff_t n_panels, const float *queries,
                           ptrdiff_t width, const float *limits, Tile *restrict tile) {
    uint32_t bits[TILE_WIDTH];
    for (int q = 0; q < TILE_WIDTH; q++) bits[q] = (uint32_t)1 << q;
    for (ptrdiff_t panel = 0; panel < n_panels; panel++) {
        multiply(panels + panel * (width + 1) * TILE_HEIGHT, queries, width, tile);
        uint32_t below = 0;
        for (int q = 0; q < TILE_WIDTH; q++) {
            const float(*s)[TILE_WIDTH] = tile->scores;
            const float upper = least(least(s[0][q], s[1][q]), s[2][q]);
            const float lower = least(least(s[3][q], s[4][q]), s[5][q]);
            below |= bits[q] & -(uint32_t)(least(upper, lower) < limits[q]);
        }
        if (below) {
            tile->queries = below;
            return panel;
        }
    }
    return n_panels;
}

const Search AT_LEVEL(search_at) = {column_sums, next_tile};
