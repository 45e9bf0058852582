/* The primitives of the neighbour search. neighbors.pyx says what each computes. */
#include <stdint.h>

#include "levels.h"

enum { PANEL_ROWS = 16, QUERIES_TOGETHER = 4, ROWS_TOGETHER = 8, TILE_HEIGHT = 6, TILE_WIDTH = 32 };

typedef enum { MAGNITUDE, SQUARE, LARGEST, PRODUCT, KNOWN_SQUARE } Term;

typedef struct {
    void (*column_sums)(Term term, int n_queries, const double *queries, ptrdiff_t step,
                        const double *panel, const double *weights, ptrdiff_t n_columns,
                        double *sums);
    void (*row_sums)(Term term, int is_single, const double *query, const void *const *rows,
                     const double *weights, ptrdiff_t n_columns, double *sums);
    void (*keep_lowest)(const float *panels, int32_t start, int32_t stop, const float *queries,
                        ptrdiff_t width, ptrdiff_t count, float *scores, int32_t *places);
    ptrdiff_t (*list_below)(const float *panels, int32_t start, int32_t stop, const float *queries,
                            ptrdiff_t width, const float *limits, int32_t first_query,
                            int32_t *pairs, ptrdiff_t n_found, ptrdiff_t room);
} Search;

DECLARE_LEVELS(Search, search_at)
