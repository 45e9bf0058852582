#include "structured.h"

#include <string.h>

static void extend(uint64_t symbol, const uint64_t *restrict strings, ptrdiff_t n_places,
                   double decay, const double *restrict shorter, double *restrict longer) {
    double ending[STRINGS] = {0};
    for (ptrdiff_t j = 0; j < n_places * STRINGS; j += STRINGS) {
#pragma omp simd simdlen(STRINGS)
        for (int t = 0; t < STRINGS; t++) {
            const double prefix = shorter[j + t];
            ending[t] = decay * ending[t] + (strings[j + t] == symbol ? prefix : 0);
            longer[j + t] = decay * longer[j + t] + ending[t];
        }
    }
}

static void add_matches(uint64_t symbol, const uint64_t *strings, ptrdiff_t n_places,
                        const double *values, double *totals) {
    double sums[STRINGS];
    memcpy(sums, totals, sizeof sums);
    for (ptrdiff_t j = 0; j < n_places * STRINGS; j += STRINGS) {
#pragma omp simd simdlen(STRINGS)
        for (int t = 0; t < STRINGS; t++) {
            const double value = values[j + t];
            sums[t] += strings[j + t] == symbol ? value : 0;
        }
    }
    memcpy(totals, sums, sizeof sums);
}

const Subsequences AT_LEVEL(subsequences_at) = {extend, add_matches};
