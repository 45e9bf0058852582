/* The primitives of the neighbour search. neighbors.pyx says what each computes. */
#include <stdint.h>

#include "levels.h"

enum { PANEL_ROWS = 16, TILE_HEIGHT = 6, TILE_WIDTH = 32 };

typedef enum { MAGNITUDE, SQUARE, LARGEST, PRODUCT, KNOWN_SQUARE } Term;

#ifdef _MSC_VER
#define ON_A_CACHE_LINE __declspec(align(64))
static inline int lowest_bit(uint32_t bits) {
    int place = 0;
    while (!(bits >> place & 1)) place++;
    return place;
}
#else
#define ON_A_CACHE_LINE __attribute__((aligned(64)))
#define lowest_bit __builtin_ctz
#endif

typedef struct {
    ON_A_CACHE_LINE float scores[TILE_HEIGHT][TILE_WIDTH];
    uint32_t queries;
} Tile;

typedef struct {
    void (*column_sums)(Term term, const double *query, const double *panel, const double *weights,
                        ptrdiff_t n_columns, double *sums);
    ptrdiff_t (*next_tile)(const float *panels, ptrdiff_t n_panels, const float *queries,
                           ptrdiff_t width, const float *limits, Tile *tile);
} Search;

DECLARE_LEVELS(Search, search_at)
