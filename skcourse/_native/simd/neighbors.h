/* The primitives of the neighbour search. neighbors.pyx says what each computes. */
#include "levels.h"

enum { PANEL_ROWS = 16, TILE_HEIGHT = 6, TILE_WIDTH = 32 };

typedef enum { MAGNITUDE, SQUARE, LARGEST, PRODUCT, KNOWN_SQUARE } Term;

#ifdef _MSC_VER
#define ON_A_CACHE_LINE __declspec(align(64))
#else
#define ON_A_CACHE_LINE __attribute__((aligned(64)))
#endif

typedef struct {
    ON_A_CACHE_LINE float scores[TILE_HEIGHT][TILE_WIDTH];
    int queries[TILE_WIDTH], n_queries;
} Tile;

typedef struct {
    void (*column_sums)(Term term, const double *query, const double *panel, const double *weights,
                        ptrdiff_t n_columns, double *sums);
    ptrdiff_t (*next_tile)(const float *panels, ptrdiff_t n_panels, const float *queries,
                           ptrdiff_t depth, const float *limits, Tile *tile);
} Search;

DECLARE_LEVELS(Search, search_at)
