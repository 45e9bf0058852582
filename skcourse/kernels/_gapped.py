"""Two ways to the gap-weighted subsequence kernel.

The recurrence of Lodhi et al. serves any pair. With K′_0 = 1, and λ for the decay::

    K″_k(sx, ty) = λ K″_k(sx, t) + [x = y] λ² K′_{k−1}(s, t)
    K′_k(sx, t)  = λ K′_k(s, t) + K″_k(sx, t)
    K(sx, t)     = K(s, t) + Σ_j [x = t_j] λ² K′_{length−1}(s, t[:j])

A string with few distinct symbols has few features, and listing them once costs far less. Which
way a pair takes depends on its two strings alone.
"""

import numpy as np

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices, Mask
from skcourse._native import structured as native
from skcourse.kernels._keys import Keys, pair_keys
from skcourse.kernels._ragged import Ragged, starts_of

_MOST_LISTED = 1024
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
        alphabet = np.array(sorted(set(symbols.tolist())), np.uint64)  # quicker than np.unique
        own_keys, own_amounts = alphabet[:0], np.empty(0)
        if len(symbols) < length:
            is_listed[row] = True
        elif len(alphabet) ** length <= min(_MOST_LISTED, len(symbols) ** 2):
            is_listed[row] = True
            if (name := alphabet.tobytes()) not in words:
                words[name] = _all_words(alphabet, length)
            codes = alphabet.searchsorted(symbols)
            features = native.subsequence_features(codes, len(alphabet), length, decay)
            present = features.nonzero()
            own_keys, own_amounts = words[name][present], features[present]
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


def compare_rest(
    A: Ragged, B: Ragged, a_listed: Mask, b_listed: Mask, length: int, decay: float, out: Floats
) -> None:
    """Fill in by the recurrence the pairs in which either string has no list of features."""
    a_sizes, b_sizes = np.diff(A.starts), np.diff(B.starts)
    a_long, b_long = a_sizes >= length, b_sizes >= length
    groups = _groups(b_long & b_listed, b_sizes) + _groups(~b_listed, b_sizes)

    def fill(place: int) -> None:
        columns = groups[place]
        # Among the strings of one list, the earlier groups meet this one from their side.
        rows = np.concatenate(groups[place:]) if A is B else np.flatnonzero(a_long)
        rows = rows[~a_listed[rows]] if b_listed[columns[0]] else rows
        strings = side_by_side(B[columns])
        for row in rows.tolist():
            symbols = A.keys[A.starts[row] : A.starts[row + 1]]
            values = compare(symbols, strings, length, decay)[: len(columns)]
            out[row, columns] = values
            if A is B:
                out[columns, row] = values

    if not (a_listed.all() and b_listed.all()):
        parallel_map(fill, range(len(groups)))


def _groups(chosen: Mask, sizes: Indices) -> list[Indices]:
    """Strings of like size, so that little of the work goes on padding."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    return [rows[part] for part in slices(len(rows), native.SIDE_BY_SIDE)]


def side_by_side(text: Ragged) -> Keys:
    """A column for each of a few strings. They go through the recurrence together, in vectors."""
    sizes = np.diff(text.starts)
    padded = np.full((native.SIDE_BY_SIDE, sizes.max()), _PADDING)
    padded[: len(text)][np.arange(sizes.max()) < sizes[:, None]] = text.keys
    return np.ascontiguousarray(padded.T)


def compare(symbols: Keys, strings: Keys, length: int, decay: float) -> Floats:
    """The kernel between one string and each column of `strings`."""
    prefixes = np.zeros((length, len(strings) + 1, native.SIDE_BY_SIDE))
    prefixes[0] = 1.0
    totals = np.zeros(native.SIDE_BY_SIDE)
    for piece in slices(len(symbols), max(_STEPS_BETWEEN_CHECKS // prefixes.size, 1)):
        checkpoint()
        native.append_symbols(symbols[piece], strings, decay, prefixes, totals)
    return totals * decay ** (2 * length)
