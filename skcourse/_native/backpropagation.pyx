"""Backpropagation (Rumelhart, Hinton and Williams, 1986), on a block of rows at a time.

Forward, each layer turns its inputs x into o = f(xW + b). Backward, with δ = ∂E/∂(xW + b),

    ∂E/∂W = xᵀδ,    ∂E/∂b = Σ_rows δ,    δ_below = (δWᵀ) ∘ f′.

A stochastic unit sends on a 0 or a 1, and its δ is that of its expected output.

All weights lie in one vector, each layer's matrix first and then each layer's biases. An update
rule thus sees one array, and a penalty covers the start of it. Its dtype, float32 or float64, is
that of the whole computation. A Cython struct cannot have fused types, so the pointers of a `Layer`
(see backpropagation.pxd) are untyped, and each function casts those that it uses.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython cimport floating
from libc.math cimport exp, fabs, log, pow, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from skcourse._native.matrices cimport product, product_with_transpose, size
from skcourse._native.vectors cimport level

import numpy as np

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "stochastic", "softmax", "exp")
LOSSES = ("squared_error", "log_loss", "poisson", "euclidean")
TASKS = ("numbers", "flags", "classes")
SOLVERS = ("sgd", "adam", "rprop")
cdef enum: SQUARED_ERROR, LOG_LOSS, POISSON, EUCLIDEAN
cdef enum: NUMBERS, FLAGS, CLASSES
cdef enum: SGD, ADAM, RPROP

cdef enum:
    BLOCK_ROWS = 256  # a larger batch goes through in several blocks, which stay in cache
    CHUNK = 1024  # and so many weights stay there between the two passes of an update
    CHECKPOINT_PRODUCTS = 1 << 26  # the work between two looks at Ctrl-C


cdef Block as_block(const size[::1] rows) noexcept:
    cdef const size* first = &rows[0] if rows.shape[0] else NULL
    return Block(first, rows.shape[0])


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """The next number in [0, 1) of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return ((bits ^ (bits >> 31)) >> 11) / 9007199254740992.0


cdef void rprop_step(
    floating* w, const floating* gradient, floating* last_sign, floating* steps, size n,
    double first_step,
) noexcept nogil:
    """Move each weight against the sign of its gradient, by a step of its own.

    The step grows while that sign holds. When it flips, the step is halved and the weight rests
    once (iRprop⁻ of Igel and Hüsken, 2000). The least step is so small that small weights settle.
    """
    cdef double sign, step
    cdef size i
    for i in range(n):
        sign = 1.0 if gradient[i] > 0 else -1.0 if gradient[i] < 0 else gradient[i]
        step = steps[i] if steps[i] > 0 else first_step
        if sign * last_sign[i] > 0:
            step = min(1.2 * step, 50.0)
        elif sign * last_sign[i] < 0:
            step, sign = max(0.5 * step, 1e-12), 0.0
        w[i] -= sign * step
        steps[i], last_sign[i] = step, sign


cdef void* address(array) except? NULL:
    """Of a C-ordered array, which the caller keeps alive."""
    assert array.flags.c_contiguous
    return <void*><size_t>array.__array_interface__["data"][0]


@cython.final
cdef class Optimizer:
    """An update rule, with its constants and its `memory` of two numbers for each weight.

    Each batch adds ½ · penalty · ‖W‖² to its summed error. Each of its rows also takes
    2 · decay · W from the weights, whatever the step size.
    """

    def __init__(
        self, solver, memory, n_steps=0, *, momentum=0.0, nesterov=False, beta_1=0.0, beta_2=0.0,
        epsilon=0.0, penalty=0.0, decay=0.0,
    ):
        self.name, self.solver = str(solver), SOLVERS.index(solver)
        self.memory, self.n_steps = memory, n_steps
        self.first, self.second = address(memory[0]), address(memory[1])
        self.momentum, self.nesterov = momentum, nesterov
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon
        self.penalty, self.decay = penalty, decay


