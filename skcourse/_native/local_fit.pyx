"""The weighted mean or polynomial around one query at a time, for kernel regression."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from skcourse._native.vectors cimport vectors
from skcourse._native.windows cimport FAR_AWAY, GAUSSIAN, PARZEN, Neighbourhood, windows

import numpy as np

# Squared distances this close, in relative terms, are equal but for rounding.
cdef double SAME = 1e-13
# A column gets no slope if the ones before it explain all but this share of its sum of squares.
cdef double DEPENDENT = 1e-12
cdef double NEGLIGIBLE = 1e-200
# Slopes that ridging shrinks by a smaller factor than this are dropped.
cdef double LEAST_SHRINKAGE = 1e-20
# Categories lower a weight by at most exp(−92) = 1e-40, so that they never empty a window.
cdef double MOST_PENALTY = 92


@cython.final
cdef class LocalFit:
    """The weighted least-squares polynomial around a query, as a sum f = Σ l_j y_j.

    With w_j the weights under the window, let b_0 = 1, b_1, …, b_m be its terms made orthogonal
    under ⟨u, v⟩ = Σ w_j u_j v_j, and let t_k be the value of b_k at the query. Then l_j = w_j z_j,
    where z = Σ t_k b_k / ⟨b_k, b_k⟩. The constant uses b_0 alone.

    Unlike the normal equations, modified Gram–Schmidt keeps its digits where the weights span many
    orders of magnitude, as they do in the tail of a Gaussian window.

    Ridging multiplies every t_k, and so every slope, by s = min(1, N / (ridge · D²)). With weights
    that add up to 1, N = 1 / Σ (w_j² / observations_j) is the effective number of observations, and
    D² = Σ_{k ≥ 1} t_k² / ⟨b_k, b_k⟩ is the query's squared Mahalanobis distance from them.

    `targets` has a row for each output. Like `copies` and `observations`, it follows the order of
    the tree. `units` bring each column into range. `powers` has a row for each term but the
    constant, with the exponent of each column.

    A column with `steps` > 0 holds the codes of categories, and has an infinite width in `near`.
    It multiplies w_j by exp(−rate · min(|code_j − code|, steps)), unless the query's code is < 0.
    """

    cdef Neighbourhood near
    cdef const double[:, ::1] targets
    cdef const double[::1] copies, observations, units, steps, rates
    cdef const Py_ssize_t[:, ::1] powers
    cdef const double[::1] plain_weights
    cdef double[::1] query_weights  # those times the categories' factors; `near` reads them
    cdef bint has_categories
    cdef double ridge
    cdef Py_ssize_t rank  # how many of the b_k are in use
    cdef double[:, ::1] basis  # b_k, from k = 1 on
    cdef double[::1] inverse_norms, at_query  # 1 / ⟨b_k, b_k⟩ and t_k; 0 if b_k has no slope
    cdef double[:, ::1] derivatives  # of each b_k along each column, at the query
    cdef double[::1] z, work, residuals, plane_kernel
    cdef double[::1] squares  # w_j² / observations_j
    cdef double n_effective, shrinkage  # N and s
    cdef double* kernel  # the equivalent kernel l, times `total`
    cdef double total
    cdef double explained  # the sum of squares that `remove_fit` last took out
    cdef double[::1] coefficients  # and the multiple of each b_k

    def __init__(
        self, Neighbourhood near, targets, copies, observations, units, powers, double ridge,
        steps, rates,
    ):
        cdef Py_ssize_t size = near.weighted.shape[0], n_terms = len(powers)
        self.near, self.targets, self.copies, self.units = near, targets, copies, units
        self.observations, self.ridge = observations, ridge
        self.powers, near.needs_nearest = powers, True
        self.steps, self.rates, self.has_categories = steps, rates, steps.any()
        if self.has_categories:
            self.plain_weights, self.query_weights = near.weights, np.empty(size)
            near.weights = self.query_weights
            near.depth += min(steps @ rates, MOST_PENALTY)  # a far row may be the only match
        self.basis, self.derivatives = np.empty((n_terms, size)), np.empty(powers.shape)
        self.inverse_norms, self.at_query, self.coefficients = np.empty((3, n_terms))
        self.z, self.work, self.residuals, self.plane_kernel, self.squares = np.empty((5, size))

    def answer(
        self,
        const double[:, ::1] queries,
        const double[:, :] scales,
        const Py_ssize_t[:] own_rows,
        const double[:] kept,
        double[:, :, ::1] means,
        double[:, ::1] leverages,
        double[:, ::1] variances,
        double[:, :, :, ::1] gradients,
        double[::1] gaps,
    ):
        """Fit around query i at the bandwidths times each of `scales[i]`.

        The query is the tree's row `own_rows[i]`, which keeps the share `kept[i]` of its weight, or
        else that is −1. The results are f for each output, the l of the query's own row, and unless
        they are empty, Σ l_j² / copies_j and what `differentiate` gives. `gaps` gets the distance
        to the nearest row.
        """
        cdef Py_ssize_t i, s, m, own, place
        cdef double widest
        with nogil:
            for i in range(queries.shape[0]):
                own, widest = own_rows[i], 0
                for s in range(scales.shape[1]):
                    widest = max(widest, scales[i, s])
                gaps[i] = self.gather(&queries[i, 0], widest, own if kept[i] == 0 else -1)
                for s in range(scales.shape[1]):
                    place = self.fit(&queries[i, 0], scales[i, s], own, kept[i])
                    for m in range(means.shape[2]):
                        means[i, s, m] = self.near.dot(self.kernel, &self.targets[m, 0])
                        means[i, s, m] /= self.total
                    leverages[i, s] = self.kernel[place] / self.total if place >= 0 else 0
                    if variances.shape[1]:
                        variances[i, s] = self.variance()
                    if gradients.shape[2]:
                        self.differentiate(own, place, &means[i, s, 0], &gradients[i, s, 0, 0])

    def kernels(self, const double[:, ::1] queries, const double[:] scales, double[:, ::1] out):
        """Write each query's l_j, in the order of the tree, into a table of zeros."""
        cdef Py_ssize_t i, run, start, count
        cdef const double* kernel
        with nogil:
            for i in range(queries.shape[0]):
                self.gather(&queries[i, 0], scales[i], -1)
                self.fit(&queries[i, 0], scales[i], -1, 1)
                kernel = self.kernel
                for run in range(self.near.n_runs):
                    start, count = self.near.runs[run, 0], self.near.runs[run, 1]
                    windows.offsets(kernel, 0, 1 / self.total, &out[i, start], count)
                    kernel += count

    def slopes(self, const double[:, ::1] queries, const double[:] scales, double[:, :, ::1] out):
        """Add the gradient of each query's polynomial to `out`: (query, output, column)."""
        cdef Py_ssize_t i, m, k
        cdef const double* y
        with nogil:
            for i in range(queries.shape[0]):
                self.gather(&queries[i, 0], scales[i], -1)
                self.fit(&queries[i, 0], scales[i], -1, 1)
                for m in range(out.shape[1]):
                    y = &self.targets[m, 0]
                    self.near.take(y, y[self.near.heavy_row()], self.shrinkage, &self.work[0])
                    self.remove_fit(&self.work[0])
                    for k in range(self.rank - 1):
                        vectors.axpy(
                            self.coefficients[k], &self.derivatives[k, 0], &out[i, m, 0],
                            out.shape[2],
                        )

    cdef double gather(self, const double* query, double h, Py_ssize_t absent) noexcept nogil:
        """Return the nearest distance. If it overflows, longer units tell which row it is."""
        cdef Py_ssize_t k, _attempt
        for k in range(self.near.dimension):
            self.near.inverse[k] = 1 / self.near.widths[k]
        for _attempt in range(8):
            self.near.gather(query, h, absent)
            if self.near.nearest < FAR_AWAY * SAME:
                break
            for k in range(self.near.dimension):
                self.near.inverse[k] *= 1e-100
        if self.has_categories:
            for k in range(self.near.n_gathered):
                self.weigh_categories(query, self.near.leaves[k])
        return INFINITY if _attempt else sqrt(self.near.nearest)

    cdef void weigh_categories(self, const double* query, Py_ssize_t leaf) noexcept nogil:
        """Set the `query_weights` of one leaf."""
        cdef Py_ssize_t j, k, start = self.near.starts[leaf]
        cdef Py_ssize_t n = self.near.starts[leaf + 1] - start
        cdef double* squared = &self.work[0]  # the distance at which a Gaussian is as low
        cdef const double* codes
        cdef double code, steps, rate
        for j in range(n):
            squared[j] = 0
        for k in range(self.near.dimension):
            codes, code = &self.near.columns[k, start], query[k]
            steps, rate = self.steps[k], 2 * self.rates[k]
            for j in range(n if steps and code >= 0 else 0):
                squared[j] += rate * min(fabs(codes[j] - code), steps)
                squared[j] = min(squared[j], 2 * MOST_PENALTY)
        windows.weigh(
            GAUSSIAN, 1, 0, 2 * MOST_PENALTY, squared, &self.plain_weights[start],
            &self.query_weights[start], n,
        )

    cdef Py_ssize_t fit(
        self, const double* query, double h, Py_ssize_t own, double kept
    ) noexcept nogil:
        """Find the equivalent kernel, and return the place of the row `own` in it, or −1."""
        cdef Py_ssize_t place
        cdef double squared_distance
        cdef double* weights = &self.near.weighted[0]
        cdef double edge = INFINITY if self.near.has_tails else h * h * (1 - SAME / 10)
        cdef bint is_empty = self.near.nearest >= edge
        if is_empty:  # a flat window around the nearest rows stands in
            self.total = self.near.weigh(PARZEN, sqrt(self.near.nearest * (1 + SAME)))
        else:
            self.total = self.near.weigh(self.near.profile, h)
        place = self.near.place_of(own) if own >= 0 else -1
        if place >= 0 and kept < 1:
            self.total -= (1 - kept) * weights[place]
            weights[place] *= kept
        self.kernel, self.rank, self.shrinkage = weights, 1, 1
        if self.powers.shape[0] and not is_empty:
            windows.offsets(weights, 0, 1 / self.total, weights, self.near.size)
            self.total = 1
            squared_distance = self.orthogonalise(query)
            if self.ridge:
                self.shrink(squared_distance, place, kept)
            if self.rank > 1:
                self.find_kernel()
        return place

    cdef double inner(self, const double* u, const double* v) noexcept nogil:
        return windows.inner(&self.near.weighted[0], u, v, self.near.size)

    cdef double remove_fit(self, double* values) noexcept nogil:
        """Subtract from `values` their fit by the basis so far. Return that fit at the query."""
        cdef Py_ssize_t k, n = self.near.size
        cdef double product, slope
        cdef double fitted = vectors.dot(&self.near.weighted[0], values, n) / self.total
        windows.offsets(values, fitted, 1, values, n)
        self.explained = self.total * fitted * fitted
        for k in range(self.rank - 1):
            product = self.inner(&self.basis[k, 0], values)
            slope = self.coefficients[k] = product * self.inverse_norms[k]
            vectors.axpy(-slope, &self.basis[k, 0], values, n)
            fitted += slope * self.at_query[k]
            self.explained += slope * product
        return fitted

    cdef double orthogonalise(self, const double* query) noexcept nogil:
        """Find the b_k and t_k, and return D².

        A term without a slope counts in D² too, or the fit would jump where it loses that slope.
        """
        # Offsets from a heavy row are exactly 0 there, so no rounding drowns the light rows.
        cdef Py_ssize_t i, k, anchor = self.near.heavy_row(), d = self.near.dimension
        cdef double norm, least_norm, t, squared_distance = 0
        cdef double* b
        cdef double* derivative
        for k in range(self.powers.shape[0]):
            b, derivative = &self.basis[k, 0], &self.derivatives[k, 0]
            t = self.make_term(k, query, anchor)
            t -= self.remove_fit(b)
            for i in range(k):
                vectors.axpy(-self.coefficients[i], &self.derivatives[i, 0], derivative, d)
            norm, least_norm = self.inner(b, b), max(DEPENDENT * self.explained, NEGLIGIBLE)
            self.inverse_norms[k] = self.at_query[k] = 0
            if norm > least_norm:
                self.inverse_norms[k], self.at_query[k] = 1 / norm, t
            squared_distance += t * t / max(norm, least_norm)
            self.rank += 1
        return squared_distance

    cdef double make_term(
        self, Py_ssize_t k, const double* query, Py_ssize_t anchor
    ) noexcept nogil:
        """Start b_k and its derivatives as a product of offsets, and return it at the query."""
        cdef Py_ssize_t c, i, _power, d = self.near.dimension
        cdef double* b = &self.basis[k, 0]
        cdef double* factor = b
        cdef double origin, offset, value = 1
        for c in range(d):
            self.derivatives[k, c] = 0
        for c in range(d):
            for _power in range(self.powers[k, c]):
                origin = self.near.columns[c, anchor]
                self.near.take(&self.near.columns[c, 0], origin, self.units[c], factor)
                if factor != b:
                    windows.multiply(b, factor, b, self.near.size)
                factor, offset = &self.work[0], (query[c] - origin) * self.units[c]
                for i in range(d):  # the product rule
                    self.derivatives[k, i] *= offset
                self.derivatives[k, c] += value * self.units[c]
                value *= offset
        return value

    cdef void shrink(self, double squared_distance, Py_ssize_t place, double kept) noexcept nogil:
        """Multiply the t_k by s. The row at `place` has the share `kept` of its observations."""
        cdef Py_ssize_t j, k
        cdef double total = 0
        cdef double* squares = &self.squares[0]
        if self.ridge * squared_distance <= 1:  # N is at least 1
            return
        self.near.take(&self.observations[0], 0, 1, squares)
        if place >= 0 and kept > 0:
            squares[place] *= kept
        for j in range(self.near.size):
            squares[j] = self.near.weighted[j] * self.near.weighted[j] / squares[j]
            total += squares[j]
        self.n_effective = 1 / total
        self.shrinkage = self.n_effective / (self.ridge * squared_distance)
        if not self.shrinkage > LEAST_SHRINKAGE:  # also if D² has overflowed to NaN
            self.rank = 1
        self.shrinkage = min(self.shrinkage, 1.0)
        for k in range(self.rank - 1):
            self.at_query[k] *= self.shrinkage

    cdef void find_kernel(self) noexcept nogil:
        """Going backwards lets each step mend what rounding left of the later vectors."""
        cdef Py_ssize_t k = self.rank - 2, n = self.near.size
        cdef double* z = &self.z[0]
        cdef double missing
        windows.offsets(&self.basis[k, 0], 0, self.at_query[k] * self.inverse_norms[k], z, n)
        for k in range(self.rank - 3, -1, -1):
            missing = self.at_query[k] - self.inner(&self.basis[k, 0], z)
            vectors.axpy(missing * self.inverse_norms[k], &self.basis[k, 0], z, n)
        windows.offsets(z, vectors.dot(&self.near.weighted[0], z, n) - 1, 1, z, n)
        self.kernel = &self.plane_kernel[0]
        windows.multiply(&self.near.weighted[0], z, self.kernel, n)

    cdef double variance(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        self.near.take(&self.copies[0], 0, 1, &self.work[0])
        for j in range(self.near.size):
            total += (self.kernel[j] / self.total) ** 2 / self.work[j]
        return total

    cdef void differentiate(
        self, Py_ssize_t own, Py_ssize_t place, const double* means, double* out
    ) noexcept nogil:
        """Write ∂/∂log h of the squared residual at row `own`, and then of its leverage.

        A least-squares fit moves by l_j r_j when the log of row j's weight grows by 1, where r_j is
        the local residual. Under a Gaussian window that log grows by u_j² with log h, where u_j is
        the offset in bandwidths. For a categorical column, h is exp(−rate), and u_j² counts steps.
        """
        cdef Py_ssize_t j, m, k, n = self.near.size, d = self.near.dimension
        cdef double* residuals = &self.residuals[0]
        cdef double* u = &self.work[0]
        cdef double* lz = self.kernel
        cdef double origin
        cdef double own_share = self.near.weighted[place] / self.total if place >= 0 else 0
        self.near.take(&self.targets[0, 0], 0, 2 * (means[0] - self.targets[0, own]), residuals)
        for m in range(1, self.targets.shape[0]):
            self.near.take(&self.targets[m, 0], 0, 1, u)
            vectors.axpy(2 * (means[m] - self.targets[m, own]), u, residuals, n)
        if self.rank > 1:  # otherwise z is constant
            lz = &self.z[0]
        if self.rank > 1 and self.shrinkage < 1:
            self.differentiate_ridged(residuals, lz)
        else:
            self.remove_fit(residuals)
            windows.multiply(self.kernel, residuals, residuals, n)
            if self.rank > 1:
                windows.multiply(self.kernel, lz, lz, n)
        for k in range(d):
            origin = self.near.columns[k, own]
            if self.steps[k]:
                self.near.take(&self.near.columns[k, 0], origin, 1, u)
                for j in range(n):
                    u[j] = sqrt(min(fabs(u[j]), self.steps[k]))
            else:
                self.near.take(&self.near.columns[k, 0], origin, self.near.inverse[k], u)
            out[k], out[d + k] = windows.inner(residuals, u, u, n) / self.total, 0
            if own_share:
                out[d + k] = -own_share * windows.inner(lz, u, u, n) / self.total

    cdef void differentiate_ridged(self, double* y, double* z) noexcept nogil:
        """Overwrite y_j with ∂f/∂log w_j, and z_j with −∂l_own/∂log w_j over w_own, where s < 1.

        There f = mean + s · (plane − mean), where s moves too, and l_own = w_own (1 + N / ridge).
        """
        cdef Py_ssize_t j, n = self.near.size
        cdef const double* w = &self.near.weighted[0]
        cdef double* residuals = &self.work[0]
        cdef double s = self.shrinkage, limit = self.n_effective / self.ridge
        cdef double rise, log_n_moves, log_s_moves
        windows.offsets(y, vectors.dot(w, y, n), 1, y, n)
        windows.offsets(y, 0, 1, residuals, n)
        rise = self.remove_fit(residuals)  # f − mean
        for j in range(n):
            log_n_moves = 2 * (w[j] - self.n_effective * self.squares[j])
            log_s_moves = log_n_moves - w[j] + w[j] * (z[j] - 1) * (2 + (z[j] - 1) / s) / limit
            y[j] = (1 - s) * w[j] * (y[j] - residuals[j]) + rise * log_s_moves
            y[j] += self.kernel[j] * residuals[j]
            z[j] = w[j] * (1 + limit) - limit * log_n_moves
