"""Seeded random problems, against the definitions applied to every conjunction in turn."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from skcourse import textbook
from skcourse.concept import CandidateElimination, FindS, Hypothesis, ListThenEliminate

pytestmark = pytest.mark.filterwarnings("ignore::skcourse.concept.CollapseWarning")

ANY, EMPTY = Hypothesis.ANY, Hypothesis.EMPTY
LEARNERS = [CandidateElimination, ListThenEliminate]


def covers(h, row):
    return all(wanted is ANY or wanted == value for wanted, value in zip(h, row, strict=True))


@dataclass
class Problem:
    categories: list
    X: list
    y: list

    def version_space(self, n_rows=None):
        space = [*itertools.product(*([*values, ANY] for values in self.categories))]
        space.append((EMPTY,) * len(self.categories))
        examples = list(zip(self.X, self.y, strict=True))[:n_rows]
        return {Hypothesis(h) for h in space if all(covers(h, x) == y for x, y in examples)}

    def instances(self):
        return list(itertools.product(*self.categories))

    def model(self, learner, **parameters):
        return learner(categories=self.categories, pos_label=True, **parameters)


def random_problem(seed):
    """A conjunction labels the rows. One problem in six has noise, and one no positive."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 3], rng.integers(1, 6))
    X = rng.integers(0, sizes, (rng.integers(1, 10), len(sizes)))
    y = np.equal(X, rng.choice(X))[:, rng.random(len(sizes)) < 0.7].all(axis=1)
    y = {0: rng.random(len(X)) < 0.5, 1: np.zeros(len(X), bool)}.get(seed % 6, y)
    return Problem([list(range(size)) for size in sizes], X.tolist(), y.tolist())


PROBLEMS = [random_problem(seed) for seed in range(90)]


def boundaries(space):
    # Trying the likeliest witnesses first only saves time.
    downwards = sorted(space, key=lambda h: len(h.conditions) + h.is_empty)
    specific = {h for h in space if not any(h > other for other in reversed(downwards))}
    return specific, {h for h in space if not any(other > h for other in downwards)}


def state(model):
    return model.specific_boundary_, model.general_boundary_, model.version_space_size_


def test_the_problems_are_varied():
    sizes = [len(problem.version_space()) for problem in PROBLEMS]
    assert sizes.count(0) >= 8
    assert sum(size >= 8 for size in sizes) >= 15


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_boundaries_enclose_exactly_the_version_space(learner):
    for problem in PROBLEMS:
        model, space = problem.model(learner).fit(problem.X, problem.y), problem.version_space()
        S, G = model.specific_boundary_, model.general_boundary_
        assert (set(S), set(G)) == boundaries(space)
        assert len(G) == len(set(G))
        everything = problem.version_space(0)
        assert {h for h in everything if any(s <= h <= g for s in S for g in G)} == space
        assert model.hypothesis_space_size_ == len(everything)
        assert model.version_space_size_ == len(model.list_version_space()) == len(space)
        assert set(model.list_version_space()) == space


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.slow
def test_votes_are_those_of_the_listed_hypotheses(learner):
    for problem in PROBLEMS:
        model, space = problem.model(learner).fit(problem.X, problem.y), problem.version_space()
        rows = problem.instances()
        votes = np.array([sum(covers(h, row) for h in space) for row in rows])
        assert model.count_votes(rows).tolist() == votes.tolist()
        evenness = np.minimum(votes, len(space) - votes)
        assert model.next_query(rows) == (evenness.argmax() if evenness.any() else None)
        if space and not all(problem.y):
            assert model.predict_proba(rows)[:, 1].tolist() == (votes / len(space)).tolist()
            assert model.predict(rows).tolist() == (2 * votes > len(space)).tolist()
            sure = [{0: False, len(space): True}.get(count) for count in votes]
            assert model.predict_unanimous(rows).tolist() == sure


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_collapse_row_is_the_first_that_leaves_nothing(learner):
    for problem in PROBLEMS:
        empty = (row for row in range(len(problem.X)) if not problem.version_space(row + 1))
        assert problem.model(learner).fit(problem.X, problem.y).collapse_row_ == next(empty, None)


def test_the_order_of_the_rows_does_not_matter():
    rng = np.random.default_rng(0)
    for problem in PROBLEMS:
        X, y, order = np.array(problem.X), np.array(problem.y), rng.permutation(len(problem.X))
        first, second = (CandidateElimination(pos_label=True) for _ in range(2))
        assert state(first.fit(X, y)) == state(second.fit(X[order], y[order]))


def test_batches_that_bring_new_values_equal_one_fit():
    for problem in PROBLEMS[:48]:
        online, finder = CandidateElimination(), FindS()
        for stop in range(1, len(problem.X) + 1):
            X, y = problem.X[:stop], problem.y[:stop]
            whole = CandidateElimination(pos_label=True).fit(X, y)
            online.partial_fit(X[-1:], y[-1:], classes=[False, True])
            assert state(online) == state(whole)
            assert online.collapse_row_ == whole.collapse_row_
            h = finder.partial_fit(X[-1:], y[-1:], classes=[False, True]).hypothesis_
            wrong = [row for row in range(stop) if covers(h, X[row]) and not y[row]]
            assert finder.covered_negatives_.tolist() == wrong


def test_find_s_gives_the_least_conjunction_over_the_positives():
    for problem in PROBLEMS:
        positives = list(itertools.compress(problem.X, problem.y))
        covering = Problem(problem.categories, positives, [True] * len(positives)).version_space()
        found = FindS(pos_label=True).fit(problem.X, problem.y).hypothesis_
        assert found in covering
        assert all(found <= h for h in covering)


def test_the_trace_holds_the_boundaries_of_each_prefix():
    for problem in PROBLEMS[:24]:
        model = problem.model(CandidateElimination, trace=True).fit(problem.X, problem.y)
        found = [(set(step.specific), set(step.general)) for step in model.trace_]
        assert found == [boundaries(problem.version_space(n + 1)) for n in range(len(problem.X))]


@pytest.mark.parametrize("seed", range(3))
def test_the_two_learners_agree_on_large_boundaries(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([np.zeros(14, int), rng.integers(0, 2, (60, 14))])
    searched, listed = (learner().fit(X, ~X.any(axis=1)) for learner in LEARNERS)
    assert len(searched.general_boundary_) > 100
    assert state(searched) == state(listed)
    queries = (rng.random((50, 14)) < 0.2).astype(int)
    assert searched.count_votes(queries).tolist() == listed.count_votes(queries).tolist()


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_learners_find_the_textbook_boundaries(problem):
    def written(boundary):
        return {tuple(v.value if v in (ANY, EMPTY) else v for v in h) for h in boundary}

    X, y = problem.X, problem.y
    assert written([FindS(pos_label=True).fit(X, y).hypothesis_]) == {textbook.find_s(X, y)}
    expected = textbook.candidate_elimination(X, y, problem.categories)
    for learner in LEARNERS:
        model = problem.model(learner).fit(X, y)
        assert (written(model.specific_boundary_), written(model.general_boundary_)) == expected
