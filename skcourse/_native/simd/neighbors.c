#include "neighbors.h"

#include <math.h>
#include <string.h>

/* Left to the compiler, one loop might fuse the two steps and another not, and a pair of rows would
   have two distances. gcc says by FP_FAST_FMA that it can fuse, and clang by the other two. */
#if defined(FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define multiply_add __builtin_fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

/* A term is rounded before it is weighted, so with weights of 1 fusing changes nothing. */
INLINE double add_term(Term term, double sum, double x, double z, double weight) {
    const double gap = fabs(x - z), square = gap * gap;
    if (term == MAGNITUDE) return multiply_add(weight, gap, sum);
    if (term == SQUARE) return multiply_add(weight, square, sum);
    if (term == LARGEST) return sum > gap ? sum : gap;
    if (term == PRODUCT) return multiply_add(weight, x * z, sum);
    return multiply_add(weight, square > 0 ? square : 0, sum);
}

/* The speed comes from summing for many rows side by side, so each sum keeps its order. */
INLINE void sum_terms(Term term, int n_queries, const double *queries, ptrdiff_t step,
                      const double *panel, const double *weights, ptrdiff_t n_columns,
                      double *out) {
    double all_sums[QUERIES_TOGETHER][PANEL_ROWS];
    memcpy(all_sums, out, n_queries * sizeof all_sums[0]);
    for (ptrdiff_t j = 0; j < n_columns; j++, panel += PANEL_ROWS)
        for (int query = 0; query < n_queries; query++) {
            const double value = queries[query * step + j], weight = weights[j];
            double *sums = all_sums[query];
#pragma omp simd simdlen(PANEL_ROWS)
            for (int i = 0; i < PANEL_ROWS; i++)
                sums[i] = add_term(term, sums[i], panel[i], value, weight);
        }
    memcpy(out, all_sums, n_queries * sizeof all_sums[0]);
}

/* One query's additions wait for each other, so several go together where registers allow. */
INLINE void sum_by_groups(Term term, int n_queries, const double *queries, ptrdiff_t step,
                          const double *panel, const double *weights, ptrdiff_t n, double *sums) {
    const int group = VECTOR_BYTES / 16;
    int at = 0;
    for (; at + group <= n_queries; at += group)
        sum_terms(term, group, queries + at * step, step, panel, weights, n, sums + at * PANEL_ROWS);
    for (; at < n_queries; at++)
        sum_terms(term, 1, queries + at * step, step, panel, weights, n, sums + at * PANEL_ROWS);
}

/* Each call has a constant term, and so becomes a loop of its own. */
static void column_sums(Term term, int n_queries, const double *queries, ptrdiff_t step,
                        const double *panel, const double *weights, ptrdiff_t n, double *sums) {
#define CASE(TERM) \
    case TERM: sum_by_groups(TERM, n_queries, queries, step, panel, weights, n, sums); break
    switch (term) {
        CASE(MAGNITUDE);
        CASE(SQUARE);
        CASE(LARGEST);
        CASE(PRODUCT);
        CASE(KNOWN_SQUARE);
    }
}

/* For a single query, reading the rows where they lie is quicker than turning them into a panel. */
INLINE void sum_in_place(Term term, int is_single, const double *query, const void *const *rows,
                         const double *weights, ptrdiff_t n_columns, double *out) {
    double sums[ROWS_TOGETHER] = {0};
    for (ptrdiff_t j = 0; j < n_columns; j++)
        for (int i = 0; i < ROWS_TOGETHER; i++) {
            const double x = is_single ? ((const float *)rows[i])[j] : ((const double *)rows[i])[j];
            sums[i] = add_term(term, sums[i], x, query[j], weights[j]);
        }
    memcpy(out, sums, sizeof sums);
}

static void row_sums(Term term, int is_single, const double *query, const void *const *rows,
                     const double *weights, ptrdiff_t n, double *sums) {
#undef CASE
#define CASE(TERM)                                                           \
    case TERM:                                                               \
        if (is_single) sum_in_place(TERM, 1, query, rows, weights, n, sums); \
        else sum_in_place(TERM, 0, query, rows, weights, n, sums);           \
        break
    switch (term) {
        CASE(MAGNITUDE);
        CASE(SQUARE);
        CASE(LARGEST);
        CASE(PRODUCT);
        CASE(KNOWN_SQUARE);
    }
}

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));
enum { LANES = sizeof(Vector) / sizeof(float) };

typedef float Tile[TILE_HEIGHT][TILE_WIDTH];

/* A tile of scores, two vectors of queries at a time, so that the sums stay in registers. */
INLINE void multiply(const float *panel, const float *queries, ptrdiff_t width, Tile tile) {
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
                memcpy(&tile[i][first + v * LANES], &total, sizeof total);
            }
    }
}

