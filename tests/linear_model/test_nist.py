"""NIST's Statistical Reference Datasets for linear least squares, with their certified values."""

import re

import numpy as np
import pytest

from skcourse.linear_model import TikhonovRegressor

# The correct digits of the worst coefficient that QR gets on centred, scaled columns. The two sets
# without an intercept have one column, and are limited only by the 15 digits that NIST prints.
QR_DIGITS = {
    "Norris": 12.8,
    "Pontius": 12.1,
    "Filip": 7.1,
    "Longley": 13.3,
    "Wampler1": 9.5,
    "Wampler2": 14.1,
    "Wampler3": 9.4,
    "Wampler4": 7.9,
    "Wampler5": 5.9,
    "NoInt1": 15.0,
    "NoInt2": 15.0,
}


def correct_digits(model, path):
    certified = dict(re.findall(r"^\s*B(\d+)\s+(\S+)", path.read_text(), re.MULTILINE))
    table = np.loadtxt(path, skiprows=60)
    y, X, has_intercept = table[:, 0], table[:, 1:], "0" in certified
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(certified) - has_intercept + 1)
    model.set_params(fit_intercept=has_intercept).fit(X, y)
    found = np.append(model.intercept_, model.coef_) if has_intercept else model.coef_
    expected = np.array(list(certified.values()), dtype=float)
    return -np.log10(max(np.abs(found / expected - 1).max(), 1e-15))


@pytest.mark.parametrize("name", QR_DIGITS)
def test_least_squares_is_within_a_digit_of_qr(name, data_file):
    digits = correct_digits(TikhonovRegressor(alpha=0), data_file(f"nist/{name}.dat"))
    assert digits >= QR_DIGITS[name] - 1