@cython.final
cdef class Network:
    """Layers that compute with `weights`, on the rows of X with their targets and row weights.

    X is dense or CSR, in the dtype of the weights. A row of `targets` holds numbers, a 0 or 1 for
    each output, or the position of the one right output, as `task` says.

    A pass over rows leaves its totals in `error` (Σ w_p E_p), `worst` (max E_p) and `misses`: the
    weight of the rows classified wrongly, or each output's weighted sum of squared residuals.
    `checkpoint` is called several times a second, and may raise to end a pass.
    """

    def __init__(
        self, sizes, activations, slope, loss, task, weights, X, targets, row_weights, checkpoint
    ):
        self.slope, self.loss, self.task = slope, LOSSES.index(loss), TASKS.index(task)
        self.loops = loops32_at(level) if weights.dtype == np.float32 else loops64_at(level)
        self.weights, self.gradient, self.n_weights = weights, np.empty_like(weights), len(weights)
        self.n_coefs = self.n_weights - sum(sizes[1:])
        self.targets, self.row_weights, self.checkpoint = targets, row_weights, checkpoint
        self.block_rows = min(len(targets), BLOCK_ROWS, max(2**31 // len(weights), 1))
        self.errors = np.empty(self.block_rows)
        self.missed = self.misses = np.zeros(sizes[len(sizes) - 1] if task == "numbers" else 1)
        is_dense = isinstance(X, np.ndarray)
        self.arrays = [X if is_dense else np.ascontiguousarray(X.data)]
        if X.dtype != weights.dtype or X.shape != (len(targets), sizes[0]):
            raise ValueError(f"X has {X.shape[1]} features, and the network has {sizes[0]} inputs.")
        self.values = address(self.arrays[0])
        if not is_dense:
            self.columns, self.starts = X.indices.astype(np.intp), X.indptr.astype(np.intp)
        self.connect(sizes, activations, self.new(self.block_rows * sizes[0]) if is_dense else NULL)

    def __dealloc__(self):
        PyMem_Free(self.layers)

    cdef void* new(self, size length) except NULL:
        """An array that starts on a cache line, so that vectors seldom straddle two."""
        self.arrays.append(array := np.empty(length + 16, self.weights.dtype))
        return <void*>((<size_t>address(array) + 63) // 64 * 64)

    cdef int connect(self, sizes, activations, void* inputs) except -1:
        cdef size matrix = 0, biases = self.n_coefs, largest = 1, depth = len(activations), k
        cdef Layer* layer
        self.layers = <Layer*>PyMem_Malloc(depth * sizeof(Layer))
        if not self.layers:
            raise MemoryError
        for k in range(depth):
            layer = self.top = &self.layers[k]
            layer.n_inputs, layer.n_units = sizes[k], sizes[k + 1]
            layer.activation = ACTIVATIONS.index(activations[k])
            layer.W, layer.dW = address(self.weights[matrix:]), address(self.gradient[matrix:])
            layer.b, layer.db = address(self.weights[biases:]), address(self.gradient[biases:])
            layer.inputs, layer.deltas = inputs, self.new(self.block_rows * layer.n_units)
            inputs = layer.outputs = layer.expected = self.new(self.block_rows * layer.n_units)
            if layer.activation == STOCHASTIC:
                layer.expected = self.new(self.block_rows * layer.n_units)
            matrix, biases = matrix + layer.n_inputs * layer.n_units, biases + layer.n_units
            largest = max(largest, layer.n_inputs * layer.n_units if k else 1)
        self.spare = self.new(largest)
        return 0

    def evaluate(self, const size[::1] rows, bint with_gradient=False):
        """Total the errors of `rows`, with stochastic units at their expected outputs.

        With `with_gradient`, leave the gradient of `error` in `gradient`.
        """
        cdef Block batch = as_block(rows)
        if with_gradient and not len(rows):
            self.gradient.fill(0)
        self.clear_totals()
        if self.weights.itemsize == sizeof(float):
            with nogil:
                backpropagate(self, <float*>self.values, batch, with_gradient, False)
        else:
            with nogil:
                backpropagate(self, <double*>self.values, batch, with_gradient, False)

    def train(
        self, Optimizer optimizer, const size[::1] order, size batch_size, double rate,
        uint64_t seed=0,
    ):
        """Run one epoch, in which `seed` drives the stochastic units. Each row counts in the totals
        as its batch found it, and so does ‖W‖² in `norm_by_batch` and `norm_by_row`."""
        cdef Block rows = as_block(order)
        assert optimizer.memory.dtype == self.weights.dtype
        assert optimizer.memory.shape == (2, self.n_weights)
        self.clear_totals()
        self.random_state = seed
        if self.weights.itemsize == sizeof(float):
            with nogil:
                epoch(self, optimizer, <float*>self.values, rows, batch_size, rate)
        else:
            with nogil:
                epoch(self, optimizer, <double*>self.values, rows, batch_size, rate)

    def step(self, Optimizer optimizer, size n_rows, double rate, size start, size stop):
        """Update weights[start:stop] by the `gradient` of `n_rows` rows. Return their ‖W‖².

        Threads may do this side by side, so the caller counts the step in `optimizer` beforehand.
        """
        cdef double norm
        cdef void* weights = self.layers[0].W
        if self.weights.itemsize == sizeof(float):
            with nogil:
                norm = update(self, optimizer, <float*>weights, start, stop, n_rows, rate)
        else:
            with nogil:
                norm = update(self, optimizer, <double*>weights, start, stop, n_rows, rate)
        return norm

    cdef void clear_totals(self) noexcept:
        self.error = self.worst = self.norm_by_batch = self.norm_by_row = 0.0
        self.missed[:] = 0.0


cdef int epoch(
    Network net, Optimizer optimizer, const floating* X, Block order, size batch_size, double rate
) except -1 nogil:
    cdef Block batch
    cdef floating* weights = <floating*>net.layers[0].W
    cdef double norm
    cdef size start = 0
    while start < order.n_rows:
        batch = Block(order.rows + start, min(batch_size, order.n_rows - start))
        backpropagate(net, X, batch, True, True)
        optimizer.n_steps += 1
        norm = update(net, optimizer, weights, 0, net.n_weights, batch.n_rows, rate)
        net.norm_by_batch += norm
        net.norm_by_row += norm * batch.n_rows
        start += batch.n_rows
    return 0


cdef int backpropagate(
    Network net, const floating* X, Block batch, bint with_gradient, bint with_noise
) except -1 nogil:
    """Add the batch to the totals, and find the gradient of its summed error."""
    cdef Block block
    cdef size start = 0
    while start < batch.n_rows:
        block = Block(batch.rows + start, min(net.block_rows, batch.n_rows - start))
        forward(net, X, block, with_noise)
        compare(net, <floating*>net.top.outputs, block)
        if with_gradient:
            backward(net, X, block, start > 0)
        start += block.n_rows
        net.work_done += (block.n_rows + 16) * (net.n_weights + 64)  # an update costs about 16 rows
        if net.work_done > CHECKPOINT_PRODUCTS:
            net.work_done = 0
            with gil:
                net.checkpoint()
    return 0


cdef void forward(Network net, const floating* X, Block block, bint with_noise) noexcept nogil:
    """Fill each layer's outputs. The top layer's are left as net inputs, for `compare`."""
    cdef Layer* layer = net.layers
    cdef size i, n, width = layer.n_inputs
    cdef floating* outputs
    for i in range(block.n_rows if layer.inputs else 0):
        memcpy(
            <floating*>layer.inputs + i * width, X + block.rows[i] * width, width * sizeof(floating)
        )
    while True:
        outputs, n = <floating*>layer.outputs, block.n_rows * layer.n_units
        if layer.inputs:
            product(
                block.n_rows, layer.n_units, layer.n_inputs,
                <floating*>layer.inputs, False, <floating*>layer.W, outputs, False,
            )
        else:
            sparse_product(net, X, block)
        net.loops.add_biases(outputs, layer.b, block.n_rows, layer.n_units)
        if layer == net.top:
            return
        net.loops.activate(layer.activation, net.slope, outputs, n)
        if layer.activation == STOCHASTIC:
            memcpy(layer.expected, outputs, n * sizeof(floating))
            for i in range(n if with_noise else 0):
                outputs[i] = uniform(&net.random_state) < outputs[i]
        layer += 1


cdef void backward(Network net, const floating* X, Block block, bint add) noexcept nogil:
    """From the top layer's deltas, write each layer's gradient, or `add` to it."""
    cdef Layer* layer = net.top
    cdef Layer* below
    cdef floating* deltas
    while True:
        deltas = <floating*>layer.deltas
        if layer.inputs:
            product(
                layer.n_inputs, layer.n_units, block.n_rows,
                <floating*>layer.inputs, True, deltas, <floating*>layer.dW, add,
            )
        else:
            sparse_gradient(net, X, block, add)
        if not add:
            memset(layer.db, 0, layer.n_units * sizeof(floating))
        net.loops.add_rows(layer.db, deltas, block.n_rows, layer.n_units)
        if layer == net.layers:
            return
        below = layer - 1
        product_with_transpose(
            block.n_rows, below.n_units, layer.n_units,
            deltas, <floating*>layer.W, <floating*>below.deltas, <floating*>net.spare,
        )
        net.loops.times_derivative(
            below.activation, net.slope, below.expected, below.deltas, block.n_rows * below.n_units
        )
        layer = below


cdef double update(
    Network net, Optimizer rule, floating* weights, size start, size stop, size n_rows, double rate
) noexcept nogil:
    """Take a step down the mean gradient of `n_rows` rows. Return ‖W‖² as it was before."""
    cdef size n
    cdef double norm = 0.0, kept = 1 - 2 * rule.decay * n_rows
    cdef floating* w
    cdef floating* g
    cdef floating* first
    cdef floating* second
    if rule.solver == ADAM:  # both running means have started at 0
        rate *= sqrt(1 - pow(rule.beta_2, rule.n_steps)) / (1 - pow(rule.beta_1, rule.n_steps))
    while start < stop:
        w, g = weights + start, <floating*>net.layers[0].dW + start
        first, second = <floating*>rule.first + start, <floating*>rule.second + start
        if start < net.n_coefs:
            n = min(<size>CHUNK, min(net.n_coefs, stop) - start)
            norm += net.loops.regularise(w, g, n, 1.0 / n_rows, rule.penalty, kept)
        else:  # biases go unpenalised
            n = stop - start
            net.loops.regularise(w, g, n, 1.0 / n_rows, 0.0, 1.0)
        if rule.solver == SGD:
            net.loops.momentum_step(w, g, first, n, rate, rule.momentum, rule.nesterov)
        elif rule.solver == ADAM:
            net.loops.adam_step(
                w, g, first, second, n, rate, rule.beta_1, rule.beta_2, rule.epsilon
            )
        else:
            rprop_step(w, g, first, second, n, rate)
        start += n
    return norm


cdef void compare(Network net, floating* z, Block block) noexcept nogil:
    """Turn the top layer's net inputs z into its weighted deltas, and add to the totals."""
    cdef floating* deltas = <floating*>net.top.deltas
    cdef size i, j, n = net.top.n_units
    cdef double weight, error = 0.0, worst = net.worst
    if net.task != NUMBERS:
        net.missed[0] += misclassified(net, z, block)
    if net.loss == SQUARED_ERROR:
        squared_error(net, z, deltas, block)
    elif net.loss == EUCLIDEAN:
        euclidean_error(net, z, deltas, block)
    elif net.loss == POISSON:
        poisson_deviance(net, z, deltas, block)
    elif net.top.activation == SOFTMAX:
        softmax_log_loss(net, z, deltas, block)
    else:
        logistic_log_loss(net, z, deltas, block)
    for i in range(block.n_rows):
        weight = net.row_weights[block.rows[i]]
        error, worst = error + weight * net.errors[i], max(worst, net.errors[i])
        for j in range(n if weight != 1 else 0):
            deltas[i * n + j] *= weight
        for j in range(n if net.task == NUMBERS else 0):  # z now holds the outputs
            net.missed[j] += weight * (z[i * n + j] - net.targets[block.rows[i], j]) ** 2
    net.error, net.worst = net.error + error, worst


cdef inline bint is_on(Network net, size row, size unit) noexcept nogil:
    """Whether a classifier's output unit should answer yes."""
    return net.targets[row, 0] == unit if net.task == CLASSES else net.targets[row, unit] > 0


cdef double misclassified(Network net, const floating* z, Block block) noexcept nogil:
    cdef size i, j, row, n = net.top.n_units
    cdef double total = 0.0
    cdef bint is_wrong
    for i in range(block.n_rows):
        row, is_wrong = block.rows[i], False
        if net.task == CLASSES:
            for j in range(n):
                is_wrong |= z[i * n + j] > z[i * n + <size>net.targets[row, 0]]
        else:
            for j in range(n):
                is_wrong |= (z[i * n + j] > 0) != is_on(net, row, j)
        total += net.row_weights[row] * is_wrong
    return total


cdef void squared_error(Network net, floating* z, floating* deltas, Block block) noexcept nogil:
    """E = ½ Σ (f(z) − t)². For a classifier, "no" is the low end of the range of f."""
    cdef size i, j, row, n = net.top.n_units
    cdef double target, error, no = -1.0 if net.top.activation == TANH else 0.0
    net.loops.activate(net.top.activation, net.slope, z, block.n_rows * n)
    for i in range(block.n_rows):
        row, error = block.rows[i], 0.0
        for j in range(n):
            if net.task == NUMBERS:
                target = net.targets[row, j]
            else:
                target = no + (1 - no) * is_on(net, row, j)
            deltas[i * n + j] = z[i * n + j] - target
            error += 0.5 * (z[i * n + j] - target) ** 2
        net.errors[i] = error
    net.loops.times_derivative(net.top.activation, net.slope, z, deltas, block.n_rows * n)


cdef void euclidean_error(Network net, floating* z, floating* deltas, Block block) noexcept nogil:
    """E = ‖f(z) − t‖, with the squared error's deltas divided by E. Where E = 0 they stay 0."""
    cdef size i, j, n = net.top.n_units
    squared_error(net, z, deltas, block)
    for i in range(block.n_rows):
        net.errors[i] = sqrt(2 * net.errors[i])
        for j in range(n if net.errors[i] > 0 else 0):
            deltas[i * n + j] /= net.errors[i]


cdef void poisson_deviance(Network net, floating* z, floating* deltas, Block block) noexcept nogil:
    """E = Σ t log(|t| / μ) − t + μ, with μ = exp(z)."""
    cdef size i, j, n = net.top.n_units
    cdef double count, mean, error
    for i in range(block.n_rows):
        error = 0.0
        for j in range(n):
            count, mean = net.targets[block.rows[i], j], exp(z[i * n + j])
            error += mean - count + (count * (log(fabs(count)) - z[i * n + j]) if count else 0.0)
            z[i * n + j], deltas[i * n + j] = mean, mean - count
        net.errors[i] = error


cdef void softmax_log_loss(Network net, floating* z, floating* deltas, Block block) noexcept nogil:
    """E = −log p_t, with p = exp(z) / Σ exp(z). It comes from z, never from a rounded p."""
    cdef size i, j, n = net.top.n_units
    cdef floating largest, total, share
    for i in range(block.n_rows):
        largest = z[i * n]
        for j in range(n):
            largest = max(largest, z[i * n + j])
        for j in range(n):
            z[i * n + j] -= largest
        net.errors[i] = -z[i * n + <size>net.targets[block.rows[i], 0]]
    net.loops.activate(SOFTMAX, 1.0, z, block.n_rows * n)
    for i in range(block.n_rows):
        total = 0
        for j in range(n):
            total += z[i * n + j]
        net.errors[i] += log(total)
        share = 1 / total
        for j in range(n):
            deltas[i * n + j] = share * z[i * n + j]
        deltas[i * n + <size>net.targets[block.rows[i], 0]] -= 1


cdef void logistic_log_loss(Network net, floating* z, floating* deltas, Block block) noexcept nogil:
    """E = −Σ log p, where p = 1 / (1 + exp(∓slope · z)) is the chance of the right answer."""
    cdef size i, j, n = net.top.n_units
    # (1 + tanh z) / 2 is the logistic function with a slope of 2.
    cdef double error, slope = 2.0 if net.top.activation == TANH else net.slope
    for i in range(block.n_rows):
        for j in range(n):
            z[i * n + j] *= slope * (2 * is_on(net, block.rows[i], j) - 1)
    net.loops.logistic_loss(z, deltas, block.n_rows * n)
    for i in range(block.n_rows):
        error = 0.0
        for j in range(n):
            error += z[i * n + j]
            deltas[i * n + j] *= slope * (1 - 2 * is_on(net, block.rows[i], j))
        net.errors[i] = error


cdef void sparse_product(Network net, const floating* X, Block block) noexcept nogil:
    """The first layer's xW, as a sum of rows of W."""
    cdef size i, entry, n = net.layers[0].n_units
    cdef floating* W = <floating*>net.layers[0].W
    cdef floating* z = <floating*>net.layers[0].outputs
    memset(z, 0, block.n_rows * n * sizeof(floating))
    for i in range(block.n_rows):
        for entry in range(net.starts[block.rows[i]], net.starts[block.rows[i] + 1]):
            net.loops.add_scaled(z + i * n, X[entry], W + net.columns[entry] * n, n)


cdef void sparse_gradient(Network net, const floating* X, Block block, bint add) noexcept nogil:
    """The first layer's xᵀδ."""
    cdef size i, entry, n = net.layers[0].n_units
    cdef floating* dW = <floating*>net.layers[0].dW
    cdef floating* deltas = <floating*>net.layers[0].deltas
    if not add:
        memset(dW, 0, net.layers[0].n_inputs * n * sizeof(floating))
    for i in range(block.n_rows):
        for entry in range(net.starts[block.rows[i]], net.starts[block.rows[i] + 1]):
            net.loops.add_scaled(dW + net.columns[entry] * n, X[entry], deltas + i * n, n)