INLINE float least(float a, float b) { return a < b ? a : b; }

/* A search throws nearly every score away, so this test is all that most tiles get. */
INLINE int any_below(Tile tile, const float *limits) {
    int any = 0;
    for (int q = 0; q < TILE_WIDTH; q++) {
        const float upper = least(least(tile[0][q], tile[1][q]), tile[2][q]);
        const float lower = least(least(tile[3][q], tile[4][q]), tile[5][q]);
        any |= least(upper, lower) < limits[q];
    }
    return any;
}

/* A tile's rows are cut into runs of queries. Return a bit for each that has a score to keep. */
enum { RUN = 8, RUNS_IN_A_ROW = TILE_WIDTH / RUN };

INLINE uint32_t runs_below(Tile tile, const float *limits) {
    uint32_t lanes[RUN] = {0}, runs = 0;
    for (int i = 0; i < TILE_HEIGHT; i++)
        for (int run = 0; run < RUNS_IN_A_ROW; run++) {
            const uint32_t bit = (uint32_t)1 << (i * RUNS_IN_A_ROW + run);
#pragma omp simd
            for (int q = 0; q < RUN; q++)
                lanes[q] |= bit & -(uint32_t)(tile[i][run * RUN + q] < limits[run * RUN + q]);
        }
    for (int q = 0; q < RUN; q++) runs |= lanes[q];
    return runs;
}

INLINE int32_t choose(int condition, int32_t a, int32_t b) { return b ^ ((a ^ b) & -condition); }

/* Insertion into the sorted lists of a run of queries. Each rank keeps its entry, or takes the new
   one, or that of the rank before. That needs no branch, where a heap's are often mispredicted.
   With the two choices the other way round, clang makes a masked store, which is slow. */
INLINE void insert(const float *restrict score, int32_t place, ptrdiff_t count,
                   float *restrict scores, int32_t *restrict places) {
    for (ptrdiff_t at = (count - 1) * TILE_WIDTH; at > 0; at -= TILE_WIDTH) {
#pragma omp simd
        for (int q = 0; q < RUN; q++) {
            const float own = scores[at + q], before = scores[at + q - TILE_WIDTH];
            const float lower = least(score[q], own);
            const int32_t kept = choose(score[q] < own, place, places[at + q]);
            places[at + q] = choose(score[q] < before, places[at + q - TILE_WIDTH], kept);
            scores[at + q] = before > lower ? before : lower;
        }
    }
#pragma omp simd
    for (int q = 0; q < RUN; q++) {
        places[q] = choose(score[q] < scores[q], place, places[q]);
        scores[q] = least(scores[q], score[q]);
    }
}

#define lowest_bit __builtin_ctz

static void keep_lowest(const float *panels, int32_t start, int32_t stop, const float *queries,
                        ptrdiff_t width, ptrdiff_t count, float *scores, int32_t *places) {
    const float *limits = scores + (count - 1) * TILE_WIDTH;
    _Alignas(64) Tile tile;
    for (int32_t panel = start; panel < stop; panel++) {
        multiply(panels + panel * (width + 1) * TILE_HEIGHT, queries, width, tile);
        if (!any_below(tile, limits)) continue;
        for (uint32_t runs = runs_below(tile, limits); runs; runs &= runs - 1) {
            const int i = lowest_bit(runs) / RUNS_IN_A_ROW;
            const int q = lowest_bit(runs) % RUNS_IN_A_ROW * RUN;
            insert(&tile[i][q], panel * TILE_HEIGHT + i, count, scores + q, places + q);
        }
    }
}

static ptrdiff_t list_below(const float *panels, int32_t start, int32_t stop, const float *queries,
                            ptrdiff_t width, const float *limits, int32_t first_query,
                            int32_t *pairs, ptrdiff_t n_found, ptrdiff_t room) {
    _Alignas(64) Tile tile;
    for (int32_t panel = start; panel < stop; panel++) {
        multiply(panels + panel * (width + 1) * TILE_HEIGHT, queries, width, tile);
        if (!any_below(tile, limits)) continue;
        for (uint32_t runs = runs_below(tile, limits); runs; runs &= runs - 1) {
            const int i = lowest_bit(runs) / RUNS_IN_A_ROW;
            const int first = lowest_bit(runs) % RUNS_IN_A_ROW * RUN;
            for (int q = first; q < first + RUN; q++) {
                if (n_found < room) {
                    pairs[2 * n_found] = first_query + q;
                    pairs[2 * n_found + 1] = panel * TILE_HEIGHT + i;
                }
                n_found += tile[i][q] < limits[q];
            }
        }
    }
    return n_found;
}

const Search AT_LEVEL(search_at) = {column_sums, row_sums, keep_lowest, list_below};
