"""Models that were pickled in each released format still load and answer as they did.

When `FORMAT_VERSION` rises, ``python -m tests.saved.test_formats`` adds its file. No file is ever
replaced.
"""

import lzma
import pickle
from pathlib import Path

import pytest

from skcourse import kernels
from skcourse._utils.base import FORMAT_VERSION
from skcourse.svm import SVC
from tests.rules.case import assert_same, outputs
from tests.rules.discovery import ALL_FAMILIES, cases_in


def file_of(version):
    return Path(__file__).with_name(f"format_{version}.pickle.xz")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_format_loads_whole(version):
    saved = pickle.loads(lzma.decompress(file_of(version).read_bytes()))
    assert saved
    for model, attributes, queries, expected in saved:
        assert set(attributes) <= set(dir(model))
        model._check_parameters()
        found = outputs(model, queries)
        if isinstance(model, SVC) and "predict_proba" in expected:
            # The files hold pooled probabilities, and today's are scikit-learn's.
            gap = found.pop("predict_proba") - expected.pop("predict_proba")
            assert abs(gap).max() < 1e-7
        assert_same(found, expected, 1e-9)


def fitted_models():
    for case in [case for family in ALL_FAMILIES for case in cases_in(family)]:
        yield case.fitted(), case.queries()
    texts = ["cat", "cart", "dog", "dig"]
    trees = [f"(S (N {text}) (V {text[0]}))" for text in texts]
    vectors = [[0, 1], [1, 1], [3, 0], [4, 2]]
    for kernel, X in [
        (kernels.Normalized(kernels.Subsequence(2)) + 2 * kernels.Spectrum(2) ** 2, texts),
        (kernels.SubsetTree() + 1, trees),
        (kernels.Subsets(), [set(text) for text in texts]),
        (kernels.Polynomial() * kernels.InverseMultiquadric(), vectors),
    ]:
        yield SVC(kernel=kernel).fit(X, [0, 0, 1, 1]), X


if __name__ == "__main__":
    records = [
        (model, [name for name in vars(model) if name[0] != "_"], queries, outputs(model, queries))
        for model, queries in fitted_models()
    ]
    with file_of(FORMAT_VERSION).open("xb") as file:
        file.write(lzma.compress(pickle.dumps(records)))
