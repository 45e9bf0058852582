"""Two ways to the gap-weighted subsequence kernel.

The recurrence of Lodhi et al. serves any pair. With K′_0 = 1, and λ for the decay::

    K″_k(sx, ty) = λ K″_k(sx, t) + [x = y] λ² K′_{k−1}(s, t)
    K′_k(sx, t)  = λ K′_k(s, t) + K″_k(sx, t)
    K(sx, t)     = K(s, t) + Σ_j [x = t_j] λ² K′_{length−1}(s, t[:j])

A string with few distinct symbols has few features, and listing them once costs far less. Which
way a pair takes depends on its two strings alone.
"""

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices, Mask
from skcourse.kernels._keys import Keys, pair_keys
from skcourse.kernels._ragged import Ragged, starts_of

_MOST_LISTED = 1024
_LANES = 64  # strings that go through the recurrence side by side, so that it vectorises
_STATE_CELLS = 2**21
_STEPS_BETWEEN_CHECKS = 2**26
_PADDING = np.uint64(2**64 - 1)


def list_features(text: Ragged, length: int, decay: float) -> tuple[Ragged, Mask]:
    """Return the features of the examples that have few, and which examples those are."""
    keys, amounts = [], []
    is_listed = np.zeros(len(text), dtype=bool)
    words: dict[bytes, Keys] = {}
    for row in range(len(text)):
        checkpoint()
        symbols = text.keys[text.starts[row] : text.starts[row + 1]]
        alphabet = np.unique(symbols)
        own_keys, own_amounts = alphabet[:0], np.empty(0)
        if len(symbols) < length:
            is_listed[row] = True
        elif len(alphabet) ** length <= min(_MOST_LISTED, len(symbols) ** 2):
            is_listed[row] = True
            if (name := alphabet.tobytes()) not in words:
                words[name] = _all_words(alphabet, length)
            features = _features(np.searchsorted(alphabet, symbols), len(alphabet), length, decay)
            own_keys, own_amounts = words[name][features > 0], features[features > 0]
        keys.append(own_keys)
        amounts.append(own_amounts)
    bags = Ragged(starts_of(map(len, keys)), np.concatenate(keys), np.concatenate(amounts))
    return bags, is_listed


def _all_words(alphabet: Keys, length: int) -> Keys:
    """The keys of all words over the alphabet, with the last symbol changing slowest."""
    words = alphabet
    for _ in range(length - 1):
        words = pair_keys(words[None, :], alphabet[:, None]).ravel()
    return words


@compiled()
def _features(codes: Indices, n_symbols: int, length: int, decay: float) -> Floats:
    """φ_u for each word u. Row k holds the words of k symbols, weighted up to the present one."""
    table = np.zeros((length + 1, n_symbols**length))
    table[0, 0] = 1.0
    for code in codes:
        size = table.shape[1]
        for k in range(length, 0, -1):
            if k < length:
                for word in range(size):
                    table[k, word] *= decay
            size //= n_symbols
            for prefix in range(size):
                table[k, code * size + prefix] += decay * table[k - 1, prefix]
    return table[length]


def compare_rest(
    A: Ragged, B: Ragged, a_listed: Mask, b_listed: Mask, length: int, decay: float, out: Floats
) -> None:
    """Fill in by the recurrence the pairs in which either string has no list of features."""
    a_sizes, b_sizes = np.diff(A.starts), np.diff(B.starts)
    a_long, b_long = a_sizes >= length, b_sizes >= length
    groups = _lane_groups(b_long & b_listed, b_sizes, length)
    groups += _lane_groups(~b_listed, b_sizes, length)

    def fill(place: int) -> None:
        columns = groups[place]
        # Among the strings of one list, the earlier groups meet this one from their side.
        rows = np.concatenate(groups[place:]) if A is B else np.flatnonzero(a_long)
        rows = rows[~a_listed[rows]] if b_listed[columns[0]] else rows
        lanes = _side_by_side(B[columns])
        for row in rows.tolist():
            values = compare(A.keys[A.starts[row] : A.starts[row + 1]], lanes, length, decay)
            out[row, columns] = values
            if A is B:
                out[columns, row] = values

    if not (a_listed.all() and b_listed.all()):
        parallel_map(fill, range(len(groups)))


def _lane_groups(chosen: Mask, sizes: Indices, length: int) -> list[Indices]:
    """Strings of like size, so that little of the work goes on padding."""
    rows = np.flatnonzero(chosen)
    rows, groups = rows[np.argsort(-sizes[rows], kind="stable")], []
    while len(rows):
        longest = sizes[rows[0]]
        width = min(max(_STATE_CELLS // (length * longest), 1), _LANES)
        width = np.count_nonzero(4 * sizes[rows[:width]] >= longest)
        groups.append(rows[:width])
        rows = rows[width:]
    return groups


def _side_by_side(text: Ragged) -> Keys:
    sizes = np.diff(text.starts)
    padded = np.full((len(text), sizes.max()), _PADDING)
    padded[np.arange(sizes.max()) < sizes[:, None]] = text.keys
    return np.ascontiguousarray(padded.T)


def compare(symbols: Keys, lanes: Keys, length: int, decay: float) -> Floats:
    """The kernel between one string and each column of `lanes`."""
    prefixes = np.zeros((length, len(lanes) + 1, lanes.shape[1]))
    prefixes[0] = 1.0
    totals = np.zeros(lanes.shape[1])
    for piece in slices(len(symbols), max(_STEPS_BETWEEN_CHECKS // prefixes.size, 1)):
        checkpoint()
        _advance(symbols[piece], lanes, decay, prefixes, totals)
    return totals * decay ** (2 * length)


@compiled()
def _advance(symbols: Keys, lanes: Keys, decay: float, prefixes: Floats, totals: Floats) -> None:
    """Append `symbols` to s. ``prefixes[k, j]`` is K′_k(s, t[:j]) / λ^(2k) for each lane t."""
    last, width = len(prefixes) - 1, len(totals)
    running = np.empty(width)  # K″, in the same unit
    for symbol in symbols:
        for j in range(len(lanes)):
            for lane in range(width):
                complete = prefixes[last, j, lane]
                totals[lane] += complete if lanes[j, lane] == symbol else 0.0
        for k in range(last, 0, -1):
            running[:] = 0.0
            shorter, longer = prefixes[k - 1], prefixes[k, 1:]
            for j in range(len(lanes)):
                for lane in range(width):
                    prefix = shorter[j, lane]
                    ending = decay * running[lane] + (prefix if lanes[j, lane] == symbol else 0.0)
                    running[lane], longer[j, lane] = ending, decay * longer[j, lane] + ending
