/* The primitive of the subsequence kernel. structured.pyx says what it computes. */
#include <stdint.h>

#include "levels.h"

enum { STRINGS = 16 };

typedef struct {
    void (*extend)(uint64_t symbol, const uint64_t *strings, ptrdiff_t n_places, double decay,
                   const double *shorter, double *longer);
    void (*add_matches)(uint64_t symbol, const uint64_t *strings, ptrdiff_t n_places,
                        const double *values, double *totals);
} Subsequences;

DECLARE_LEVELS(Subsequences, subsequences_at)
