"""Kernels on strings, and on lists of tokens."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats, Indices, Mask, Rows
from skcourse.kernels import _gapped as gapped
from skcourse.kernels._bags import BagKernel, add_products, count_keys
from skcourse.kernels._base import Kernel, require_finite
from skcourse.kernels._examples import BadExample, brief, each_example
from skcourse.kernels._keys import character_keys, pair_keys, symbol_keys
from skcourse.kernels._ragged import Ragged, owners_of, starts_of

DECAY = rules.number("a number above 0 and at most 1", lambda value: 0 < value <= 1)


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

    _rules: ClassVar[dict[str, Any]] = {"length": rules.integer(1)}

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

    _rules: ClassVar[dict[str, Any]] = {"length": rules.integer(1), "decay": DECAY}
    requires_vector_input = False

    def __init__(self, length: int = 3, decay: float = 0.5) -> None:
        self.length = length
        self.decay = decay

    def prepare(self, X: Rows) -> _Sequences:
        text = read_sequences(X)
        return _Sequences(text, *gapped.list_features(text, int(self.length), float(self.decay)))

    def block(self, A: _Sequences, B: _Sequences) -> Floats:
        out = np.zeros((len(A), len(B)))
        B.bags.index()
        parallel_map(
            lambda rows: add_products(A.bags[rows], B.bags, out[rows]), slices(len(A), 256)
        )
        settings = int(self.length), float(self.decay)
        gapped.compare_rest(A.text, B.text, A.is_listed, B.is_listed, *settings, out)
        return require_finite(out)

    gram = block

    def diagonal(self, A: _Sequences) -> Floats:
        out = np.zeros((len(A), 1))
        add_products(*A.bags.estranged(), out)

        def with_itself(row: int) -> None:
            text = A.text[row : row + 1]
            strings = gapped.side_by_side(text)
            out[row] = gapped.compare(text.keys, strings, int(self.length), float(self.decay))[0]

        parallel_map(with_itself, np.flatnonzero(~A.is_listed).tolist())
        return out[:, 0]
