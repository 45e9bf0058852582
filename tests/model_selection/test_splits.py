import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate

from skcourse.model_selection import Bootstrap, train_validation_test_split

ROWS = np.arange(400)
LABELS = np.repeat(["a", "b", "c"], [240, 120, 40])


def class_counts(rows):
    return [np.count_nonzero(LABELS[rows] == label) for label in "abc"]


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [200, 100, 100]),
        ({"validation_size": 0.07, "test_size": 30}, [342, 28, 30]),
        ({"shuffle": False}, [200, 100, 100]),
    ],
)
def test_three_parts_of_the_sizes_asked(options, sizes):
    parts = train_validation_test_split(ROWS, random_state=0, **options)
    assert list(map(len, parts)) == sizes
    assert sorted(np.concatenate(parts)) == ROWS.tolist()
    assert np.array_equal(np.concatenate(parts), ROWS) == ("shuffle" in options)
    np.testing.assert_equal(parts, train_validation_test_split(ROWS, random_state=0, **options))


def test_every_container_is_split_alike():
    column = ROWS[:, None]
    tables = [pd.DataFrame(column), pl.DataFrame(column), sparse.coo_array(column), ROWS.tolist()]
    parts = train_validation_test_split(ROWS, *tables)
    for position, part in enumerate(parts):
        values = part.toarray() if sparse.issparse(part) else part
        np.testing.assert_array_equal(np.ravel(values), parts[position % 3])
    assert [type(part) for part in parts[3:9:3]] == [pd.DataFrame, pl.DataFrame]


def test_stratified_parts_keep_the_proportions():
    parts = train_validation_test_split(ROWS, stratify=LABELS)
    assert list(map(class_counts, parts)) == [[120, 60, 20], [60, 30, 10], [60, 30, 10]]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("stratify", [None, LABELS])
def test_groups_stay_whole_and_sizes_are_met_to_within_a_group(seed, stratify):
    groups = np.sort(np.random.default_rng(seed).integers(0, 80, 400))
    parts = train_validation_test_split(ROWS, groups=groups, stratify=stratify, random_state=seed)
    assert sorted(np.concatenate(parts)) == ROWS.tolist()
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
    measure = len if stratify is None else class_counts
    for part, share in zip(parts, [0.5, 0.25, 0.25], strict=True):
        wanted = share * np.array(measure(ROWS))
        np.testing.assert_allclose(measure(part), wanted, atol=np.bincount(groups).max())


@pytest.mark.parametrize("seed", range(6))
def test_three_groups_give_three_parts(seed):
    groups = np.repeat(list("xyz"), [398, 1, 1])
    parts = train_validation_test_split(ROWS, groups=groups, random_state=seed)
    assert sorted(map(len, parts)) == [1, 1, 398]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_size": 0.75}, "none of the 400 rows"),
        ({"validation_size": 1.5}, "validation_size"),
        ({"groups": ROWS % 2}, "3 groups"),
        ({"groups": ROWS[1:]}, "inconsistent"),
        ({"stratify": ROWS < 2}, "at least 3 rows"),
        ({"stratify": LABELS, "shuffle": False}, "shuffle=True"),
    ],
)
def test_impossible_splits_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        train_validation_test_split(ROWS, **options)


def test_the_bootstrap_tests_on_exactly_what_it_left_out():
    splitter = Bootstrap(200, random_state=0)
    splits = list(splitter.split(ROWS))
    assert len(splits) == splitter.get_n_splits() == 200
    for train, test in splits:
        assert len(train) == 400
        np.testing.assert_array_equal(test, np.setdiff1d(ROWS, train))
    left_out = np.mean([len(test) for _, test in splits]) / 400
    assert left_out == pytest.approx((1 - 1 / 400) ** 400, abs=0.004)
    np.testing.assert_equal(list(splitter.split(ROWS)), splits)


def test_the_bootstrap_never_has_an_empty_test_set():
    assert {len(test) for _, test in Bootstrap().split([0, 1])} == {1}


def test_a_stratified_bootstrap_keeps_the_class_counts():
    for train, _ in Bootstrap(5, stratify=True).split(ROWS, LABELS):
        assert class_counts(train) == [240, 120, 40]


@pytest.mark.parametrize("routing", [False, True])
def test_the_bootstrap_draws_whole_groups(routing):
    groups = {"groups": ROWS // 10}
    with sklearn.config_context(enable_metadata_routing=routing):
        options = {"params": groups} if routing else groups
        found = cross_validate(
            Ridge(), ROWS[:, None], ROWS, cv=Bootstrap(3), return_indices=True, **options
        )
    for train, test in zip(found["indices"]["train"], found["indices"]["test"], strict=True):
        times = np.bincount(train, minlength=400).reshape(40, 10)
        assert (times == times[:, :1]).all()
        np.testing.assert_array_equal(test, np.setdiff1d(ROWS, train))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((ROWS,), "needs the labels"),
        ((ROWS, ROWS), "leave nothing out"),
        ((ROWS, LABELS, ROWS % 7), "one class"),
    ],
)
def test_impossible_draws_are_explained(data, message):
    with pytest.raises(ValueError, match=message):
        next(Bootstrap(stratify=True).split(*data))
