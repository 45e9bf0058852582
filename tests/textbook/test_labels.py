"""A textbook function refuses labels that it would misread."""

import numpy as np
import pytest

from skcourse import textbook


@pytest.mark.parametrize("d", [[0, 1], np.array([False, True]), ["no", "yes"], [1, np.nan]])
@pytest.mark.parametrize("function", [textbook.perceptron, textbook.svm_dual])
def test_targets_must_be_signs(function, d):
    with pytest.raises(ValueError, match=r"must be \+1 or -1"):
        function(np.eye(2), d)


@pytest.mark.parametrize("y", [[-1, 1], ["No", "Yes"]])
def test_a_concept_needs_truth_values(y):
    with pytest.raises(ValueError, match="True or False"):
        textbook.find_s([["a"], ["b"]], y)
    with pytest.raises(ValueError, match="True or False"):
        textbook.candidate_elimination([["a"], ["b"]], y, [["a", "b"]])
