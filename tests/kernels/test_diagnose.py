import numpy as np
import pytest

from skcourse.kernels import RBF, Linear, Sigmoid, Spectrum, diagnose

RNG = np.random.default_rng(0)
Y = np.arange(60) % 3
X = RNG.normal(size=(60, 4)) + 2 * np.eye(4)[Y]


@pytest.mark.parametrize(
    ("kernel", "y", "verdict"),
    [
        (RBF(), Y, "usable"),
        ("rbf", None, "usable"),
        (lambda A, B: A @ B.T + A[:, :1], Y, "not symmetric"),
        (Sigmoid(1, -1), Y, "not positive semi-definite"),
        (lambda A, B: -A @ B.T, None, "not positive semi-definite"),
        (RBF(100), Y, "nearly diagonal"),
        (RBF(1e-7), Y, "nearly constant"),
        (lambda A, B: np.zeros((len(A), len(B))), Y, "nearly constant"),
        (RBF(), np.sort(Y), "unrelated to y"),
    ],
)
def test_verdicts(kernel, y, verdict):
    report = diagnose(kernel, X, y)
    assert report.verdict == verdict
    assert str(report).lower().startswith(verdict)
    assert ("alignment" in str(report)) == (y is not None)


@pytest.mark.parametrize("y", [Y, np.array(["a", "b", "c"])[Y], X[:, 0] + 1e6])
def test_the_figures_follow_their_formulas(y):
    gram, centring = (Linear() + 1)(X), np.eye(60) - 1 / 60
    ideal = np.outer(y - 1e6, y - 1e6) if y.dtype.kind == "f" else y[:, None] == y
    a, b = centring @ gram @ centring, centring @ ideal @ centring
    cosines = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    for report in (diagnose(Linear() + 1, X, y), diagnose("precomputed", gram, y)):
        assert report.alignment == pytest.approx(
            np.vdot(a, b) / np.sqrt(np.vdot(a, a) * np.vdot(b, b))
        )
        assert report.diagonal_share == pytest.approx(60 / (cosines**2).sum())
        assert report.largest_eigenvalue == pytest.approx(np.linalg.norm(gram, 2))
        assert report.smallest_eigenvalue == pytest.approx(0, abs=1e-10)


def test_a_small_matrix_by_hand():
    report = diagnose("precomputed", [[1, 4], [2, 1]])
    assert report.asymmetry == 0.5
    assert (report.smallest_eigenvalue, report.largest_eigenvalue) == pytest.approx((-2, 4))


def test_a_large_x_is_sampled_together_with_its_labels():
    report = diagnose(Spectrum(1), ["aa", "bb"] * 5000, [0, 1] * 5000, max_rows=50)
    assert (report.n_rows, report.alignment) == (50, pytest.approx(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gaussian", X), "'kernel'"),
        ((RBF(), X[:1]), "at least 2 rows"),
        ((RBF(), X, Y[1:]), "inconsistent"),
        ((RBF(), X, 0 * Y), "single value"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        diagnose(*arguments)
