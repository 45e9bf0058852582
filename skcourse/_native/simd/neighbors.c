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

/* scores = panelᵀ · queries, by two vectors of queries, so that the sums stay in registers. */
INLINE void multiply(const float *panel, const float *queries, ptrdiff_t depth, Tile *tile) {
    for (int first = 0; first < TILE_WIDTH; first += 2 * LANES) {
        Vector sums[TILE_HEIGHT][2], right[2];
        for (int i = 0; i < TILE_HEIGHT; i++) sums[i][0] = sums[i][1] = (Vector){0};
        for (ptrdiff_t j = 0; j < depth; j++) {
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

/* A search throws nearly every product away, so each tile is tested before the next is computed. */
static ptrdiff_t next_tile(const float *panels, ptrdiff_t n_panels, const float *queries,
                           ptrdiff_t depth, const float *limits, Tile *restrict tile) {
    for (ptrdiff_t panel = 0; panel < n_panels; panel++) {
        multiply(panels + panel * depth * TILE_HEIGHT, queries, depth, tile);
        int is_below[TILE_WIDTH], any = 0;
        for (int q = 0; q < TILE_WIDTH; q++) {
            float least = tile->scores[0][q];
            for (int i = 1; i < TILE_HEIGHT; i++)
                least = least < tile->scores[i][q] ? least : tile->scores[i][q];
            is_below[q] = least < limits[q];
            any |= is_below[q];
        }
        if (any) {
            int count = 0;
            for (int q = 0; q < TILE_WIDTH; q++) tile->queries[count] = q, count += is_below[q];
            tile->n_queries = count;
            return panel;
        }
    }
    return n_panels;
}

const Search AT_LEVEL(search_at) = {column_sums, next_tile};
