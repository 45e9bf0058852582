"""Kernels on strings, and on lists of tokens.

There are two ways to the gap-weighted subsequence kernel.
The recurrence of Lodhi et al. serves any pair. With K′_0 = 1, and λ for the decay::

    K″_k(sx, ty) = λ K″_k(sx, t) + [x = y] λ² K′_{k−1}(s, t)
    K′_k(sx, t)  = λ K′_k(s, t) + K″_k(sx, t)
    K(sx, t)     = K(s, t) + Σ_j [x = t_j] λ² K′_{length−1}(s, t[:j])

A string with few distinct symbols has few features, and listing them once costs far less. Which
way a pair takes depends on its two strings alone.
"""

from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np

from skcourse._native import structured as native
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Mask, Rows, slices
from skcourse._utils.threads import blocks, checkpoint, map_blocks, parallel_map
from skcourse._utils.validation import require_finite
from skcourse.kernels._bags import BagKernel, Ragged, add_products, count_keys, owners_of, starts_of
from skcourse.kernels._base import Kernel
from skcourse.kernels._examples import (
    BadExample,
    Keys,
    brief,
    character_keys,
    each_example,
    pair_keys,
    symbol_keys,
)

DECAY = constraints.number("a number above 0 and at most 1", lambda value: 0 < value <= 1)

_MOST_LISTED = 1024
_PADDING = np.uint64(2**64 - 1)


def read_sequences(X: Rows) -> Ragged:
    """The keys of each example's characters or tokens, in order."""
    sequences = each_example(X)
    for row, sequence in enumerate(sequences):
        if not isinstance(sequence, str | bytes | list | tuple) and np.ndim(sequence) != 1:
            raise BadExample(row, f"must be a string or a list of tokens. Got {brief(sequence)}.")
    starts = starts_of(map(len, sequences))
    if all(isinstance(sequence, str) for sequence in sequences):
        keys = character_keys("".join(sequences))
    else:
        keys = symbol_keys(list(chain.from_iterable(sequences)), starts)
    return Ragged(starts, keys, np.empty((len(keys), 0)))


@public
class Spectrum(BagKernel):
    """K(s, t) = Σ_u n_u(s) · n_u(t), where n_u counts the occurrences of the substring u.

    The sum is over all u of exactly `length` symbols (Leslie, Eskin and Noble, 2002). An example
    is a string, whose symbols are its code points, or a list of tokens. There is no fixed alphabet.

    Parameters
    ----------
    length : int, default=3
        An integer ≥ 1. A shorter example has no features. To use several lengths, add kernels.

    Examples
    --------
    >>> from skcourse.kernels import Spectrum
    >>> Spectrum(length=2)(["hello", "yellow"])
    array([[4., 3.],
           [3., 5.]])
    >>> Spectrum(length=2)(["to be or not to be".split()], [["to", "be"]])
    array([[2.]])
    """

    _constraints: ClassVar = {"length": constraints.integer(1)}

    def __init__(self, length: int = 3) -> None:
        self.length = length

    def prepare(self, X: Rows) -> Ragged:
        text = read_sequences(X)
        owners = owners_of(text.starts)
        begins = np.flatnonzero(text.starts[owners + 1] - np.arange(len(owners)) >= self.length)
        keys = text.keys[begins]
        for offset in range(1, self.length if len(begins) else 0):
            keys = pair_keys(keys, text.keys[begins + offset])
        return count_keys(keys, owners[begins], len(text))


@dataclass(frozen=True)
class _Sequences:
    text: Ragged
    bags: Ragged  # the features of each example that has few, and none for the others
    is_listed: Mask

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, rows: Indices | slice) -> "_Sequences":
        return _Sequences(self.text[rows], self.bags[rows], self.is_listed[rows])


@public
class Subsequence(Kernel):
    """K(s, t) = Σ_u φ_u(s) · φ_u(t), over all u of exactly `length` symbols, with gaps allowed.

    Each occurrence of u as a subsequence of s adds decay^span to φ_u(s), where the span counts the
    symbols from its first to its last (Lodhi, Saunders, Shawe-Taylor, Cristianini and Watkins,
    2002). Examples are as for `Spectrum`. A pair costs about ``length * len(s) * len(t)`` steps,
    and far fewer where both have few distinct symbols, as in DNA.

    Parameters
    ----------
    length : int, default=3
        An integer ≥ 1. A shorter example has no features.
    decay : float, default=0.5
        A number in (0, 1]. The lower it is, the less an occurrence with gaps counts.

    Examples
    --------
    >>> from skcourse.kernels import Subsequence
    >>> Subsequence(length=2, decay=0.5)(["cat"], ["car", "cat"])  # λ⁴, and 2λ⁴ + λ⁶
    array([[0.0625  , 0.140625]])
    """

    _constraints: ClassVar = {"length": constraints.integer(1), "decay": DECAY}
    requires_vector_input = False

    def __init__(self, length: int = 3, decay: float = 0.5) -> None:
        self.length = length
        self.decay = decay

    def prepare(self, X: Rows) -> _Sequences:
        text = read_sequences(X)
        return _Sequences(text, *list_features(text, int(self.length), float(self.decay)))

    def block(self, A: _Sequences, B: _Sequences) -> Floats:
        out = np.zeros((len(A), len(B)))
        B.bags.index()
        map_blocks(
            lambda rows: add_products(A.bags[rows], B.bags, out[rows]),
            len(A),
            50 * len(B),
            at_least=128,
        )
        settings = int(self.length), float(self.decay)
        compare_rest(A.text, B.text, A.is_listed, B.is_listed, *settings, out)
        return require_finite(out)

    gram = block

    def diagonal(self, A: _Sequences) -> Floats:
        out = np.zeros((len(A), 1))
        add_products(*A.bags.with_own_keys(), out)

        def with_itself(row: int) -> None:
            text = A.text[row : row + 1]
            strings = side_by_side(text)
            out[row] = compare(text.keys, strings, int(self.length), float(self.decay))[0]

        parallel_map(with_itself, np.flatnonzero(~A.is_listed).tolist())
        return out[:, 0]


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
    for piece in blocks(len(symbols), prefixes.size):
        native.append_symbols(symbols[piece], strings, decay, prefixes, totals)
    return totals * decay ** (2 * length)
