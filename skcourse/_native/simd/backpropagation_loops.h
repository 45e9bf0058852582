/* The loops of backpropagation, written once for both precisions. Every one hands a NaN on, so that
an overflow cannot pass for an answer. */

/* y += a · x */
static void NAME(add_scaled)(void *y_, double a, const void *x_, ptrdiff_t n) {
    REAL *restrict y = y_;
    const REAL *restrict x = x_;
    for (ptrdiff_t i = 0; i < n; i++) y[i] += (REAL)a * x[i];
}

/* Add the n biases to each row of z. */
static void NAME(add_biases)(void *z_, const void *biases_, ptrdiff_t n_rows, ptrdiff_t n) {
    REAL *restrict z = z_;
    const REAL *restrict biases = biases_;
    for (ptrdiff_t row = 0; row < n_rows; row++)
        for (ptrdiff_t i = 0; i < n; i++) z[row * n + i] += biases[i];
}

/* Add each row to the n sums. */
static void NAME(add_rows)(void *sums_, const void *rows_, ptrdiff_t n_rows, ptrdiff_t n) {
    REAL *restrict sums = sums_;
    const REAL *restrict rows = rows_;
    for (ptrdiff_t row = 0; row < n_rows; row++)
        for (ptrdiff_t i = 0; i < n; i++) sums[i] += rows[row * n + i];
}

/* z = f(z). A stochastic unit gets its chance of firing, and SOFTMAX takes exp(z) of z ≤ 0. */
static void NAME(activate)(int activation, double slope, void *z_, ptrdiff_t n) {
    REAL *z = z_;
    if (activation == RELU) /* without the + 0 clang stores only what changes, which is slow */
        for (ptrdiff_t i = 0; i < n; i++) z[i] = z[i] < 0 ? 0 : z[i] + 0;
    else if (activation == TANH)
        for (ptrdiff_t i = 0; i < n; i++) z[i] = (REAL)hyperbolic_tangent(z[i]);
    else if (activation == LOGISTIC || activation == STOCHASTIC)
        for (ptrdiff_t i = 0; i < n; i++) {
            const double x = slope * z[i], small = power_of_two(-LOG2_E * fabs(x));
            z[i] = (REAL)((x >= 0 ? 1 : small) / (1 + small));
        }
    else if (activation == SOFTMAX)
        for (ptrdiff_t i = 0; i < n; i++) z[i] = (REAL)power_of_two(LOG2_E * z[i]);
}

/* δ = δ · f′(z), which the output f(z) is enough to tell. */
static void NAME(times_derivative)(int activation, double slope, const void *outputs_,
                                   void *deltas_, ptrdiff_t n) {
    const REAL *restrict o = outputs_, a = (REAL)slope;
    REAL *restrict deltas = deltas_;
    if (activation == RELU)
        for (ptrdiff_t i = 0; i < n; i++) deltas[i] *= o[i] > 0 ? (REAL)1 : (REAL)0;
    else if (activation == TANH)
        for (ptrdiff_t i = 0; i < n; i++) deltas[i] *= 1 - o[i] * o[i];
    else if (activation == LOGISTIC || activation == STOCHASTIC)
        for (ptrdiff_t i = 0; i < n; i++) deltas[i] *= a * o[i] * (1 - o[i]);
}

/* The right answer has the chance p = 1 / (1 + exp(−margin)). Replace each margin by −log p, and
   write 1 − p to `chances`. Neither is taken from a rounded p, so both are exact in saturation. */
static void NAME(logistic_loss)(void *margins_, void *chances_, ptrdiff_t n) {
    REAL *restrict margins = margins_, *restrict chances = chances_;
    for (ptrdiff_t i = 0; i < n; i++) {
        const double margin = margins[i], small = power_of_two(-LOG2_E * fabs(margin));
        /* log(1 + x) = 2 artanh(r) = 2 (r + r³/3 + ...), with r = x / (2 + x) ≤ ⅓ */
        const double r = small / (2 + small);
        double series = 0;
        for (int power = 31; power > 0; power -= 2) series = series * (r * r) + 2.0 / power;
        margins[i] = (REAL)(r * series - (margin > 0 ? 0 : margin));
        chances[i] = (REAL)((margin > 0 ? small : 1) / (1 + small));
    }
}

/* g = share · (g + penalty · w), and then w = kept · w. Return ‖w‖² as it was before. */
static double NAME(regularise)(void *weights_, void *gradient_, ptrdiff_t n, double share,
                               double penalty, double kept) {
    REAL *restrict w = weights_, *restrict g = gradient_, norm = 0;
#pragma omp simd reduction(+ : norm)
    for (ptrdiff_t i = 0; i < n; i++) {
        g[i] = (REAL)share * (g[i] + (REAL)penalty * w[i]);
        norm += w[i] * w[i];
        w[i] *= (REAL)kept;
    }
    return norm;
}

/* Whatever only decays would end among the subnormal numbers, where arithmetic is very slow. */
INLINE REAL NAME(flushed)(REAL value, REAL threshold) { return ABS(value) < threshold ? 0 : value; }

/* v = μv − ηg, and then w = w + v. Nesterov's rule takes the gradient at w + μv, so there `weights`
   holds that look-ahead point itself, which moves by μv − ηg. */
static void NAME(momentum_step)(void *weights_, const void *gradient_, void *velocity_, ptrdiff_t n,
                                double rate, double momentum, int nesterov) {
    REAL *restrict w = weights_, *restrict v = velocity_;
    const REAL *restrict g = gradient_, eta = (REAL)rate, mu = (REAL)momentum;
    const REAL of_v = nesterov ? mu : 1, of_g = nesterov ? eta : 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        const REAL velocity = mu * v[i] - eta * g[i];
        v[i] = NAME(flushed)(velocity, NEGLIGIBLE * (REAL)1e-10);
        w[i] = NAME(flushed)(w[i] + (of_v * velocity - of_g * g[i]), NEGLIGIBLE);
    }
}

/* Step by a running mean of g over the root of one of g² (Kingma and Ba, 2015). */
static void NAME(adam_step)(void *weights_, const void *gradient_, void *mean_, void *square_,
                            ptrdiff_t n, double rate, double beta_1, double beta_2,
                            double epsilon) {
    REAL *restrict w = weights_, *restrict m = mean_, *restrict s = square_;
    const REAL *restrict gradient = gradient_;
    for (ptrdiff_t i = 0; i < n; i++) {
        const REAL g = NAME(flushed)(gradient[i], NEGLIGIBLE);
        const REAL mean = (REAL)beta_1 * m[i] + (REAL)(1 - beta_1) * g;
        const REAL square = (REAL)beta_2 * s[i] + (REAL)(1 - beta_2) * (g * g);
        m[i] = NAME(flushed)(mean, NEGLIGIBLE * (REAL)1e-10);
        s[i] = NAME(flushed)(square, NEGLIGIBLE_SQUARE);
        w[i] = NAME(flushed)(w[i] - (REAL)rate * mean / (SQRT(square) + (REAL)epsilon), NEGLIGIBLE);
    }
}

const Loops AT_LEVEL(TABLE) = {
    NAME(add_scaled), NAME(add_biases),       NAME(add_rows),
    NAME(activate),   NAME(times_derivative), NAME(logistic_loss),
    NAME(regularise), NAME(momentum_step),    NAME(adam_step),
};

#undef REAL
#undef TABLE
#undef ABS
#undef SQRT
#undef NEGLIGIBLE
#undef NEGLIGIBLE_SQUARE
